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

void RandomTensors::add_stack(const std::string& name, WeightType type, std::uint64_t count, std::uint64_t rows,
                              std::uint64_t columns) {
  add_matrix(name, type, count * rows, columns);
  tensors_.back().shape = {columns, rows, count};
}

void RandomTensors::add_vectors(const std::string& full_name, std::uint64_t count, std::uint64_t size, float mean) {
  add_vector(full_name, count * size, mean);
  tensors_.back().shape = {size, count};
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
