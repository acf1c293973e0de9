#include "convert/dense.h"

#include <algorithm>

#include "convert/rope.h"
#include "text/vocabulary.h"

namespace candor::conversion {
namespace {

// The largest models have 126 layers, 128 heads and matrices 53,248 wide.
constexpr std::uint32_t max_layers = 1024;
constexpr std::uint32_t max_heads = 4096;
constexpr std::uint32_t max_width = 1 << 20;
constexpr std::uint32_t max_context = 1 << 30;

struct Sizes {
  std::uint32_t layers, width, ffn_width, heads, kv_heads, head_size, context, vocabulary;
};

std::uint32_t read_size(const Json& value, std::uint32_t limit, std::uint32_t fallback = 0) {
  return !value && fallback != 0 ? fallback : static_cast<std::uint32_t>(value.count(1, limit));
}

Sizes read_sizes(const Json& config, const DenseFamily& family) {
  Sizes sizes{.layers = read_size(config["num_hidden_layers"], max_layers),
              .width = read_size(config["hidden_size"], max_width),
              .ffn_width = read_size(config["intermediate_size"], max_width),
              .heads = read_size(config["num_attention_heads"], max_heads),
              .context = read_size(config["max_position_embeddings"], max_context, family.default_context),
              .vocabulary = read_size(config["vocab_size"], Vocabulary::max_tokens)};
  sizes.kv_heads = read_size(config["num_key_value_heads"], max_heads, sizes.heads);
  sizes.head_size = read_size(config["head_dim"], max_width,
                              family.default_head_size != 0 ? family.default_head_size : sizes.width / sizes.heads);
  if (sizes.heads % sizes.kv_heads != 0) {
    throw config["num_key_value_heads"].error(
        fmt::format("is {}, which does not divide the {} attention heads", sizes.kv_heads, sizes.heads));
  }
  if (sizes.head_size % 2 != 0) throw config["head_dim"].error(fmt::format("is {}, which is odd", sizes.head_size));
  return sizes;
}

// Here alone null differs from absent: it means no window, whereas transformers' default is 4096. Returns 0 for none.
double sliding_window(const Json& config) {
  const auto members = config.members();
  const bool listed =
      std::any_of(members.begin(), members.end(), [](const auto& member) { return member.first == "sliding_window"; });
  return config["sliding_window"].number_or(listed ? 0 : 4096);
}

void describe_layer(Recipe& recipe, std::uint32_t layer, const Sizes& sizes, const DenseFamily& family) {
  const auto add = [&](std::string_view name, std::string_view source, std::string_view part,
                       std::vector<std::uint64_t> shape, std::uint64_t interleaved_head_size) {
    recipe.tensors.push_back({fmt::format("blk.{}.{}.{}", layer, name, part),
                              fmt::format("model.layers.{}.{}.{}", layer, source, part), std::move(shape),
                              interleaved_head_size});
  };
  const auto norm = [&](std::string_view name, std::string_view source, std::uint64_t size) {
    add(name, source, "weight", {size}, 0);
  };
  const auto linear = [&](std::string_view name, std::string_view source, std::uint64_t inputs, std::uint64_t outputs,
                          bool biased, std::uint64_t interleaved_head_size = 0) {
    add(name, source, "weight", {inputs, outputs}, interleaved_head_size);
    if (biased) add(name, source, "bias", {outputs}, interleaved_head_size);
  };
  const std::uint64_t query_width = std::uint64_t{sizes.heads} * sizes.head_size;
  const std::uint64_t kv_width = std::uint64_t{sizes.kv_heads} * sizes.head_size;
  const std::uint64_t rotated = family.adjacent_rope_pairs ? sizes.head_size : 0;

  norm("attn_norm", "input_layernorm", sizes.width);
  linear("attn_q", "self_attn.q_proj", sizes.width, query_width, family.qkv_bias, rotated);
  linear("attn_k", "self_attn.k_proj", sizes.width, kv_width, family.qkv_bias, rotated);
  linear("attn_v", "self_attn.v_proj", sizes.width, kv_width, family.qkv_bias);
  if (family.head_norm) {
    norm("attn_q_norm", "self_attn.q_norm", sizes.head_size);
    norm("attn_k_norm", "self_attn.k_norm", sizes.head_size);
  }
  linear("attn_output", "self_attn.o_proj", query_width, sizes.width, family.attention_output_bias);
  norm("ffn_norm", "post_attention_layernorm", sizes.width);
  linear("ffn_gate", "mlp.gate_proj", sizes.width, sizes.ffn_width, family.ffn_bias);
  linear("ffn_up", "mlp.up_proj", sizes.width, sizes.ffn_width, family.ffn_bias);
  linear("ffn_down", "mlp.down_proj", sizes.ffn_width, sizes.width, family.ffn_bias);
}

}  // namespace

void describe_dense(const Json& config, Recipe& recipe, const DenseFamily& family) {
  const std::string_view activation = config["hidden_act"].string_or("silu");
  if (activation != "silu" && activation != "swish") throw unsupported(config["hidden_act"], "is " + quote(activation));
  if (!config["is_causal"].flag_or(true)) throw unsupported(config["is_causal"], "is false");

  const Sizes sizes = read_sizes(config, family);
  Metadata& metadata = recipe.metadata;
  metadata.set_count(recipe.key("block_count"), sizes.layers);
  metadata.set_count(recipe.key("context_length"), sizes.context);
  metadata.set_count(recipe.key("embedding_length"), sizes.width);
  metadata.set_count(recipe.key("feed_forward_length"), sizes.ffn_width);
  metadata.set_count(recipe.key("vocab_size"), sizes.vocabulary);
  metadata.set_count(recipe.key("attention.head_count"), sizes.heads);
  metadata.set_count(recipe.key("attention.head_count_kv"), sizes.kv_heads);
  metadata.set_count(recipe.key("attention.key_length"), sizes.head_size);
  metadata.set_count(recipe.key("attention.value_length"), sizes.head_size);
  const double epsilon = config["rms_norm_eps"].number_or(1e-6);
  if (epsilon < 0) throw config["rms_norm_eps"].error(fmt::format("is {}, which is negative", epsilon));
  metadata.set_number(recipe.key("attention.layer_norm_rms_epsilon"), static_cast<float>(epsilon));
  describe_rope(config, recipe, sizes.head_size, sizes.context);

  if (const double window = family.windowed ? sliding_window(config) : 0; window > 0 && window < sizes.context) {
    recipe.notices.push_back(fmt::format(
        "the model attends to a sliding window of {} tokens, which the GGUF file cannot express: it matches the "
        "original only in contexts up to that length",
        window));
  }

  recipe.vocabulary_size = sizes.vocabulary;
  recipe.tied_embeddings = config["tie_word_embeddings"].flag_or(false);
  recipe.tensors.push_back({"token_embd.weight", "model.embed_tokens.weight", {sizes.width, sizes.vocabulary}});
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) describe_layer(recipe, layer, sizes, family);
  recipe.tensors.push_back({"output_norm.weight", "model.norm.weight", {sizes.width}});
  recipe.tensors.push_back({.name = "output.weight",
                            .source = "lm_head.weight",
                            .shape = {sizes.width, sizes.vocabulary},
                            .optional = recipe.tied_embeddings});
}

}  // namespace candor::conversion
