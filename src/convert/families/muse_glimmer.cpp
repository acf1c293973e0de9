#include "convert/families/families.h"
#include "convert/families/rope.h"

namespace candor::conversion {
namespace {

// Without lists, every fourth layer from the last is global and has no RoPE. A GGUF file ties the one to the other.
std::vector<bool> read_windowed_layers(const Json& config, std::uint32_t layers, float rope_base) {
  std::vector<bool> usual(layers);
  for (std::uint32_t layer = 0; layer < layers; ++layer) usual[layer] = (layers - 1 - layer) % 4 != 0;
  std::vector<bool> windowed = config["layer_types"] ? read_layer_kinds(config, layers, "sliding_attention", 4) : usual;

  const Json bases = config["layer_rope_theta"];
  std::vector<bool> turned;
  for (const Json& base : bases.items()) {
    if (base.number() != 0 && static_cast<float>(base.number()) != rope_base)
      throw unsupported(base, "is not rope_theta");
    turned.push_back(base.number() != 0);
  }
  if ((bases ? turned : usual) != windowed) throw unsupported(bases, "does not give RoPE to just the windowed layers");
  return windowed;
}

}  // namespace

void muse_glimmer(const Json& config, Recipe& recipe) {
  require_name(config["hidden_activation"], {"silu", "swish"});
  require_flag(config["attention_bias"], false);
  require_number(config["post_norm_eps"], 1e-8);
  const Sizes sizes =
      describe_decoder(config, recipe, {.kv_heads = 2, .head_size = 128, .context = 131072, .epsilon = 1e-5});
  if (sizes.tied_embeddings) throw unsupported(config["tie_word_embeddings"], "is true");
  describe_rope(config, recipe, sizes, {.scalings = {}});
  const float rope_base = recipe.metadata.number(recipe.key("rope.freq_base"));
  describe_windows(config, recipe, 2048, read_windowed_layers(config, sizes.layers, rope_base));
  describe_soft_cap(config, recipe, 20);
  recipe.set_number("logit_scale", read_positive(config["output_multiplier"], 0.19611613513818404));

  // The heads' norms have no scales of their own, so those of a GGUF file hold the queries' factor.
  const auto query_factor = static_cast<float>(read_positive(config["qk_scale_factor"], 3.87));
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block = layer_block(recipe, layer, true);
    describe_attention(block, sizes, {.adjacent_rope_pairs = true});
    block.linear("attn_gate", "self_attn.gate_proj", sizes.width, std::uint64_t{sizes.heads} * sizes.head_size);
    recipe.computed.push_back({block.prefix + "attn_q_norm.weight", std::vector(sizes.head_size, query_factor)});
    recipe.computed.push_back({block.prefix + "attn_k_norm.weight", std::vector(sizes.head_size, 1.0F)});
    describe_branch_norms(block, sizes.width);
    describe_gated_ffn(block, sizes.width, sizes.ffn_width);
  }
}

}  // namespace candor::conversion
