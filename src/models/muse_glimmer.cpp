#include "models/architectures.h"

namespace candor::models {

// Muse Glimmer: gated attention, a norm before and after each branch, and three windowed layers with RoPE to each
// global one without.
Value muse_glimmer(Builder& b, const Config& c) {
  constexpr float branch_epsilon = 1e-8F;
  const Rope rope = make_rope(b, c, {.pairs = RopePairs::adjacent, .windowed = true, .scaled = false});
  Value x = token_embeddings(b, c);
  const WeightId ones = b.constant("ones", std::vector<float>(c.width, 1));
  x = b.record(op::Norm{.in = x, .scale = ones, .epsilon = c.norm_epsilon}, c.width);
  for (std::uint32_t i = 0; i < c.layers; ++i) {
    const Layer layer(b, c);
    const std::uint32_t window = c.window(i, 4);
    AttentionOptions options{.cache = new_cache(layer, window), .head_norm = true, .gate = OutputGate::own_matrix};
    if (window != 0) options.rope = rope;
    x += layer.norm(attention(layer, layer.norm(x, "attn_norm"), options), "post_attention_norm", branch_epsilon);
    x += layer.norm(gated_ffn(layer, layer.norm(x, "ffn_norm"), Activation::silu), "post_ffw_norm", branch_epsilon);
  }
  return result(b, c, x, c.positive("logit_scale"));
}

}  // namespace candor::models
