#include "quant/decode.h"

#include <cstring>

#include "quant/blocks.h"
#include "quant/half.h"

namespace candor {
namespace {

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
    case WeightType::f32:  return decode_blocks<float, 1>(encoded, weights);
    case WeightType::f16:  return decode_blocks<F16, 1>(encoded, weights);
    case WeightType::bf16: return decode_blocks<BF16, 1>(encoded, weights);
    case WeightType::q4_0: return decode_blocks<blocks::Q4_0, 32>(encoded, weights);
    case WeightType::q4_1: return decode_blocks<blocks::Q4_1, 32>(encoded, weights);
    case WeightType::q5_0: return decode_blocks<blocks::Q5_0, 32>(encoded, weights);
    case WeightType::q5_1: return decode_blocks<blocks::Q5_1, 32>(encoded, weights);
    case WeightType::q8_0: return decode_blocks<blocks::Q8_0, 32>(encoded, weights);
    case WeightType::q4_k: return decode_blocks<blocks::Q4_K, 256>(encoded, weights);
    case WeightType::q5_k: return decode_blocks<blocks::Q5_K, 256>(encoded, weights);
    case WeightType::q6_k: return decode_blocks<blocks::Q6_K, 256>(encoded, weights);
  }
  // clang-format on
}

}  // namespace candor
