#pragma once

#include "models/config.h"
#include "plan/builder.h"

namespace candor {

// The model's rotary embedding, with linear, Llama 3 or YaRN context scaling folded into its frequencies.
Rope make_rope(Builder& builder, const Config& config, RopePairs pairs);

}  // namespace candor
