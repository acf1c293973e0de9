#include "support/random_blocks.h"

#include <cmath>
#include <cstring>

#include "quant/blocks.h"
#include "quant/half.h"

namespace candor::test {
namespace {

template <class Block>
void edit_blocks(std::span<std::byte> bytes, const auto& edit) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(Block)) {
    Block block{};
    std::memcpy(&block, &bytes[offset], sizeof block);
    edit(block);
    std::memcpy(&bytes[offset], &block, sizeof block);
  }
}

}  // namespace

void give_sane_scales(WeightType type, std::span<std::byte> bytes, float size, std::mt19937& random) {
  std::normal_distribution<float> normal(0, size);
  std::uniform_real_distribution<float> about_one(0.5F, 1.5F);
  // `spread` is the typical size of the integers that the scale multiplies.
  const auto scale = [&](float spread) { return (random() % 2 == 0 ? size : -size) * about_one(random) / spread; };
  const auto centred = [&](float spread) { return [&, spread](auto& block) { block.scale = to_f16(scale(spread)); }; };
  const auto with_offset = [&](float spread, float middle) {
    return [&, spread, middle](auto& block) {
      block.scale = to_f16(scale(spread));
      block.offset = to_f16(-from_f16(block.scale) * middle * about_one(random));
    };
  };
  const auto with_mins = [&](float spread, float middle) {
    return [&, spread, middle](auto& block) {
      block.scale = to_f16(scale(spread));
      block.min_scale = to_f16(from_f16(block.scale) * middle * about_one(random));
    };
  };
  const auto with_exponent = [&](blocks::MXFP4& block) {
    block.exponent = 128 + std::lround(std::log2(std::fabs(scale(5.9F))));
  };
  const auto with_e4m3s = [&](blocks::NVFP4& block) {
    for (std::uint8_t& e4m3 : block.group_scales) e4m3 = (to_f16(std::fabs(scale(5.9F)) / 128) + 64) >> 7;
  };
  const auto in_nibbles = [&](blocks::IQ1_M& block) {
    const std::uint16_t bits = to_f16(scale(7.2F));
    for (unsigned i = 0; i < 4; ++i) block.scales[i][1] = (block.scales[i][1] & 15) | (bits >> (4 * i) & 15) << 4;
  };
  // clang-format off
  switch (type) {
    case WeightType::f32:     return edit_blocks<float>(bytes, [&](float& weight) { weight = normal(random); });
    case WeightType::f16:     return edit_blocks<std::uint16_t>(bytes, [&](auto& bits) { bits = to_f16(normal(random)); });
    case WeightType::bf16:    return edit_blocks<std::uint16_t>(bytes, [&](auto& bits) { bits = to_bf16(normal(random)); });
    case WeightType::q4_0:    return edit_blocks<blocks::Q4_0>(bytes, centred(4.6F));
    case WeightType::q5_0:    return edit_blocks<blocks::Q5_0>(bytes, centred(9.2F));
    case WeightType::q8_0:    return edit_blocks<blocks::Q8_0>(bytes, centred(74));
    case WeightType::q6_k:    return edit_blocks<blocks::Q6_K>(bytes, centred(1370));
    case WeightType::q4_1:    return edit_blocks<blocks::Q4_1>(bytes, with_offset(5, 7.5F));
    case WeightType::q5_1:    return edit_blocks<blocks::Q5_1>(bytes, with_offset(10, 15.5F));
    case WeightType::q4_k:    return edit_blocks<blocks::Q4_K>(bytes, with_mins(260, 7.5F));
    case WeightType::q5_k:    return edit_blocks<blocks::Q5_K>(bytes, with_mins(530, 15.5F));
    case WeightType::q2_k:    return edit_blocks<blocks::Q2_K>(bytes, with_mins(14, 1.5F));
    case WeightType::q3_k:    return edit_blocks<blocks::Q3_K>(bytes, centred(43));
    case WeightType::iq4_nl:  return edit_blocks<blocks::IQ4_NL>(bytes, centred(67));
    case WeightType::iq4_xs:  return edit_blocks<blocks::IQ4_XS>(bytes, centred(1250));
    case WeightType::iq3_s:   return edit_blocks<blocks::IQ3_S>(bytes, centred(139));
    case WeightType::iq3_xxs: return edit_blocks<blocks::IQ3_XXS>(bytes, centred(142));
    case WeightType::iq2_s:   return edit_blocks<blocks::IQ2_S>(bytes, centred(56));
    case WeightType::iq2_xs:  return edit_blocks<blocks::IQ2_XS>(bytes, centred(56));
    case WeightType::iq2_xxs: return edit_blocks<blocks::IQ2_XXS>(bytes, centred(53));
    case WeightType::iq1_s:   return edit_blocks<blocks::IQ1_S>(bytes, centred(7.2F));
    case WeightType::iq1_m:   return edit_blocks<blocks::IQ1_M>(bytes, in_nibbles);
    case WeightType::mxfp4:   return edit_blocks<blocks::MXFP4>(bytes, with_exponent);
    case WeightType::nvfp4:   return edit_blocks<blocks::NVFP4>(bytes, with_e4m3s);
  }
  // clang-format on
}

}  // namespace candor::test
