#include "convert/families/families.h"
#include "convert/families/rope.h"

namespace candor::conversion {
namespace {

// Newer files give the global layers' heads layer by layer, under numbers of equal length.
Sizes read_global_sizes(const Json& config, const Sizes& local, const std::vector<bool>& windowed) {
  Sizes global = local;
  const Json listed = config["per_layer_config"];
  if (!listed) {
    global.head_size = read_size(config["global_head_dim"], max_head_size, 512);
    if (config["attention_k_eq_v"].flag_or(false))
      global.kv_heads = read_size(config["num_global_key_value_heads"], max_heads, local.kv_heads);
    return global;
  }
  const auto members = listed.members();
  const std::size_t digits = members.empty() ? 1 : members.front().first.size();
  for (std::uint32_t layer = local.layers; layer-- > 0;) {
    const Json own = listed[fmt::format("{:0{}}", layer, digits)];
    for (const auto& [key, value] : own.members()) {
      if (key != "head_dim" && key != "num_key_value_heads") throw unsupported(value, "is set");
    }
    const std::uint32_t head_size = read_size(own["head_dim"], max_head_size, local.head_size);
    const std::uint32_t kv_heads = read_size(own["num_key_value_heads"], max_heads, local.kv_heads);
    if (layer + 1 == local.layers) {
      global.head_size = head_size;
      global.kv_heads = kv_heads;
    }
    const Sizes& kind = windowed[layer] ? local : global;
    if (head_size != kind.head_size || kv_heads != kind.kv_heads) throw unsupported(own, "differs from its like");
  }
  return global;
}

void describe_heads(const Json& config, Recipe& recipe, const Sizes& local, const Sizes& global) {
  for (const char* key : {"attention.key_length", "attention.value_length", "rope.dimension_count"}) {
    recipe.set_count(key, global.head_size);
    recipe.set_count(fmt::format("{}_swa", key), local.head_size);
  }
  // llama.cpp needs the divisors, which only this type of RoPE has.
  const Json type = config["rope_parameters"]["full_attention"]["rope_type"];
  if (type.string() != "proportional") throw unsupported(type, "is not proportional");
  describe_rope(config, recipe, global, {.scalings = {"proportional"}, .base = 1e6}, "full_attention");
  describe_window_rope(config, recipe);
}

void describe_mixture(const Block& block, std::uint64_t width, const Experts& experts) {
  block.linear("ffn_gate_inp", "router.proj", width, experts.count);
  block.tensor("ffn_gate_inp.scale", "router.scale", {width});
  block.tensor("ffn_down_exps.scale", "router.per_expert_scale", {experts.count});
  describe_experts(block, "experts", width, experts);
  block.norm("pre_ffw_norm_2", "pre_feedforward_layernorm_2", width);
  block.norm("post_ffw_norm_1", "post_feedforward_layernorm_1", width);
  block.norm("post_ffw_norm_2", "post_feedforward_layernorm_2", width);
}

// The small models give each layer an embedding of its own.
void describe_layer_embeddings(const Json& config, Recipe& recipe, const Sizes& sizes, std::uint32_t default_width) {
  const Json setting = config["hidden_size_per_layer_input"];
  const std::uint64_t part_width = setting ? setting.count(0, max_width) : default_width;
  recipe.set_count("embedding_length_per_layer_input", static_cast<std::uint32_t>(part_width));
  if (part_width == 0) return;
  require_number(config["vocab_size_per_layer_input"], sizes.vocabulary);
  const Block model{recipe, "", "model."};
  model.weight("per_layer_token_embd", "embed_tokens_per_layer", {sizes.layers * part_width, sizes.vocabulary});
  model.linear("per_layer_model_proj", "per_layer_model_projection", sizes.width, sizes.layers * part_width);
  model.norm("per_layer_proj_norm", "per_layer_projection_norm", part_width);
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block = layer_block(recipe, layer);
    block.linear("inp_gate", "per_layer_input_gate", sizes.width, part_width);
    block.linear("proj", "per_layer_projection", part_width, sizes.width);
    block.norm("post_norm", "post_per_layer_input_norm", sizes.width);
  }
}

Sizes describe_model(const Json& config, Recipe& recipe, std::uint32_t default_context, std::uint32_t default_window) {
  require_name(config["hidden_activation"], {"gelu_pytorch_tanh"});
  require_name(config["use_bidirectional_attention"], {"vision"});
  require_flag(config["attention_bias"], false);
  const Sizes local = describe_decoder(
      config, recipe, {.kv_heads = 4, .head_size = 256, .context = default_context, .tied_embeddings = true});
  std::vector<bool> windowed = read_layer_kinds(config, local.layers, "sliding_attention", 6);
  windowed.back() = false;  // Whatever the file says, as in transformers.
  const Sizes global = read_global_sizes(config, local, windowed);
  describe_windows(config, recipe, default_window, windowed);
  describe_heads(config, recipe, local, global);
  describe_soft_cap(config, recipe);

  const Json sharing = config["num_kv_shared_layers"];
  const auto sharing_layers = static_cast<std::uint32_t>(sharing ? sharing.count(0, local.layers - 1) : 0);
  recipe.set_count("attention.shared_kv_layers", sharing_layers);
  std::optional<Experts> experts;
  if (config["enable_moe_block"].flag_or(false)) {
    experts = read_experts(recipe, config["num_experts"], config["top_k_experts"],
                           either(config, "moe_intermediate_size", "expert_intermediate_size"));
  }

  std::vector<std::int32_t> kv_heads;
  std::vector<std::int32_t> ffn_widths;
  for (std::uint32_t layer = 0; layer < local.layers; ++layer) {
    const Block block = layer_block(recipe, layer);
    const Sizes& sizes = windowed[layer] ? local : global;
    const bool shares = local.layers - layer <= sharing_layers;
    const bool keys_are_values = !windowed[layer] && config["attention_k_eq_v"].flag_or(false);
    const std::uint32_t ffn_width = (shares && config["use_double_wide_mlp"].flag_or(false) ? 2 : 1) * sizes.ffn_width;
    kv_heads.push_back(static_cast<std::int32_t>(sizes.kv_heads));
    ffn_widths.push_back(static_cast<std::int32_t>(ffn_width));

    describe_attention(block, sizes, {.head_norm = true, .keys = !shares, .values = !shares && !keys_are_values});
    // Checkpoints hold these even for a layer that reads another's cache.
    if (shares) {
      for (const char* unused : {"self_attn.k_proj.", "self_attn.v_proj.", "self_attn.k_norm."}) block.omit(unused);
    }
    describe_branch_norms(block, sizes.width);
    describe_gated_ffn(block, sizes.width, ffn_width);
    if (experts) describe_mixture(block, sizes.width, *experts);
    block.tensor("layer_output_scale.weight", "layer_scalar", {1});
  }
  recipe.metadata.set_integers(recipe.key("attention.head_count_kv"), kv_heads);
  recipe.metadata.set_integers(recipe.key("feed_forward_length"), ffn_widths);
  return local;
}

}  // namespace

void gemma4(const Json& config, Recipe& recipe) {
  describe_layer_embeddings(config, recipe, describe_model(config, recipe, 131072, 512), 256);
}

void gemma4_unified(const Json& config, Recipe& recipe) {
  describe_layer_embeddings(config, recipe, describe_model(config, recipe, 262144, 1024), 0);
}

}  // namespace candor::conversion
