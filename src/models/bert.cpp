#include "models/architectures.h"

namespace candor::models {
namespace {

// Every token sees every other, and a layer norm follows each sum. All text is of the first token type.
Value encoder(Builder& b, const Config& c, Value x, const std::optional<Rope>& rope,
              FunctionRef<Value(const Layer&, Value)> feed_forward) {
  const Scope model = b.root();
  if (model.has("token_types")) {
    x += model.embed("token_types", c.metadata.count("tokenizer.ggml.token_type_count"), c.width,
                     {.lookup = Lookup::first});
  }
  x = model.centred_norm(x, "token_embd_norm", c.norm_epsilon);
  for (std::uint32_t i = 0; i < c.layers; ++i) {
    const Layer layer(b, c);
    x += attention(layer, x, {.rope = rope, .causal = false});
    x = layer.centred_norm(x, "attn_output_norm", c.norm_epsilon);
    x += feed_forward(layer, x);
    x = layer.centred_norm(x, "layer_output_norm", c.norm_epsilon);
  }
  return b.pool(x, c.pooling.value());
}

}  // namespace

// BERT, as in MiniLM, BGE, E5 and mxbai: learned positions and a plain feed-forward block.
Value bert(Builder& b, const Config& c) {
  Value x = token_embeddings(b, c);
  x += b.root().embed("position_embd", c.context_ceiling, c.width, {.lookup = Lookup::position});
  return encoder(b, c, x, std::nullopt, [&](const Layer& layer, Value in) {
    const Value hidden = layer.linear(in, "ffn_up", c.layer_size("feed_forward_length", layer.index));
    return layer.linear(b.activate(Activation::exact_gelu, hidden), "ffn_down", c.width);
  });
}

// nomic-embed-text: BERT with RoPE and a gated feed-forward block.
Value nomic_bert(Builder& b, const Config& c) {
  const Value x = token_embeddings(b, c);
  return encoder(b, c, x, make_rope(b, c, {RopePairs::halves}),
                 [](const Layer& layer, Value in) { return gated_ffn(layer, in, Activation::silu); });
}

}  // namespace candor::models
