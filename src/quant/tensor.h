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

  std::uint64_t columns() const { return shape.front(); }
  std::uint64_t rows() const {
    std::uint64_t count = 1;
    for (std::size_t axis = 1; axis < shape.size(); ++axis) count *= shape[axis];
    return count;
  }
  std::uint64_t row_bytes() const { return encoded_bytes(type, columns()); }
  std::span<const std::byte> row(std::uint64_t index) const { return data.subspan(index * row_bytes(), row_bytes()); }
};

}  // namespace candor
