#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "convert/families/decoder.h"

namespace candor::conversion {

// What an architecture's rotary embedding can do, and its family's defaults.
struct RopeFamily {
  std::vector<std::string_view> scalings = {"linear", "yarn", "dynamic"};
  double base = 10000;
  double turned_share = 1;       // Of each head. Only where this is not 1 may a model choose another.
  bool has_sections = false;     // For the rows and columns of images.
  bool exact_yarn_ramp = false;  // Its ends are not rounded to whole pairs.
};

// Adds the rotary embedding's keys, from `rope_parameters` or from the older `rope_theta` and `rope_scaling`. Where
// layers differ in it, `layer_type` says whose is meant.
void describe_rope(const Json& config, Recipe& recipe, const Sizes& sizes, const RopeFamily& family = {},
                   std::string_view layer_type = {});

// The base of Gemma's windowed layers, which are never scaled.
void describe_window_rope(const Json& config, Recipe& recipe);

}  // namespace candor::conversion
