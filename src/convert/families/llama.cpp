#include "convert/families/families.h"
#include "convert/families/rope.h"

namespace candor::conversion {
namespace {

Sizes describe_model(const Json& config, Recipe& recipe, const Sizes& defaults, double rope_base = 10000) {
  require_name(config["hidden_act"], {"silu", "swish"});
  const Sizes sizes = describe_decoder(config, recipe, defaults);
  describe_rope(config, recipe, sizes, {.scalings = {"linear", "yarn", "dynamic", "llama3"}, .base = rope_base});
  return sizes;
}

Block describe_layer(Recipe& recipe, std::uint32_t layer, const Sizes& sizes, bool biased = false) {
  Block block = layer_block(recipe, layer);
  describe_attention(block, sizes, {.adjacent_rope_pairs = true, .qkv_bias = biased, .output_bias = biased});
  block.norm("ffn_norm", "post_attention_layernorm", sizes.width);
  return block;
}

}  // namespace

void llama(const Json& config, Recipe& recipe) {
  const Sizes sizes = describe_model(config, recipe, {.context = 2048});
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block = describe_layer(recipe, layer, sizes, config["attention_bias"].flag_or(false));
    describe_gated_ffn(block, sizes.width, sizes.ffn_width, config["mlp_bias"].flag_or(false));
  }
}

void mistral(const Json& config, Recipe& recipe) {
  const Sizes sizes = describe_model(config, recipe, {.context = 131072});
  announce_window(recipe, read_window(config, 4096), sizes);
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer)
    describe_gated_ffn(describe_layer(recipe, layer, sizes), sizes.width, sizes.ffn_width);
}

void mixtral(const Json& config, Recipe& recipe) {
  const Sizes sizes = describe_model(config, recipe, {.context = 131072, .epsilon = 1e-5}, 1e6);
  announce_window(recipe, read_window(config, 0), sizes);
  const Experts experts = read_experts(recipe, either(config, "num_local_experts", "num_experts"),
                                       config["num_experts_per_tok"], config["intermediate_size"]);
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block = describe_layer(recipe, layer, sizes);
    const std::string module = block.is_stored("mlp.gate.weight") ? "mlp" : "block_sparse_moe";
    block.linear("ffn_gate_inp", module + ".gate", sizes.width, experts.count);
    describe_experts(block, module + ".experts", sizes.width, experts);
  }
}

}  // namespace candor::conversion
