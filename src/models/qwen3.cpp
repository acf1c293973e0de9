#include "models/architectures.h"

namespace candor::models {

// Qwen3, with experts or without, is a Llama block with an RMS norm on each query and key head.
Value qwen3(Builder& b, const Config& c) {
  return llama_stack(b, c, {.rope = make_rope(b, c, {RopePairs::halves}), .head_norm = true});
}

}  // namespace candor::models
