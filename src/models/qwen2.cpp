#include "models/architectures.h"

namespace candor::models {

// Qwen2 and Qwen2.5 are Llama with biases on the queries, keys and values, whose rows keep their trained order.
Value qwen2(Builder& b, const Config& c) { return llama_stack(b, c, {.rope = make_rope(b, c, {RopePairs::halves})}); }

}  // namespace candor::models
