#pragma once

#include <cstdint>

#include "convert/recipe.h"

namespace candor::conversion {

// Adds the rotary embedding's keys, from `rope_parameters` or from the older `rope_theta` and `rope_scaling`.
void describe_rope(const Json& config, Recipe& recipe, std::uint32_t head_size, std::uint32_t context);

}  // namespace candor::conversion
