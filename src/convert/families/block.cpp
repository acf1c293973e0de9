#include "convert/families/block.h"

namespace candor::conversion {

TensorRule& Block::tensor(std::string_view name, std::string_view source, const Shape& shape) const {
  return recipe.tensors.emplace_back(
      TensorRule{prefix + std::string(name), source_prefix + std::string(source), shape, shape});
}

TensorRule& Block::weight(std::string_view name, std::string_view source, const Shape& shape) const {
  return tensor(fmt::format("{}.weight", name), fmt::format("{}.weight", source), shape);
}

void Block::norm(std::string_view name, std::string_view source, std::uint64_t size) const {
  TensorRule& rule = weight(name, source, {size});
  if (norms_start_at_zero) rule.adjust = [](float scale) { return scale + 1; };
}

void Block::linear(std::string_view name, std::string_view source, std::uint64_t inputs, std::uint64_t outputs,
                   bool biased, const Order& output_order) const {
  weight(name, source, {inputs, outputs}).rows = output_order;
  if (biased) tensor(fmt::format("{}.bias", name), fmt::format("{}.bias", source), {outputs}).columns = output_order;
}

}  // namespace candor::conversion
