#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace candor {

// The values are GGUF's type numbers.
enum class WeightType : std::uint32_t {
  f32 = 0,
  f16 = 1,
  q4_0 = 2,
  q4_1 = 3,
  q5_0 = 6,
  q5_1 = 7,
  q8_0 = 8,
  q2_k = 10,
  q3_k = 11,
  q4_k = 12,
  q5_k = 13,
  q6_k = 14,
  iq2_xxs = 16,
  iq2_xs = 17,
  iq3_xxs = 18,
  iq1_s = 19,
  iq4_nl = 20,
  iq3_s = 21,
  iq2_s = 22,
  iq4_xs = 23,
  iq1_m = 29,
  bf16 = 30,
  mxfp4 = 39,
  nvfp4 = 40,
};

struct WeightTraits {
  WeightType type;
  std::string_view name;  // As people write it: "Q4_K".
  std::uint32_t block_weights;
  std::uint32_t block_bytes;
  // Back ends move blocks in 32-bit words. The one or two bytes that are left over are a lone scale, or a whole 16-bit
  // weight, at the block's start or its end.
  std::uint32_t leftover_offset = 0;

  bool quantized() const { return block_weights > 1; }
  std::uint32_t leftover_bytes() const { return block_bytes % 4; }
  std::uint32_t words_offset() const { return leftover_offset == 0 ? leftover_bytes() : 0; }
};

std::span<const WeightTraits> weight_types();
const WeightTraits& traits(WeightType type);
// In any letter case.
std::optional<WeightType> find_weight_type(std::string_view name);
// Throws, naming the type, if Candor cannot read it.
WeightType weight_type_from_number(std::uint32_t number);

// `weights` is a whole number of blocks.
std::uint64_t encoded_bytes(WeightType type, std::uint64_t weights);

}  // namespace candor
