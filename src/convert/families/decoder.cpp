#include "convert/families/decoder.h"

#include "text/vocabulary.h"

namespace candor::conversion {
namespace {

Sizes read_sizes(const Json& config, const Sizes& defaults) {
  Sizes sizes{.layers = read_size(config["num_hidden_layers"], max_layers, defaults.layers),
              .width = read_size(config["hidden_size"], max_width, defaults.width),
              .ffn_width = read_size(config["intermediate_size"], max_width, defaults.ffn_width),
              .heads = read_size(config["num_attention_heads"], max_heads, defaults.heads),
              .context = read_size(config["max_position_embeddings"], max_context, defaults.context),
              .vocabulary = read_size(config["vocab_size"], Vocabulary::max_tokens, defaults.vocabulary),
              .epsilon = read_epsilon(config["rms_norm_eps"], defaults.epsilon),
              .tied_embeddings = config["tie_word_embeddings"].flag_or(defaults.tied_embeddings)};
  sizes.kv_heads =
      read_size(config["num_key_value_heads"], max_heads, defaults.kv_heads != 0 ? defaults.kv_heads : sizes.heads);
  sizes.head_size = read_size(config["head_dim"], max_head_size,
                              defaults.head_size != 0 ? defaults.head_size : sizes.width / sizes.heads);
  if (sizes.heads % sizes.kv_heads != 0) {
    throw config["num_key_value_heads"].error(
        fmt::format("is {}, which does not divide the {} attention heads", sizes.kv_heads, sizes.heads));
  }
  if (sizes.head_size % 2 != 0) throw config["head_dim"].error(fmt::format("is {}, which is odd", sizes.head_size));
  return sizes;
}

void describe_ends(const Block& model, const Sizes& sizes) {
  const Shape table = {sizes.width, sizes.vocabulary};
  const bool has_output = model.is_stored("lm_head.weight");
  // A shared matrix is stored under either of its names.
  const bool only_as_output = sizes.tied_embeddings && has_output && !model.is_stored("embed_tokens.weight");
  model.weight("token_embd", only_as_output ? "lm_head" : "model.embed_tokens", table);
  model.norm("output_norm", "model.norm", sizes.width);
  const bool needs_output = !sizes.tied_embeddings && !model.recipe.makes_embeddings;
  if (needs_output || (has_output && !only_as_output)) model.weight("output", "lm_head", table);
}

}  // namespace

Sizes describe_decoder(const Json& config, Recipe& recipe, const Sizes& defaults, bool final_norm_starts_at_zero) {
  require_flag(config["is_causal"], true);
  Sizes sizes = read_sizes(config, defaults);
  sizes.tied_embeddings = recipe.tied_embeddings.value_or(sizes.tied_embeddings);
  recipe.vocabulary_size = sizes.vocabulary;
  recipe.set_count("block_count", sizes.layers);
  recipe.set_count("context_length", sizes.context);
  recipe.set_count("embedding_length", sizes.width);
  recipe.set_count("feed_forward_length", sizes.ffn_width);
  recipe.set_count("vocab_size", sizes.vocabulary);
  recipe.set_count("attention.head_count", sizes.heads);
  recipe.set_count("attention.head_count_kv", sizes.kv_heads);
  recipe.set_count("attention.key_length", sizes.head_size);
  recipe.set_count("attention.value_length", sizes.head_size);
  recipe.set_number("attention.layer_norm_rms_epsilon", sizes.epsilon);
  describe_ends({recipe, "", "", final_norm_starts_at_zero}, sizes);
  return sizes;
}

Block layer_block(Recipe& recipe, std::uint32_t layer, bool norms_start_at_zero) {
  return {recipe, fmt::format("blk.{}.", layer), fmt::format("model.layers.{}.", layer), norms_start_at_zero};
}

void describe_attention(const Block& block, const Sizes& sizes, const AttentionLayout& layout) {
  const std::uint64_t head = sizes.head_size;
  const std::uint64_t query_width = sizes.heads * head;
  const std::uint64_t kv_width = sizes.kv_heads * head;
  Order rotated;
  if (layout.adjacent_rope_pairs)
    rotated = [head](std::uint64_t row) { return row - row % head + row % head / 2 + row % 2 * (head / 2); };

  block.norm("attn_norm", "input_layernorm", sizes.width);
  block.linear("attn_q", "self_attn.q_proj", sizes.width, (layout.gate_after_each_query ? 2 : 1) * query_width,
               layout.qkv_bias, rotated);
  if (layout.keys) block.linear("attn_k", "self_attn.k_proj", sizes.width, kv_width, layout.qkv_bias, rotated);
  if (layout.values) block.linear("attn_v", "self_attn.v_proj", sizes.width, kv_width, layout.qkv_bias);
  if (layout.head_norm) block.norm("attn_q_norm", "self_attn.q_norm", head);
  if (layout.head_norm && layout.keys) block.norm("attn_k_norm", "self_attn.k_norm", head);
  block.linear("attn_output", "self_attn.o_proj", query_width, sizes.width, layout.output_bias);
}

void describe_gated_ffn(const Block& block, std::uint64_t width, std::uint64_t hidden_width, bool biased,
                        std::string_view source, std::string_view suffix) {
  const auto linear = [&](std::string_view part, std::uint64_t inputs, std::uint64_t outputs) {
    block.linear(fmt::format("ffn_{}{}", part, suffix), fmt::format("{}.{}_proj", source, part), inputs, outputs,
                 biased);
  };
  linear("gate", width, hidden_width);
  linear("up", width, hidden_width);
  linear("down", hidden_width, width);
}

void describe_branch_norms(const Block& block, std::uint64_t width) {
  block.norm("post_attention_norm", "post_attention_layernorm", width);
  block.norm("ffn_norm", "pre_feedforward_layernorm", width);
  block.norm("post_ffw_norm", "post_feedforward_layernorm", width);
}

Experts read_experts(Recipe& recipe, const Json& count, const Json& used, const Json& hidden_width) {
  const Experts experts{read_size(count, max_experts), read_size(hidden_width, max_width)};
  recipe.set_count("expert_count", experts.count);
  recipe.set_count("expert_used_count", read_size(used, experts.count));
  recipe.set_count("expert_feed_forward_length", experts.hidden_width);
  return experts;
}

void describe_experts(const Block& block, std::string_view source, std::uint64_t width, const Experts& experts) {
  const std::uint64_t hidden_width = experts.hidden_width;
  const Shape inward = {width, hidden_width, experts.count};
  const Shape outward = {hidden_width, width, experts.count};
  if (const std::string both = fmt::format("{}.gate_up_proj", source); block.is_stored(both)) {
    for (const auto& [name, first] :
         {std::pair{"ffn_gate_exps.weight", std::uint64_t{0}}, {"ffn_up_exps.weight", hidden_width}}) {
      TensorRule& rule = block.tensor(name, both, inward);
      rule.source_shape[1] *= 2;
      rule.rows = [offset = first](std::uint64_t row) { return offset + row; };
    }
    block.tensor("ffn_down_exps.weight", fmt::format("{}.down_proj", source), outward);
    return;
  }
  const bool numbered = block.is_stored(fmt::format("{}.0.w1.weight", source));  // Mixtral's names.
  const auto stack = [&](std::string_view name, std::string_view matrix, const Shape& shape) {
    block.weight(name, fmt::format("{}.#.{}", source, matrix), shape).storage = Storage::per_expert;
  };
  stack("ffn_gate_exps", numbered ? "w1" : "gate_proj", inward);
  stack("ffn_up_exps", numbered ? "w3" : "up_proj", inward);
  stack("ffn_down_exps", numbered ? "w2" : "down_proj", outward);
}

void announce_window(Recipe& recipe, std::uint32_t window, const Sizes& sizes) {
  if (window == 0 || window >= sizes.context) return;
  recipe.notices.push_back(fmt::format(
      "the model attends to a sliding window of {} tokens, which the GGUF file cannot express: it matches the "
      "original only in contexts up to that length",
      window));
}

void describe_windows(const Json& config, Recipe& recipe, std::uint32_t default_window,
                      const std::vector<bool>& windowed) {
  recipe.set_count("attention.sliding_window", read_size(config["sliding_window"], max_context, default_window));
  MetadataValue flags{.type = MetadataType::boolean, .is_array = true};
  for (const bool flag : windowed) flags.numbers.push_back(static_cast<std::byte>(flag));
  recipe.metadata.set(recipe.key("attention.sliding_window_pattern"), std::move(flags));
}

void describe_soft_cap(const Json& config, Recipe& recipe, double fallback) {
  const Json cap = config["final_logit_softcapping"];
  if (cap || fallback != 0) recipe.set_number("final_logit_softcapping", read_positive(cap, fallback));
}

}  // namespace candor::conversion
