#include "models/architectures.h"

namespace candor::models {

// gpt-oss: experts in every layer, a sink in every head, and a window in every other layer.
Value gpt_oss(Builder& b, const Config& c) {
  const Rope global = make_rope(b, c, {.pairs = RopePairs::halves, .exact_yarn_ramp = true});
  const Rope local = make_rope(b, c, {.pairs = RopePairs::halves, .windowed = true, .exact_yarn_ramp = true});
  Value x = token_embeddings(b, c);
  for (std::uint32_t i = 0; i < c.layers; ++i) {
    const Layer layer(b, c);
    const std::uint32_t window = c.window(i, 2);
    x += attention(layer, layer.norm(x, "attn_norm"),
                   {.rope = window != 0 ? local : global, .cache = new_cache(layer, window), .sinks = true});
    x += routed_experts(layer, layer.norm(x, "post_attention_norm"), Activation::clamped_silu);
  }
  return result(b, c, x);
}

}  // namespace candor::models
