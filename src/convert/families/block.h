#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "convert/recipe.h"

namespace candor::conversion {

// Adds rules for tensors whose names share a prefix on either side. Each method takes the name in the GGUF file, then
// that in the checkpoint. A rule that it returns may be changed until the next is added.
struct Block {
  Recipe& recipe;
  std::string prefix;
  std::string source_prefix;
  bool norms_start_at_zero = false;  // The model adds 1 to their scales, which a GGUF file has done already.

  TensorRule& tensor(std::string_view name, std::string_view source, const Shape& shape) const;
  // These add ".weight" and ".bias" to both names.
  TensorRule& weight(std::string_view name, std::string_view source, const Shape& shape) const;
  void norm(std::string_view name, std::string_view source, std::uint64_t size) const;
  void linear(std::string_view name, std::string_view source, std::uint64_t inputs, std::uint64_t outputs,
              bool biased = false, const Order& output_order = {}) const;

  bool is_stored(std::string_view source) const { return recipe.is_stored(source_prefix + std::string(source)); }
  void omit(std::string_view source) const {
    recipe.omissions.push_back({plain_name(source_prefix + std::string(source))});
  }
};

}  // namespace candor::conversion
