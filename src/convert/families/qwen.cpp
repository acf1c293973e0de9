#include <algorithm>

#include "convert/families/families.h"
#include "convert/families/rope.h"

namespace candor::conversion {
namespace {

// Qwen's configurations name a window even when no layer uses it.
bool uses_window(const Json& config, std::uint32_t layers) {
  if (!config["use_sliding_window"].flag_or(false)) return false;
  const std::vector<Json> types = config["layer_types"].items();
  if (types.empty()) return config["max_window_layers"].number_or(28) < layers;
  return std::any_of(types.begin(), types.end(), [](const Json& type) { return type.string() != "full_attention"; });
}

// All but the feed-forward blocks.
Sizes describe_model(const Json& config, Recipe& recipe, std::uint32_t default_head_size,
                     const AttentionLayout& layout) {
  require_name(config["hidden_act"], {"silu", "swish"});
  if (!layout.qkv_bias) require_flag(config["attention_bias"], false);
  const Sizes sizes = describe_decoder(config, recipe, {.head_size = default_head_size, .context = 32768});
  describe_rope(config, recipe, sizes);
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block = layer_block(recipe, layer);
    describe_attention(block, sizes, layout);
    block.norm("ffn_norm", "post_attention_layernorm", sizes.width);
  }
  return sizes;
}

void describe_dense(const Json& config, Recipe& recipe, const Sizes& sizes) {
  if (uses_window(config, sizes.layers)) announce_window(recipe, read_window(config, 4096), sizes);
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer)
    describe_gated_ffn(layer_block(recipe, layer), sizes.width, sizes.ffn_width);
}

}  // namespace

void qwen2(const Json& config, Recipe& recipe) {
  const Sizes sizes = describe_model(config, recipe, 0, {.qkv_bias = true});
  if (config["head_dim"] && std::uint64_t{sizes.head_size} * sizes.heads != sizes.width)
    throw unsupported(config["head_dim"], "is not hidden_size / num_attention_heads");
  describe_dense(config, recipe, sizes);
}

void qwen3(const Json& config, Recipe& recipe) {
  describe_dense(config, recipe, describe_model(config, recipe, 128, {.head_norm = true}));
}

void qwen3_moe(const Json& config, Recipe& recipe) {
  if (!config["norm_topk_prob"].flag_or(false)) throw unsupported(config["norm_topk_prob"], "is not true");
  if (!config["mlp_only_layers"].items().empty()) throw unsupported(config["mlp_only_layers"], "is not empty");
  require_number(config["decoder_sparse_step"], 1);
  const Sizes sizes = describe_model(config, recipe, 0, {.head_norm = true});
  if (config["use_sliding_window"].flag_or(false)) announce_window(recipe, read_window(config, 4096), sizes);
  const Experts experts = read_experts(recipe, either(config, "num_experts", "num_local_experts"),
                                       config["num_experts_per_tok"], config["moe_intermediate_size"]);
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block = layer_block(recipe, layer);
    block.linear("ffn_gate_inp", "mlp.gate", sizes.width, experts.count);
    describe_experts(block, "mlp.experts", sizes.width, experts);
  }
}

}  // namespace candor::conversion
