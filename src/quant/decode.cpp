#include "quant/decode.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "quant/blocks.h"
#include "quant/codebooks.h"
#include "quant/half.h"

namespace candor {
namespace {

using codebooks::grids;

// Each weight() gives weight i of a block.

float weight(float value, unsigned /*i*/) { return value; }

struct F16 {
  std::uint16_t bits;
};
float weight(F16 value, unsigned /*i*/) { return from_f16(value.bits); }

struct BF16 {
  std::uint16_t bits;
};
float weight(BF16 value, unsigned /*i*/) { return from_bf16(value.bits); }

int bits(std::uint8_t byte, unsigned first, unsigned count) { return (byte >> first) & ((1 << count) - 1); }
float times(float scale, int q) { return scale * static_cast<float>(q); }

int four_bits(const auto& block, unsigned i) { return bits(block.nibbles[i % 16], i / 16 * 4, 4); }
int five_bits(const auto& block, unsigned i) {
  return four_bits(block, i) + 16 * bits(block.high_bits[i / 8], i % 8, 1);
}

float weight(const blocks::Q4_0& b, unsigned i) { return times(from_f16(b.scale), four_bits(b, i) - 8); }
float weight(const blocks::Q5_0& b, unsigned i) { return times(from_f16(b.scale), five_bits(b, i) - 16); }
float weight(const blocks::Q8_0& b, unsigned i) { return times(from_f16(b.scale), b.values[i]); }
float weight(const blocks::Q4_1& b, unsigned i) {
  return times(from_f16(b.scale), four_bits(b, i)) + from_f16(b.offset);
}
float weight(const blocks::Q5_1& b, unsigned i) {
  return times(from_f16(b.scale), five_bits(b, i)) + from_f16(b.offset);
}

// `which` is 0 for the group's scale and 1 for its min.
int group_factor(const blocks::Bytes<12>& packed, unsigned group, unsigned which) {
  const std::uint8_t own = packed[which * 4 + group % 4];
  return group < 4 ? bits(own, 0, 6) : bits(packed[4 + group], which * 4, 4) + 16 * bits(own, 6, 2);
}

float grouped_weight(const auto& b, unsigned i, int fifth_bit) {
  const unsigned group = i / 32;
  const int q = bits(b.nibbles[group / 2 * 32 + i % 32], group % 2 * 4, 4) + 16 * fifth_bit;
  return times(times(from_f16(b.scale), group_factor(b.group_factors, group, 0)), q) -
         times(from_f16(b.min_scale), group_factor(b.group_factors, group, 1));
}

float weight(const blocks::Q4_K& b, unsigned i) { return grouped_weight(b, i, 0); }
float weight(const blocks::Q5_K& b, unsigned i) { return grouped_weight(b, i, bits(b.high_bits[i % 32], i / 32, 1)); }

float weight(const blocks::Q6_K& b, unsigned i) {
  const unsigned half = i / 128;
  const int low = bits(b.nibbles[half * 64 + i % 64], i % 128 / 64 * 4, 4);
  const int high = bits(b.high_bits[half * 32 + i % 32], i % 128 / 32 * 2, 2);
  return times(times(from_f16(b.scale), b.group_scales[i / 16]), low + 16 * high - 32);
}

// At most 16 bits, from anywhere in a run of bytes.
int field(std::span<const std::uint8_t> bytes, unsigned first, unsigned count) {
  int window = 0;
  for (unsigned byte = (first + count + 7) / 8; byte-- > first / 8;) window = window << 8 | bytes[byte];
  return window >> (first % 8) & ((1 << count) - 1);
}

int two_bits(const auto& b, unsigned i) { return bits(b.pairs[i / 128 * 32 + i % 32], i % 128 / 32 * 2, 2); }

float weight(const blocks::Q2_K& b, unsigned i) {
  const std::uint8_t factors = b.group_factors[i / 16];
  return times(times(from_f16(b.scale), bits(factors, 0, 4)), two_bits(b, i)) -
         times(from_f16(b.min_scale), bits(factors, 4, 4));
}

float weight(const blocks::Q3_K& b, unsigned i) {
  const unsigned group = i / 16;
  const int scale =
      bits(b.scale_nibbles[group % 8], group / 8 * 4, 4) + 16 * bits(b.scale_tops[group % 4], group / 4 * 2, 2);
  return times(times(from_f16(b.scale), scale - 32), two_bits(b, i) + 4 * bits(b.high_bits[i % 32], i / 32, 1) - 4);
}

float weight(const blocks::IQ4_NL& b, unsigned i) {
  return times(from_f16(b.scale), codebooks::iq4_levels[four_bits(b, i)]);
}

float weight(const blocks::IQ4_XS& b, unsigned i) {
  const unsigned group = i / 32;
  const int scale = field(b.scale_nibbles, 4 * group, 4) + 16 * field(b.scale_tops, 2 * group, 2);
  const int code = bits(b.nibbles[group * 16 + i % 16], i % 32 / 16 * 4, 4);
  return times(times(from_f16(b.scale), scale - 32), codebooks::iq4_levels[code]);
}

float weight(const blocks::MXFP4& b, unsigned i) {
  return times(std::ldexp(1.0F, b.exponent - 128), codebooks::fp4_levels[four_bits(b, i)]);
}

float weight(const blocks::NVFP4& b, unsigned i) {
  const std::uint8_t e4m3 = b.group_scales[i / 16];
  // Under an f16's exponent, whose bias is greater by 8, the same bits mean 1/256 as much.
  const float scale = e4m3 == 0x7f ? 0 : 256 * from_f16(bits(e4m3, 0, 7) << 7);
  return times(scale / 2, codebooks::fp4_levels[bits(b.nibbles[i / 16 * 8 + i % 8], i % 16 / 8 * 4, 4)]);
}

// `i` counts within the grid's entry.
int level(const codebooks::Levels& levels, std::uint32_t entry, unsigned i, int sign) {
  return levels[(entry >> (i % 4 * 8 + i / 4 * 4) & 7) + 8 * sign];
}

int even_sign(int seven_signs, unsigned i) {
  return (i < 7 ? seven_signs >> i : std::popcount(static_cast<unsigned>(seven_signs))) & 1;
}

float odd_multiple(std::uint16_t scale, int s) { return times(from_f16(scale), 2 * s + 1); }

float weight(const blocks::IQ3_S& b, unsigned i) {
  const std::uint32_t entry = grids.iq3_s[b.indices[i / 4] + 256 * field(b.index_tops, i / 4, 1)];
  return times(odd_multiple(b.scale, field(b.group_scales, i / 32 * 4, 4)),
               level(codebooks::iq3_s_levels, entry, i % 4, field(b.signs, i, 1)));
}

float weight(const blocks::IQ3_XXS& b, unsigned i) {
  const blocks::Bytes<4>& group = b.signs_and_scales[i / 32];
  const int sign = even_sign(field(group, i % 32 / 8 * 7, 7), i % 8);
  return times(odd_multiple(b.scale, field(group, 28, 4)) / 4,
               level(codebooks::iq3_xxs_levels, grids.iq3_xxs[b.indices[i / 4]], i % 4, sign));
}

float weight(const blocks::IQ2_S& b, unsigned i) {
  const std::uint32_t entry = grids.iq2_s[b.indices[i / 8] + 256 * field(b.index_tops, i / 8 * 2, 2)];
  return times(odd_multiple(b.scale, field(b.half_scales, i / 16 * 4, 4)) / 8,
               level(codebooks::iq2_levels, entry, i % 8, field(b.signs, i, 1)));
}

float weight(const blocks::IQ2_XS& b, unsigned i) {
  const int both = field(b.indices_and_signs, i / 8 * 16, 16);
  return times(odd_multiple(b.scale, field(b.half_scales, i / 16 * 4, 4)) / 8,
               level(codebooks::iq2_levels, grids.iq2_xs[both % 512], i % 8, even_sign(both / 512, i % 8)));
}

float weight(const blocks::IQ2_XXS& b, unsigned i) {
  const blocks::IQ2_XXS::Group& group = b.groups[i / 32];
  const int sign = even_sign(field(group.signs_and_scale, i % 32 / 8 * 7, 7), i % 8);
  return times(odd_multiple(b.scale, field(group.signs_and_scale, 28, 4)) / 8,
               level(codebooks::iq2_levels, grids.iq2_xxs[group.indices[i % 32 / 8]], i % 8, sign));
}

float weight(const blocks::IQ1_S& b, unsigned i) {
  const blocks::Bytes<2>& group = b.groups[i / 32];
  const std::uint32_t entry = grids.iq1[b.indices[i / 8] + 256 * field(group, i % 32 / 8 * 3, 3)];
  return times(odd_multiple(b.scale, field(group, 12, 3)) / 8,
               level(codebooks::iq1_levels, entry, i % 8, field(group, 15, 1)));
}

float weight(const blocks::IQ1_M& b, unsigned i) {
  std::uint16_t scale = 0;
  for (unsigned part = 0; part < 4; ++part) scale |= field(b.scales[part], 12, 4) << (4 * part);
  const int top_and_sign = field(b.tops_and_signs, i / 8 * 4, 4);
  const std::uint32_t entry = grids.iq1[b.indices[i / 8] + 256 * (top_and_sign % 8)];
  return times(odd_multiple(scale, field(b.scales[i / 64], i % 64 / 16 * 3, 3)) / 8,
               level(codebooks::iq1_levels, entry, i % 8, top_and_sign / 8));
}

template <class Block, unsigned BlockWeights>
void decode_blocks(std::span<const std::byte> encoded, std::span<float> weights) {
  for (std::size_t index = 0; index < weights.size() / BlockWeights; ++index) {
    Block block{};
    std::memcpy(&block, encoded.subspan(index * sizeof block, sizeof block).data(), sizeof block);
    for (unsigned i = 0; i < BlockWeights; ++i) weights[index * BlockWeights + i] = weight(block, i);
  }
}

}  // namespace

void decode(WeightType type, std::span<const std::byte> encoded, std::span<float> weights) {
  // clang-format off
  switch (type) {
    case WeightType::f32:     return decode_blocks<float, 1>(encoded, weights);
    case WeightType::f16:     return decode_blocks<F16, 1>(encoded, weights);
    case WeightType::bf16:    return decode_blocks<BF16, 1>(encoded, weights);
    case WeightType::q4_0:    return decode_blocks<blocks::Q4_0, 32>(encoded, weights);
    case WeightType::q4_1:    return decode_blocks<blocks::Q4_1, 32>(encoded, weights);
    case WeightType::q5_0:    return decode_blocks<blocks::Q5_0, 32>(encoded, weights);
    case WeightType::q5_1:    return decode_blocks<blocks::Q5_1, 32>(encoded, weights);
    case WeightType::q8_0:    return decode_blocks<blocks::Q8_0, 32>(encoded, weights);
    case WeightType::q2_k:    return decode_blocks<blocks::Q2_K, 256>(encoded, weights);
    case WeightType::q3_k:    return decode_blocks<blocks::Q3_K, 256>(encoded, weights);
    case WeightType::q4_k:    return decode_blocks<blocks::Q4_K, 256>(encoded, weights);
    case WeightType::q5_k:    return decode_blocks<blocks::Q5_K, 256>(encoded, weights);
    case WeightType::q6_k:    return decode_blocks<blocks::Q6_K, 256>(encoded, weights);
    case WeightType::iq4_nl:  return decode_blocks<blocks::IQ4_NL, 32>(encoded, weights);
    case WeightType::iq4_xs:  return decode_blocks<blocks::IQ4_XS, 256>(encoded, weights);
    case WeightType::iq3_s:   return decode_blocks<blocks::IQ3_S, 256>(encoded, weights);
    case WeightType::iq3_xxs: return decode_blocks<blocks::IQ3_XXS, 256>(encoded, weights);
    case WeightType::iq2_s:   return decode_blocks<blocks::IQ2_S, 256>(encoded, weights);
    case WeightType::iq2_xs:  return decode_blocks<blocks::IQ2_XS, 256>(encoded, weights);
    case WeightType::iq2_xxs: return decode_blocks<blocks::IQ2_XXS, 256>(encoded, weights);
    case WeightType::iq1_s:   return decode_blocks<blocks::IQ1_S, 256>(encoded, weights);
    case WeightType::iq1_m:   return decode_blocks<blocks::IQ1_M, 256>(encoded, weights);
    case WeightType::mxfp4:   return decode_blocks<blocks::MXFP4, 32>(encoded, weights);
    case WeightType::nvfp4:   return decode_blocks<blocks::NVFP4, 64>(encoded, weights);
  }
  // clang-format on
}

}  // namespace candor
