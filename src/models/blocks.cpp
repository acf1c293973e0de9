#include "models/blocks.h"

#include <cmath>

namespace candor::models {

Value attention(const Scope& layer, const Config& c, Value x, const AttentionOptions& options) {
  Builder& b = layer.builder();
  const std::uint64_t query_width = c.heads * c.head_width;
  const std::uint64_t kv_width = std::uint64_t{c.kv_heads} * c.head_width;

  const Value qkv =
      layer.has("attn_qkv")
          ? layer.linear(x, "attn_qkv", query_width + 2 * kv_width)
          : b.matmul(x, {layer.projection("attn_q", c.width, query_width),
                         layer.projection("attn_k", c.width, kv_width), layer.projection("attn_v", c.width, kv_width)});
  const CacheId cache = b.cache({.kv_heads = c.kv_heads, .head_width = c.head_width});
  op::RopeStore store{.in = qkv, .rope = options.rope, .cache = cache};
  if (options.head_norm) {
    store.norm = {layer.vector("attn_q_norm", c.head_width), layer.vector("attn_k_norm", c.head_width), c.norm_epsilon};
  }
  const Value queries = b.record(store, query_width);
  const float scale = 1 / std::sqrt(static_cast<float>(c.head_width));
  const Value mixed = b.record(op::Attention{.in = queries, .cache = cache, .scale = scale}, query_width);
  return layer.linear(mixed, "attn_output", c.width);
}

Value gated_ffn(const Scope& layer, const Config& c, Value x, Activation activation) {
  const op::GatedMatMul gated{.in = x,
                              .gate = layer.projection("ffn_gate", c.width, c.ffn_width),
                              .up = layer.projection("ffn_up", c.width, c.ffn_width),
                              .activation = activation};
  return layer.linear(layer.builder().record(gated, c.ffn_width), "ffn_down", c.width);
}

Value logits(const Scope& model, const Config& c, Value x) {
  return model.linear(x, model.has("output") ? "output" : "token_embd", c.vocabulary);
}

}  // namespace candor::models
