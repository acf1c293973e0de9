#include "convert/families/families.h"
#include "convert/families/rope.h"
#include "text/vocabulary.h"

namespace candor::conversion {
namespace {

void describe_layer_norm(const Block& block, std::string_view name, std::string_view source, std::uint64_t width) {
  block.norm(name, source, width);
  block.tensor(fmt::format("{}.bias", name), fmt::format("{}.bias", source), {width});
}

// nomic-embed-text's first configurations have GPT-2's names for the sizes.
Sizes describe_encoder(const Json& config, Recipe& recipe, std::uint32_t context, std::string_view first_norm) {
  Sizes sizes{.layers = read_size(either(config, "num_hidden_layers", "n_layer"), max_layers),
              .width = read_size(either(config, "hidden_size", "n_embd"), max_width),
              .ffn_width = read_size(either(config, "intermediate_size", "n_inner"), max_width),
              .heads = read_size(either(config, "num_attention_heads", "n_head"), max_heads),
              .context = context,
              .vocabulary = read_size(config["vocab_size"], Vocabulary::max_tokens),
              .epsilon = read_epsilon(either(config, "layer_norm_eps", "layer_norm_epsilon"), 1e-12)};
  if (sizes.width % sizes.heads != 0)
    throw either(config, "num_attention_heads", "n_head")
        .error(fmt::format("does not divide the width, {}", sizes.width));
  sizes.head_size = sizes.width / sizes.heads;
  recipe.vocabulary_size = sizes.vocabulary;
  recipe.set_count("block_count", sizes.layers);
  recipe.set_count("context_length", sizes.context);
  recipe.set_count("embedding_length", sizes.width);
  recipe.set_count("feed_forward_length", sizes.ffn_width);
  recipe.set_count("attention.head_count", sizes.heads);
  recipe.set_number("attention.layer_norm_epsilon", sizes.epsilon);
  recipe.metadata.set_flag(recipe.key("attention.causal"), false);
  const std::uint32_t token_types = read_size(config["type_vocab_size"], max_width, 2);
  recipe.metadata.set_count("tokenizer.ggml.token_type_count", token_types);
  if (!recipe.makes_embeddings) {
    recipe.notices.emplace_back(
        "no modules.json says how the model pools its tokens, so `candor embed` will need --pooling");
  }

  const Block model{recipe, "", ""};
  model.weight("token_embd", "embeddings.word_embeddings", {sizes.width, sizes.vocabulary});
  model.weight("token_types", "embeddings.token_type_embeddings", {sizes.width, token_types});
  describe_layer_norm(model, "token_embd_norm", first_norm, sizes.width);
  // The heads that BERT was trained with play no part in embeddings.
  for (const char* unused : {"embeddings.position_ids", "pooler.", "cls."}) model.omit(unused);
  return sizes;
}

}  // namespace

void bert(const Json& config, Recipe& recipe) {
  require_name(config["hidden_act"], {"gelu"});
  require_name(config["position_embedding_type"], {"absolute"});
  require_flag(config["is_decoder"], false);
  const std::uint32_t context = read_size(config["max_position_embeddings"], max_context, 512);
  const Sizes sizes = describe_encoder(config, recipe, context, "embeddings.LayerNorm");
  Block{recipe, "", ""}.weight("position_embd", "embeddings.position_embeddings", {sizes.width, context});
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block{recipe, fmt::format("blk.{}.", layer), fmt::format("encoder.layer.{}.", layer)};
    block.linear("attn_q", "attention.self.query", sizes.width, sizes.width, true);
    block.linear("attn_k", "attention.self.key", sizes.width, sizes.width, true);
    block.linear("attn_v", "attention.self.value", sizes.width, sizes.width, true);
    block.linear("attn_output", "attention.output.dense", sizes.width, sizes.width, true);
    describe_layer_norm(block, "attn_output_norm", "attention.output.LayerNorm", sizes.width);
    block.linear("ffn_up", "intermediate.dense", sizes.width, sizes.ffn_width, true);
    block.linear("ffn_down", "output.dense", sizes.ffn_width, sizes.width, true);
    describe_layer_norm(block, "layer_output_norm", "output.LayerNorm", sizes.width);
  }
}

void nomic_bert(const Json& config, Recipe& recipe) {
  require_name(either(config, "activation_function", "hidden_act"), {"swiglu", "silu"});
  for (const char* key : {"causal", "prenorm", "use_rms_norm", "rotary_emb_interleaved"})
    require_flag(config[key], false);
  require_number(config["rotary_emb_fraction"], 1);
  require_number(config["moe_every_n_layers"], 0);
  if (config["rotary_emb_scale_base"]) throw unsupported(config["rotary_emb_scale_base"], "is set");
  // n_positions is larger, but needs dynamic RoPE scaling.
  const std::uint32_t context =
      read_size(either(config, "max_trained_positions", "max_position_embeddings"), max_context, 2048);
  const Sizes sizes = describe_encoder(config, recipe, context, "emb_ln");
  describe_rope(config, recipe, sizes,
                {.scalings = {"dynamic"}, .base = read_positive(config["rotary_emb_base"], 1000)});
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block{recipe, fmt::format("blk.{}.", layer), fmt::format("encoder.layers.{}.", layer)};
    block.linear("attn_qkv", "attn.Wqkv", sizes.width, std::uint64_t{3} * sizes.width);
    block.linear("attn_output", "attn.out_proj", sizes.width, sizes.width);
    describe_layer_norm(block, "attn_output_norm", "norm1", sizes.width);
    block.linear("ffn_up", "mlp.fc11", sizes.width, sizes.ffn_width);
    block.linear("ffn_gate", "mlp.fc12", sizes.width, sizes.ffn_width);
    block.linear("ffn_down", "mlp.fc2", sizes.ffn_width, sizes.width);
    describe_layer_norm(block, "layer_output_norm", "norm2", sizes.width);
  }
}

}  // namespace candor::conversion
