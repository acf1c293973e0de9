#include "models/architectures.h"

namespace candor::models {

Value llama_stack(Builder& b, const Config& c, const AttentionOptions& options) {
  const auto feed_forward = c.count("expert_count") == 0 ? gated_ffn : routed_experts;
  Value x = token_embeddings(b, c);  // [rows, width]
  for (std::uint32_t i = 0; i < c.layers; ++i) {
    const Layer layer(b, c);
    x += attention(layer, layer.norm(x, "attn_norm"), options);
    x += feed_forward(layer, layer.norm(x, "ffn_norm"), Activation::silu);
  }
  return result(b, c, x);
}

// Llama 2 and 3, Mistral, Mixtral, SmolLM2 and DeepSeek-Coder. GGUF orders their query and key rows so that neighbours
// turn together.
Value llama(Builder& b, const Config& c) { return llama_stack(b, c, {.rope = make_rope(b, c, {RopePairs::adjacent})}); }

}  // namespace candor::models
