#include <cmath>

#include "base/function_ref.h"
#include "convert/families/families.h"
#include "convert/families/rope.h"

namespace candor::conversion {
namespace {

struct DeltaNet {
  std::uint64_t key_heads, value_heads, head_size, taps;
};

DeltaNet read_delta_net(const Json& config, Recipe& recipe) {
  const std::uint32_t key_heads = read_size(config["linear_num_key_heads"], max_heads, 16);
  const std::uint32_t value_heads = read_size(config["linear_num_value_heads"], max_heads, 32);
  const std::uint32_t head_size = read_size(config["linear_key_head_dim"], max_head_size, 128);
  const std::uint32_t taps = read_size(config["linear_conv_kernel_dim"], max_width, 4);
  if (read_size(config["linear_value_head_dim"], max_head_size, 128) != head_size)
    throw unsupported(config["linear_value_head_dim"], "is not linear_key_head_dim");
  if (value_heads % key_heads != 0)
    throw config["linear_num_value_heads"].error(fmt::format("is not a multiple of the {} key heads", key_heads));
  recipe.set_count("ssm.group_count", key_heads);
  recipe.set_count("ssm.time_step_rank", value_heads);
  recipe.set_count("ssm.state_size", head_size);
  recipe.set_count("ssm.inner_size", value_heads * head_size);
  recipe.set_count("ssm.conv_kernel", taps);
  return {key_heads, value_heads, head_size, taps};
}

// A checkpoint keeps the value heads of one key head together; in a GGUF file the key heads take turns. The axis has
// `places` for each value head, from `first` on.
Order value_order(const DeltaNet& net, std::uint64_t places, std::uint64_t first = 0) {
  return [=](std::uint64_t place) {
    if (place < first) return place;
    const std::uint64_t head = (place - first) / places;
    const std::uint64_t stored_head = head % net.key_heads * (net.value_heads / net.key_heads) + head / net.key_heads;
    return first + stored_head * places + (place - first) % places;
  };
}

void describe_delta_net(const Block& layer, std::uint64_t width, const DeltaNet& net) {
  layer.norm("attn_norm", "input_layernorm", width);
  const Block block{layer.recipe, layer.prefix, layer.source_prefix + "linear_attn."};
  const std::uint64_t queries_and_keys = 2 * net.key_heads * net.head_size;
  const std::uint64_t values = net.value_heads * net.head_size;
  const Order by_head = value_order(net, 1);
  const Order by_value = value_order(net, net.head_size);
  const Order by_channel = value_order(net, net.head_size, queries_and_keys);

  block.weight("attn_qkv", "in_proj_qkv", {width, queries_and_keys + values}).rows = by_channel;
  block.weight("attn_gate", "in_proj_z", {width, values}).rows = by_value;
  block.weight("ssm_alpha", "in_proj_a", {width, net.value_heads}).rows = by_head;
  block.weight("ssm_beta", "in_proj_b", {width, net.value_heads}).rows = by_head;
  TensorRule& filters = block.weight("ssm_conv1d", "conv1d", {net.taps, queries_and_keys + values});
  filters.source_shape = {net.taps, 1, queries_and_keys + values};
  filters.rows = by_channel;
  block.tensor("ssm_dt.bias", "dt_bias", {net.value_heads}).columns = by_head;
  TensorRule& rates = block.tensor("ssm_a", "A_log", {net.value_heads});
  rates.columns = by_head;
  rates.adjust = [](float logarithm) { return -std::exp(logarithm); };
  block.norm("ssm_norm", "norm", net.head_size);
  block.weight("ssm_out", "out_proj", {values, width}).columns = by_value;
}

void describe_model(const Json& config, Recipe& recipe, std::uint32_t default_ffn_width,
                    FunctionRef<void(const Block&, const Sizes&)> describe_feed_forward) {
  require_name(config["hidden_act"], {"silu", "swish"});
  require_flag(config["attention_bias"], false);
  const Sizes sizes =
      describe_decoder(config, recipe, {.ffn_width = default_ffn_width, .head_size = 256, .context = 32768}, true);
  describe_rope(config, recipe, sizes, {.turned_share = 0.25, .has_sections = true});
  const DeltaNet net = read_delta_net(config, recipe);
  const std::uint32_t period = read_period(config, sizes.layers, "linear_attention",
                                           read_size(config["full_attention_interval"], max_layers, 4));
  recipe.set_count("full_attention_interval", period);

  const auto describe_layer = [&](const Block& block, bool recurrent) {
    if (recurrent) {
      describe_delta_net(block, sizes.width, net);
    } else {
      describe_attention(block, sizes, {.head_norm = true, .gate_after_each_query = true});
    }
    block.norm("post_attention_norm", "post_attention_layernorm", sizes.width);
    describe_feed_forward(block, sizes);
  };
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer)
    describe_layer(layer_block(recipe, layer, true), (layer + 1) % period != 0);

  // The block that predicts a further token. config.json is no guide: transformers drops the block but keeps its count.
  const Block prediction{recipe, fmt::format("blk.{}.", sizes.layers), "mtp.", true};
  if (!prediction.is_stored("fc.weight")) return;
  recipe.set_count("block_count", sizes.layers + 1);
  recipe.set_count("nextn_predict_layers", 1);
  describe_layer({recipe, prediction.prefix, "mtp.layers.0.", true}, false);
  prediction.linear("nextn.eh_proj", "fc", std::uint64_t{2} * sizes.width, sizes.width);
  prediction.norm("nextn.enorm", "pre_fc_norm_embedding", sizes.width);
  prediction.norm("nextn.hnorm", "pre_fc_norm_hidden", sizes.width);
  prediction.norm("nextn.shared_head_norm", "norm", sizes.width);
}

}  // namespace

void qwen35(const Json& config, Recipe& recipe) {
  describe_model(config, recipe, 0, [](const Block& block, const Sizes& sizes) {
    describe_gated_ffn(block, sizes.width, sizes.ffn_width);
  });
}

void qwen35_moe(const Json& config, Recipe& recipe) {
  const Experts experts =
      read_experts(recipe, config["num_experts"], config["num_experts_per_tok"], config["moe_intermediate_size"]);
  const std::uint32_t shared_width = read_size(config["shared_expert_intermediate_size"], max_width);
  recipe.set_count("expert_shared_feed_forward_length", shared_width);
  describe_model(config, recipe, shared_width, [&](const Block& block, const Sizes& sizes) {
    block.linear("ffn_gate_inp", "mlp.gate", sizes.width, experts.count);
    describe_experts(block, "mlp.experts", sizes.width, experts);
    block.weight("ffn_gate_inp_shexp", "mlp.shared_expert_gate", {sizes.width}).source_shape = {sizes.width, 1};
    describe_gated_ffn(block, sizes.width, shared_width, false, "mlp.shared_expert", "_shexp");
  });
}

}  // namespace candor::conversion
