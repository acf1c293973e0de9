#include <cmath>

#include "models/architectures.h"

namespace candor::models {

// Gemma 3: a norm before and after each branch, and five windowed layers to each global one. Its files already have the
// 1 that Gemma adds to a norm's scale.
Value gemma3(Builder& b, const Config& c) {
  const Rope global = make_rope(b, c, {RopePairs::halves});
  const Rope local = make_rope(b, c, {.pairs = RopePairs::halves, .windowed = true, .scaled = false, .base = 10000});
  // No key holds the scale of the scores. Only the 27B, which has 62 layers, does not use its head width.
  const std::uint64_t scaling_width = c.layers == 62 ? c.width / c.layer_size("attention.head_count", 0) : c.head_width;

  Value x = token_embeddings(b, c, std::sqrt(static_cast<float>(c.width)));
  for (std::uint32_t i = 0; i < c.layers; ++i) {
    const Layer layer(b, c);
    const std::uint32_t window = c.window(i, 6);
    const AttentionOptions options{.rope = window != 0 ? local : global,
                                   .cache = new_cache(layer, window),
                                   .head_norm = true,
                                   .scale = 1 / std::sqrt(static_cast<float>(scaling_width))};
    x += layer.norm(attention(layer, layer.norm(x, "attn_norm"), options), "post_attention_norm");
    x += layer.norm(gated_ffn(layer, layer.norm(x, "ffn_norm"), Activation::gelu), "post_ffw_norm");
  }
  return result(b, c, x);
}

}  // namespace candor::models
