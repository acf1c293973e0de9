#pragma once

#include <cstdint>

#include "convert/recipe.h"

namespace candor::conversion {

// How a family departs from the common block: RMS norms, grouped-query attention with RoPE, and a SiLU-gated
// feed-forward layer.
struct DenseFamily {
  std::uint32_t default_context = 0;
  std::uint32_t default_head_size = 0;  // 0 for the width over the number of heads.
  bool adjacent_rope_pairs = false;     // The GGUF architecture rotates neighbours; transformers always pairs halves.
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool ffn_bias = false;
  bool head_norm = false;
  bool windowed = false;  // `sliding_window` is in force.
};

void describe_dense(const Json& config, Recipe& recipe, const DenseFamily& family);

}  // namespace candor::conversion
