#include "support/random_model.h"

#include <cmath>
#include <limits>

#include "support/random_blocks.h"

namespace candor::test {
std::vector<float> RandomTensors::gaussian(std::size_t count, float mean, float deviation) {
  std::normal_distribution<float> normal(mean, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random_);
  return values;
}

void RandomTensors::add_matrix(const std::string& name, WeightType type, std::uint64_t rows, std::uint64_t columns) {
  std::vector<std::byte>& bytes = storage_.emplace_back(encoded_bytes(type, rows * columns));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_());
  give_sane_scales(type, bytes, 1 / std::sqrt(static_cast<float>(columns)), random_);
  tensors_.push_back({.name = name + ".weight", .type = type, .shape = {columns, rows}, .data = bytes});
}

void RandomTensors::add_vector(const std::string& full_name, std::uint64_t size, float mean) {
  const std::vector<float> values = gaussian(size, mean, 0.2F);
  const auto bytes = std::as_bytes(std::span(values));
  tensors_.push_back({.name = full_name, .shape = {size}, .data = storage_.emplace_back(bytes.begin(), bytes.end())});
}

TinyModel::TinyModel(const TinyShape& shape) {
  const std::string prefix = shape.architecture + ".";
  metadata.set_string("general.architecture", shape.architecture);
  metadata.set_count(prefix + "block_count", shape.layers);
  metadata.set_count(prefix + "embedding_length", shape.width);
  metadata.set_count(prefix + "feed_forward_length", shape.ffn_width);
  metadata.set_count(prefix + "context_length", shape.context);
  metadata.set_count(prefix + "attention.head_count", shape.heads);
  metadata.set_count(prefix + "attention.head_count_kv", shape.kv_heads);
  metadata.set_count(prefix + "attention.key_length", shape.head_width);
  metadata.set_count(prefix + "attention.value_length", shape.head_width);
  metadata.set_number(prefix + "attention.layer_norm_rms_epsilon", 1e-5F);

  std::size_t matrices = 0;
  const auto matrix = [&](const std::string& name, std::uint32_t rows, std::uint32_t columns, bool bias = false) {
    weights.add_matrix(name, shape.types[matrices++ % shape.types.size()], rows, columns);
    if (bias) weights.add_vector(name + ".bias", rows, 0);
  };
  matrix("token_embd", shape.vocabulary, shape.width);
  for (std::uint32_t layer = 0; layer < shape.layers; ++layer) {
    const std::string block = "blk." + std::to_string(layer) + ".";
    const bool biases = shape.architecture == "qwen2";
    weights.add_vector(block + "attn_norm.weight", shape.width, 1);
    matrix(block + "attn_q", shape.heads * shape.head_width, shape.width, biases);
    matrix(block + "attn_k", shape.kv_heads * shape.head_width, shape.width, biases);
    matrix(block + "attn_v", shape.kv_heads * shape.head_width, shape.width, biases);
    if (shape.architecture == "qwen3") {
      weights.add_vector(block + "attn_q_norm.weight", shape.head_width, 1);
      weights.add_vector(block + "attn_k_norm.weight", shape.head_width, 1);
    }
    matrix(block + "attn_output", shape.width, shape.heads * shape.head_width);
    weights.add_vector(block + "ffn_norm.weight", shape.width, 1);
    matrix(block + "ffn_gate", shape.ffn_width, shape.width);
    matrix(block + "ffn_up", shape.ffn_width, shape.width);
    matrix(block + "ffn_down", shape.width, shape.ffn_width);
  }
  weights.add_vector("output_norm.weight", shape.width, 1);
  if (!shape.tied_embeddings) matrix("output", shape.vocabulary, shape.width);
}

double relative_error(const std::vector<float>& actual, const std::vector<float>& expected) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (actual.size() != expected.size()) return infinite;
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    error += std::pow(double{actual[i]} - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  if (!std::isfinite(error)) return infinite;
  return error == 0 ? 0 : std::sqrt(error / size);
}

}  // namespace candor::test
