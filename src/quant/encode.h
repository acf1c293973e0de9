#pragma once

#include <cstddef>
#include <span>

#include "quant/weight_type.h"

namespace candor {

// Fills `encoded`, which needs no alignment, from `weights`, a whole number of blocks. A weight that is not finite,
// or too large for the type, is an error.
void encode(WeightType type, std::span<const float> weights, std::span<std::byte> encoded);

}  // namespace candor
