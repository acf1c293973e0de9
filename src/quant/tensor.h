#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "quant/weight_type.h"

namespace candor {

// A named array of encoded weights. It does not own its bytes.
struct Tensor {
  std::string name;
  WeightType type = WeightType::f32;
  std::vector<std::uint64_t> shape;  // Innermost first, as in GGUF: a matrix is {columns, rows}.
  std::span<const std::byte> data;
  // For part of another tensor: after every `run_rows` rows, `gap_rows` rows of `data` belong to something else.
  std::uint64_t run_rows = 1;
  std::uint64_t gap_rows = 0;

  std::uint64_t columns() const { return shape.front(); }
  std::uint64_t rows() const {
    std::uint64_t count = 1;
    for (std::size_t axis = 1; axis < shape.size(); ++axis) count *= shape[axis];
    return count;
  }
  std::uint64_t row_bytes() const { return encoded_bytes(type, columns()); }
  std::span<const std::byte> row(std::uint64_t index) const {
    return data.subspan(row_in_data(index) * row_bytes(), row_bytes());
  }
  std::uint64_t row_in_data(std::uint64_t index) const { return index + index / run_rows * gap_rows; }

  // One of a stack of matrices, {columns, rows, matrices}. Its rows are a whole number of runs.
  Tensor matrix(std::uint64_t index) const {
    Tensor one = *this;
    one.shape.resize(2, 1);
    one.data = data.subspan(row_in_data(index * one.rows()) * row_bytes());
    one.data = one.data.first((row_in_data(one.rows() - 1) + 1) * row_bytes());
    return one;
  }
};

}  // namespace candor
