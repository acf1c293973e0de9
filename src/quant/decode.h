#pragma once

#include <cstddef>
#include <span>

#include "quant/weight_type.h"

namespace candor {

// The reference decoder: fills `weights`, a whole number of blocks, from `encoded`, which needs no alignment.
void decode(WeightType type, std::span<const std::byte> encoded, std::span<float> weights);

}  // namespace candor
