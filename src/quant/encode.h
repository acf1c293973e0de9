#pragma once

#include <cstddef>
#include <span>

#include "quant/weight_type.h"

namespace candor {

// Fills `encoded`, which needs no alignment, from `weights`, a whole number of blocks. A weight that is not finite,
// or too large for the type, is an error. So is a type of fewer than 4 bits, or one with a codebook.
void encode(WeightType type, std::span<const float> weights, std::span<std::byte> encoded);

}  // namespace candor
