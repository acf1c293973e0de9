#include <algorithm>

#include "support/random_model.h"

namespace candor::test {
namespace {

constexpr std::uint32_t experts = 5;

class Filler {
 public:
  Filler(const TinyShape& shape, TinyModel& model)
      : shape_(shape), metadata_(model.metadata), weights_(model.weights) {}

  void fill() {
    describe();
    matrix("token_embd", shape_.vocabulary, shape_.width);
    if (is({"bert"})) matrix("position_embd", shape_.context, shape_.width);
    if (is_encoder()) norm("token_embd_norm", shape_.width);
    if (is({"gemma4"})) {
      matrix("per_layer_token_embd", shape_.vocabulary, shape_.layers * shape_.layer_input_width);
      matrix("per_layer_model_proj", shape_.layers * shape_.layer_input_width, shape_.width);
      norm("per_layer_proj_norm", shape_.layer_input_width);
    }
    for (std::uint32_t layer = 0; layer < shape_.layers; ++layer) add_layer(layer);
    prefix_.clear();
    if (is_encoder()) return;
    norm("output_norm", shape_.width);
    if (!shape_.tied_embeddings) matrix("output", shape_.vocabulary, shape_.width);
  }

 private:
  bool is(std::initializer_list<std::string_view> names) const {
    return std::ranges::count(names, shape_.architecture) > 0;
  }
  bool is_encoder() const { return is({"bert", "nomic-bert"}); }
  bool is_hybrid() const { return is({"qwen35", "qwen35moe"}); }
  bool norms_branches() const { return is({"gemma3", "gemma4", "muse-glimmer"}); }
  bool has_experts() const { return is({"qwen3moe", "qwen35moe", "gpt-oss"}); }

  std::string key(const char* name) const { return shape_.architecture + "." + name; }
  void count(const char* name, std::uint32_t value) { metadata_.set_count(key(name), value); }

  void matrix(const std::string& name, std::uint32_t rows, std::uint32_t columns, bool bias = false) {
    weights_.add_matrix(prefix_ + name, next_type(), rows, columns);
    if (bias) weights_.add_vector(prefix_ + name + ".bias", rows, 0);
  }

  void stack(const std::string& name, std::uint32_t rows, std::uint32_t columns) {
    weights_.add_stack(prefix_ + name, next_type(), experts, rows, columns);
    if (is({"gpt-oss"})) weights_.add_vectors(prefix_ + name + ".bias", experts, rows, 0);
  }

  void norm(const std::string& name, std::uint32_t width) {
    weights_.add_vector(prefix_ + name + ".weight", width, 1);
    if (is_encoder()) weights_.add_vector(prefix_ + name + ".bias", width, 0);
  }

  WeightType next_type() { return shape_.types[matrices_++ % shape_.types.size()]; }

  void describe() {
    metadata_.set_string("general.architecture", shape_.architecture);
    count("block_count", shape_.layers);
    count("embedding_length", shape_.width);
    count("feed_forward_length", shape_.ffn_width);
    count("context_length", shape_.context);
    count("attention.head_count", shape_.heads);
    count("attention.head_count_kv", shape_.kv_heads);
    count("attention.key_length", shape_.head_width);
    count("attention.value_length", shape_.head_width);
    metadata_.set_number(key(is_encoder() ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon"),
                         1e-5F);
    if (is_encoder()) count("pooling_type", is({"bert"}) ? 2 : 1);
    if (has_experts()) {
      count("expert_count", experts);
      count("expert_used_count", 2);
    }
    if (norms_branches() || is({"gpt-oss"})) {
      count("attention.sliding_window", 20);
      count("attention.sliding_window_pattern", 2);
    }
    if (is({"muse-glimmer"})) metadata_.set_number(key("logit_scale"), 0.5F);
    if (is({"gemma4"})) {
      count("embedding_length_per_layer_input", shape_.layer_input_width);
      count("attention.shared_kv_layers", shape_.layers > 2 ? 1 : 0);
      metadata_.set_number(key("final_logit_softcapping"), 3);
    }
    if (is_hybrid()) {
      count("full_attention_interval", 2);
      count("ssm.time_step_rank", shape_.heads);
      count("ssm.group_count", shape_.kv_heads);
      count("ssm.state_size", shape_.head_width);
      count("ssm.inner_size", shape_.heads * shape_.head_width);
      count("ssm.conv_kernel", 4);
    }
  }

  void add_layer(std::uint32_t layer) {
    prefix_ = "blk." + std::to_string(layer) + ".";
    norm(is_encoder() ? "attn_output_norm" : "attn_norm", shape_.width);
    if (is_hybrid() && layer % 2 == 0) {
      add_delta_net();
    } else {
      add_attention();
    }
    const bool renamed = is_hybrid() || is({"gpt-oss"});
    norm(is_encoder() ? "layer_output_norm" : renamed ? "post_attention_norm" : "ffn_norm", shape_.width);
    add_feed_forward();
    if (norms_branches()) {
      norm("post_attention_norm", shape_.width);
      norm("post_ffw_norm", shape_.width);
    }
    if (is({"gemma4"})) {
      matrix("inp_gate", shape_.layer_input_width, shape_.width);
      matrix("proj", shape_.width, shape_.layer_input_width);
      norm("post_norm", shape_.width);
      norm("layer_output_scale", 1);
    }
  }

  void add_attention() {
    const std::uint32_t queries = shape_.heads * shape_.head_width;
    const bool biases = is({"qwen2", "gpt-oss", "bert"});
    matrix("attn_q", (is_hybrid() ? 2 : 1) * queries, shape_.width, biases);
    matrix("attn_k", shape_.kv_heads * shape_.head_width, shape_.width, biases);
    matrix("attn_v", shape_.kv_heads * shape_.head_width, shape_.width, biases);
    if (is({"qwen3", "qwen3moe"}) || is_hybrid() || norms_branches()) {
      // Gemma 4 does not scale its scores, so its norms do.
      weights_.add_vector(prefix_ + "attn_q_norm.weight", shape_.head_width, is({"gemma4"}) ? 0.3F : 1);
      norm("attn_k_norm", shape_.head_width);
    }
    if (is({"gpt-oss"})) norm("attn_sinks", shape_.heads);
    if (is({"muse-glimmer"})) matrix("attn_gate", queries, shape_.width);
    matrix("attn_output", shape_.width, queries);
  }

  void add_delta_net() {
    const std::uint32_t values = shape_.heads * shape_.head_width;
    const std::uint32_t all = 2 * shape_.kv_heads * shape_.head_width + values;
    matrix("attn_qkv", all, shape_.width);
    matrix("attn_gate", values, shape_.width);
    matrix("ssm_alpha", shape_.heads, shape_.width);
    matrix("ssm_beta", shape_.heads, shape_.width);
    weights_.add_matrix(prefix_ + "ssm_conv1d", WeightType::f32, all, 4);
    weights_.add_vector(prefix_ + "ssm_dt.bias", shape_.heads, -3);
    weights_.add_vector(prefix_ + "ssm_a", shape_.heads, -1);
    norm("ssm_norm", shape_.head_width);
    matrix("ssm_out", shape_.width, values);
  }

  void add_feed_forward() {
    if (has_experts()) {
      matrix("ffn_gate_inp", experts, shape_.width, is({"gpt-oss"}));
      stack("ffn_gate_exps", shape_.ffn_width, shape_.width);
      stack("ffn_up_exps", shape_.ffn_width, shape_.width);
      stack("ffn_down_exps", shape_.width, shape_.ffn_width);
      if (!is_hybrid()) return;
      matrix("ffn_gate_inp_shexp", 1, shape_.width);
    }
    const std::string suffix = has_experts() ? "_shexp" : "";
    if (!is({"bert"})) matrix("ffn_gate" + suffix, shape_.ffn_width, shape_.width);
    matrix("ffn_up" + suffix, shape_.ffn_width, shape_.width);
    matrix("ffn_down" + suffix, shape_.width, shape_.ffn_width);
  }

  const TinyShape& shape_;
  Metadata& metadata_;
  RandomTensors& weights_;
  std::string prefix_;
  std::size_t matrices_ = 0;
};

}  // namespace

std::vector<std::string> tiny_architectures() {
  return {"llama",   "qwen2",  "qwen3",  "qwen3moe",     "qwen35", "qwen35moe",
          "gpt-oss", "gemma3", "gemma4", "muse-glimmer", "bert",   "nomic-bert"};
}

TinyModel::TinyModel(const TinyShape& shape) { Filler(shape, *this).fill(); }

}  // namespace candor::test
