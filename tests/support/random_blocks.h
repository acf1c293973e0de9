#pragma once

#include <cstddef>
#include <random>
#include <span>

#include "quant/weight_type.h"

namespace candor::test {

// Rewrites the scales of the blocks in `bytes` and leaves their other bits. If those are random, the weights then have
// a mean near 0 and a size near `size`. Float weights are drawn afresh.
void give_sane_scales(WeightType type, std::span<std::byte> bytes, float size, std::mt19937& random);

}  // namespace candor::test
