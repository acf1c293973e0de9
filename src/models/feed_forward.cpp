#include "models/blocks.h"

namespace candor::models {

Value gated_hidden(const Layer& layer, Value x, Activation activation, std::uint64_t hidden_width,
                   std::string_view suffix) {
  const op::GatedMatMul gated{.in = x,
                              .gate = layer.projection(fmt::format("ffn_gate{}", suffix), layer.c.width, hidden_width),
                              .up = layer.projection(fmt::format("ffn_up{}", suffix), layer.c.width, hidden_width),
                              .activation = activation};
  return layer.builder().record(gated, hidden_width);
}

Value gated_ffn(const Layer& layer, Value x, Activation activation) {
  const Value hidden = gated_hidden(layer, x, activation, layer.c.layer_size("feed_forward_length", layer.index));
  return layer.linear(hidden, "ffn_down", layer.c.width);
}

std::uint32_t expert_count(const Config& c) { return c.size("expert_count", {}, op::Experts::max_experts); }

Value experts(const Layer& layer, Value x, Columns scores, Activation activation) {
  const Config& c = layer.c;
  if (const float scale = c.metadata.find_number(c.key("expert_weights_scale")).value_or(0); scale != 0 && scale != 1) {
    throw Error(fmt::format("experts whose shares are scaled by {} are not supported", scale), "choose another model");
  }
  // Mixtral's files have only the key of a dense model.
  const std::uint64_t hidden_width = c.layer_size(
      c.has("expert_feed_forward_length") ? "expert_feed_forward_length" : "feed_forward_length", layer.index);
  const auto [gate, up] = layer.has("ffn_gate_up_exps")
                              ? layer.expert_halves("ffn_gate_up_exps", c.width, hidden_width, scores.count)
                              : std::array{layer.experts("ffn_gate_exps", c.width, hidden_width, scores.count),
                                           layer.experts("ffn_up_exps", c.width, hidden_width, scores.count)};
  const op::Experts mixture{.in = x,
                            .scores = scores,
                            .chosen = c.size("expert_used_count", {}, std::min(scores.count, op::Experts::max_chosen)),
                            .gate = gate,
                            .up = up,
                            .down = layer.experts("ffn_down_exps", hidden_width, c.width, scores.count),
                            .activation = activation};
  return layer.builder().record(mixture, c.width);
}

Value routed_experts(const Layer& layer, Value x, Activation activation) {
  return experts(layer, x, layer.linear(x, "ffn_gate_inp", expert_count(layer.c)), activation);
}

}  // namespace candor::models
