#include "models/architectures.h"

namespace candor::models {

Value llama_stack(Builder& b, const Config& c, const AttentionOptions& options) {
  const Scope model = b.root();
  Value x = model.embed("token_embd", c.vocabulary, c.width);  // [rows, width]
  for (std::uint64_t i = 0; i < c.layers; ++i) {
    const Scope layer = b.begin_layer();
    x += attention(layer, c, layer.norm(x, "attn_norm", c.norm_epsilon), options);
    x += gated_ffn(layer, c, layer.norm(x, "ffn_norm", c.norm_epsilon), Activation::silu);
  }
  return logits(model, c, model.norm(x, "output_norm", c.norm_epsilon));
}

// Llama 2 and 3, Mistral, SmolLM2 and DeepSeek-Coder. GGUF orders their query and key rows so that neighbours turn
// together.
Value llama(Builder& b, const Config& c) { return llama_stack(b, c, {.rope = make_rope(b, c, RopePairs::adjacent)}); }

}  // namespace candor::models
