#include "models/architectures.h"

namespace candor::models {
namespace {

bool is_recurrent(const Layer& layer) {
  if (const auto listed = layer.c.listed("attention.recurrent_layers", layer.index)) return *listed != 0;
  return (layer.index + 1) % layer.c.size("full_attention_interval", 4) != 0;
}

// x + routed experts + one shared expert under a sigmoid gate. That gate is a single number for each row, so it can
// come before the shared expert's last matrix, and out of the router's matmul.
Value add_experts(const Layer& layer, Value x, Value normed) {
  Builder& b = layer.builder();
  const Config& c = layer.c;
  const std::uint32_t count = expert_count(c);
  const Value scores = b.matmul(
      normed, {layer.projection("ffn_gate_inp", c.width, count), layer.projection("ffn_gate_inp_shexp", c.width, 1)});
  const std::uint32_t shared_width = c.layer_size(
      c.has("expert_shared_feed_forward_length") ? "expert_shared_feed_forward_length" : "feed_forward_length",
      layer.index);
  const Value shared = gated_hidden(layer, normed, Activation::silu, shared_width, "_shexp");
  x += layer.linear(b.activate(Activation::sigmoid, scores.columns(count, 1), shared), "ffn_down_shexp", c.width);
  return x += experts(layer, normed, scores.columns(0, count), Activation::silu);
}

}  // namespace

// Qwen3.5, 3.6 and 3.8, with experts or without: gated delta nets, and every few layers gated attention. Their RoPE has
// sections for an image's rows and columns, which for text all hold the same position.
Value qwen35(Builder& b, const Config& c) {
  const AttentionOptions options{
      .rope = make_rope(b, c, {RopePairs::halves}), .head_norm = true, .gate = OutputGate::after_each_query};
  Value x = token_embeddings(b, c);
  for (std::uint32_t i = 0; i < c.layers; ++i) {
    const Layer layer(b, c);
    Value normed = layer.norm(x, "attn_norm");
    x += is_recurrent(layer) ? gated_delta_net(layer, normed) : attention(layer, normed, options);
    normed = layer.norm(x, "post_attention_norm");
    if (c.count("expert_count") == 0) {
      x += gated_ffn(layer, normed, Activation::silu);
    } else {
      x = add_experts(layer, x, normed);
    }
  }
  return result(b, c, x);
}

}  // namespace candor::models
