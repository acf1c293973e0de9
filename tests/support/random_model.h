#pragma once

#include <cstdint>
#include <deque>
#include <random>
#include <string>
#include <vector>

#include "formats/metadata.h"
#include "quant/tensor.h"

namespace candor::test {

// Seeded random tensors, and the bytes behind them.
class RandomTensors {
 public:
  explicit RandomTensors(std::uint32_t seed = 1) : random_(seed) {}

  // NAME.weight, whose weights have a mean near 0 and a size near 1 / sqrt(columns). Quantized blocks are random bits
  // under sane scales, which reach every corner of a decoder.
  void add_matrix(const std::string& name, WeightType type, std::uint64_t rows, std::uint64_t columns);
  // The same, `count` times over.
  void add_stack(const std::string& name, WeightType type, std::uint64_t count, std::uint64_t rows,
                 std::uint64_t columns);
  // An F32 vector scattered around `mean`.
  void add_vector(const std::string& full_name, std::uint64_t size, float mean);
  void add_vectors(const std::string& full_name, std::uint64_t count, std::uint64_t size, float mean);

  std::vector<float> gaussian(std::size_t count, float mean = 0, float deviation = 1);
  std::vector<Tensor>& tensors() { return tensors_; }

 private:
  std::mt19937 random_;
  std::deque<std::vector<std::byte>> storage_;
  std::vector<Tensor> tensors_;
};

struct TinyShape {
  std::string architecture = "llama";
  std::uint32_t vocabulary = 301;
  std::uint32_t layers = 2;
  std::uint32_t width = 256;
  std::uint32_t ffn_width = 512;
  std::uint32_t heads = 4;
  std::uint32_t kv_heads = 2;
  std::uint32_t head_width = 64;
  std::uint32_t layer_input_width = 8;  // Of Gemma 4's embeddings for each layer.
  std::uint32_t context = 512;
  std::vector<WeightType> types = {WeightType::f32};  // Matrices take these in turn.
  bool tied_embeddings = false;
};

std::vector<std::string> tiny_architectures();

// A model with random weights and no tokenizer. It has all that its architecture can have: the first of every two
// layers is windowed or recurrent, and the last layer of a Gemma 4 with more than two shares a cache.
struct TinyModel {
  explicit TinyModel(const TinyShape& shape);

  Metadata metadata;
  RandomTensors weights;
};

// sqrt(sum (actual - expected)^2 / sum expected^2); infinite if the sizes differ or anything is not finite.
double relative_error(const std::vector<float>& actual, const std::vector<float>& expected);

}  // namespace candor::test
