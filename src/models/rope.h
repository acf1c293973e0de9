#pragma once

#include "models/config.h"
#include "plan/builder.h"

namespace candor {

struct RopeOptions {
  RopePairs pairs = RopePairs::adjacent;
  bool windowed = false;         // For layers with a window, whose own keys come first.
  bool scaled = true;            // Whether the file's context scaling applies.
  std::optional<float> base;     // Of windowed layers without a key of their own, if it is not that of the others.
  bool exact_yarn_ramp = false;  // Its ends are not rounded to whole pairs.
};

// The model's rotary embedding, with linear, Llama 3 or YaRN context scaling folded into its frequencies.
Rope make_rope(Builder& builder, const Config& c, const RopeOptions& options);

}  // namespace candor
