#include "convert/families/families.h"
#include "convert/families/rope.h"

namespace candor::conversion {
namespace {

// Gate and up share a matrix, row by row in turn.
void describe_stack(const Block& block, std::string_view name, const std::string& source, const Shape& shape,
                    std::optional<std::uint64_t> turn = {}) {
  const std::uint64_t stored_outputs = turn ? 2 * shape[1] : shape[1];
  Order outputs;
  if (turn) outputs = [first = *turn](std::uint64_t output) { return 2 * output + first; };

  TensorRule& matrices = block.tensor(fmt::format("{}.weight", name), source, shape);
  matrices.source_shape[1] = stored_outputs;
  matrices.storage = block.is_stored(source + "_blocks") ? Storage::mxfp4 : Storage::transposed;
  matrices.rows = outputs;
  TensorRule& biases = block.tensor(fmt::format("{}.bias", name), source + "_bias", {shape[1], shape[2]});
  biases.source_shape[0] = stored_outputs;
  biases.columns = outputs;
}

}  // namespace

void gpt_oss(const Json& config, Recipe& recipe) {
  require_flag(config["attention_bias"], true);
  require_number(config["swiglu_alpha"], 1.702);
  require_number(config["swiglu_limit"], 7);
  // transformers would make up a scaling.
  if (const Json rope = either(config, "rope_parameters", "rope_scaling"); !rope) throw rope.error("is missing");
  const Sizes sizes = describe_decoder(config, recipe, {.head_size = 64, .context = 131072, .epsilon = 1e-5});
  describe_rope(config, recipe, sizes, {.base = 150000, .exact_yarn_ramp = true});
  recipe.set_count("attention.sliding_window", read_size(config["sliding_window"], max_context, 128));
  recipe.set_count("attention.sliding_window_pattern", read_period(config, sizes.layers, "sliding_attention", 2));
  const Experts experts = read_experts(recipe, either(config, "num_local_experts", "num_experts"),
                                       config["num_experts_per_tok"], config["intermediate_size"]);

  const Shape inward = {sizes.width, experts.hidden_width, experts.count};
  for (std::uint32_t layer = 0; layer < sizes.layers; ++layer) {
    const Block block = layer_block(recipe, layer);
    describe_attention(block, sizes, {.qkv_bias = true, .output_bias = true});
    block.tensor("attn_sinks.weight", "self_attn.sinks", {sizes.heads});
    block.norm("post_attention_norm", "post_attention_layernorm", sizes.width);
    block.linear("ffn_gate_inp", "mlp.router", sizes.width, experts.count, true);
    describe_stack(block, "ffn_gate_exps", "mlp.experts.gate_up_proj", inward, 0);
    describe_stack(block, "ffn_up_exps", "mlp.experts.gate_up_proj", inward, 1);
    describe_stack(block, "ffn_down_exps", "mlp.experts.down_proj", {experts.hidden_width, sizes.width, experts.count});
  }
}

}  // namespace candor::conversion
