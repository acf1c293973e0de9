#include "convert/families/families.h"
#include "convert/families/rope.h"

namespace candor::conversion {

void gemma3(const Json& config, Recipe& recipe) {
  require_name(config["hidden_activation"], {"gelu_pytorch_tanh"});
  require_flag(config["attention_bias"], false);
  require_flag(config["use_bidirectional_attention"], false);
  if (config["attn_logit_softcapping"]) throw unsupported(config["attn_logit_softcapping"], "is set");
  // The published configurations leave out whatever is the default.
  constexpr Sizes defaults{.layers = 26,
                           .width = 2304,
                           .ffn_width = 9216,
                           .heads = 8,
                           .kv_heads = 4,
                           .head_size = 256,
                           .context = 131072,
                           .vocabulary = 262208,
                           .tied_embeddings = true};
  const Sizes sizes = describe_decoder(config, recipe, defaults, true);
  // No key holds the scale of the scores, so readers know the 27B's by its number of layers.
  const std::uint32_t scaling_width = sizes.layers == 62 ? sizes.width / sizes.heads : sizes.head_size;
  if (const Json scalar = config["query_pre_attn_scalar"]; scalar.number_or(256) != scaling_width)
    throw unsupported(scalar, fmt::format("is not {}", scaling_width));

  describe_rope(config, recipe, sizes, {.scalings = {"linear"}, .base = 1e6}, "full_attention");
  describe_window_rope(config, recipe);
  describe_soft_cap(config, recipe);
  const std::uint32_t period = read_size(config["sliding_window_pattern"], max_layers, 6);
  recipe.set_count("attention.sliding_window", read_size(config["sliding_window"], max_context, 4096));
  recipe.set_count("attention.sliding_window_pattern", read_period(config, sizes.layers, "sliding_attention", period));

  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block = layer_block(recipe, layer, true);
    describe_attention(block, sizes, {.head_norm = true});
    describe_branch_norms(block, sizes.width);
    describe_gated_ffn(block, sizes.width, sizes.ffn_width);
  }
}

}  // namespace candor::conversion
