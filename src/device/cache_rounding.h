#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "plan/cache_type.h"

// What a quantized KV cache does to a group of dimensions, on every back end.
namespace candor {

// The Walsh-Hadamard transform, scaled to keep lengths. Applied to both queries and keys it leaves their products as
// they were, and it spreads the few huge dimensions that keys have, which would otherwise set the step for all.
void mix_group(std::span<float, cache_group_width> group);

// Dimension i is step * levels[i].
struct RoundedGroup {
  std::uint16_t step;  // f16
  std::array<std::int8_t, cache_group_width> levels;
};

// The dimension of the largest magnitude, the first of equals, becomes level -127 for q8_0 and -8 for q4_0; the others
// take the nearest multiple of the rounded step, up to 127 or 7. A NaN makes the step NaN.
RoundedGroup round_group(CacheType type, std::span<const float, cache_group_width> group);

}  // namespace candor
