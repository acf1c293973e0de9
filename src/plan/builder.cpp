#include "plan/builder.h"

#include <algorithm>
#include <stdexcept>

#include "base/error.h"
#include "base/strings.h"
#include "plan/output_rows.h"
#include "quant/decode.h"

namespace candor {
namespace {

// Sixteen times the largest vocabulary in use, and small enough that rows * width stays far from overflowing.
constexpr std::uint64_t max_width = 1 << 22;

constexpr const char* fetch_again = "the file is damaged or was converted wrongly; download or convert it again";

std::string describe(const std::vector<std::uint64_t>& shape) {
  std::vector<std::string> sizes;
  sizes.reserve(shape.size());
  for (const std::uint64_t size : shape) sizes.push_back(std::to_string(size));
  return "[" + join(sizes, ", ") + "]";
}

std::vector<std::uint64_t> without_trailing_ones(std::vector<std::uint64_t> shape) {
  while (shape.size() > 1 && shape.back() == 1) shape.pop_back();
  return shape;
}

}  // namespace

std::uint32_t Value::width() const { return builder->plan_.values[id].width; }

Value& Value::operator+=(Value branch) {
  auto* last = std::get_if<op::MatMul>(&builder->plan_.ops.back());
  if (last == nullptr || last->out != branch.id || last->residual || branch.width() != width()) {
    throw std::logic_error("only the matmul just recorded can take a residual");
  }
  last->residual = id;
  return *this = branch;
}

bool Scope::has(std::string_view name) const {
  return builder_->find(fmt::format("{}{}.weight", prefix_, name)) != nullptr;
}

Projection Scope::projection(std::string_view name, std::uint64_t inputs, std::uint64_t outputs) const {
  Projection result{builder_->weight(fmt::format("{}{}.weight", prefix_, name), {inputs, outputs}, WeightUse::matrix)};
  const std::string bias = fmt::format("{}{}.bias", prefix_, name);
  if (builder_->find(bias) != nullptr) result.bias = builder_->weight(bias, {outputs}, WeightUse::vector);
  return result;
}

WeightId Scope::vector(std::string_view name, std::uint64_t size) const {
  return builder_->weight(fmt::format("{}{}.weight", prefix_, name), {size}, WeightUse::vector);
}

Value Scope::embed(std::string_view name, std::uint64_t vocabulary, std::uint64_t width) const {
  const WeightId table =
      builder_->weight(fmt::format("{}{}.weight", prefix_, name), {width, vocabulary}, WeightUse::table);
  return builder_->record(op::Embed{.table = table}, width);
}

Value Scope::norm(Value in, std::string_view name, float epsilon) const {
  return builder_->record(op::RmsNorm{.in = in, .scale = vector(name, in.width()), .epsilon = epsilon}, in.width());
}

Value Scope::linear(Value in, std::string_view name, std::uint64_t outputs) const {
  return builder_->matmul(in, {projection(name, in.width(), outputs)});
}

Builder::Builder(std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) tensors_[tensor.name].tensor = &tensor;
}

Scope Builder::begin_layer() {
  plan_.layer_starts.push_back(plan_.ops.size());
  return {*this, fmt::format("blk.{}.", plan_.layer_starts.size() - 1)};
}

const Tensor* Builder::find(std::string_view name) const {
  const auto entry = tensors_.find(name);
  return entry == tensors_.end() ? nullptr : entry->second.tensor;
}

Builder::Entry& Builder::use(const std::string& name, const std::vector<std::uint64_t>& shape) {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) throw Error(fmt::format("tensor {} is missing", quote(name)), fetch_again);
  Entry& entry = found->second;
  if (without_trailing_ones(entry.tensor->shape) != without_trailing_ones(shape)) {
    throw Error(fmt::format("tensor {} has shape {}, but the metadata calls for {}", quote(name),
                            describe(entry.tensor->shape), describe(shape)),
                fetch_again);
  }
  if (*std::max_element(shape.begin(), shape.end()) > max_width) {
    throw Error(fmt::format("tensor {} has shape {}; the limit is {} a side", quote(name), describe(shape), max_width));
  }
  entry.used = true;
  return entry;
}

WeightId Builder::weight(const std::string& name, const std::vector<std::uint64_t>& shape, WeightUse use_as) {
  Entry& entry = use(name, shape);
  if (!entry.weight) {
    entry.weight = use_as == WeightUse::vector ? constant(name, read(name, shape.front()))
                                               : plan_.weights.add({.tensor = *entry.tensor, .use = use_as});
  }
  if (use_as == WeightUse::matrix) plan_.weights[*entry.weight].use = use_as;
  return *entry.weight;
}

WeightId Builder::constant(std::string name, std::vector<float> values) {
  auto owned = std::make_shared<const std::vector<float>>(std::move(values));
  Tensor tensor{.name = std::move(name), .shape = {owned->size()}, .data = std::as_bytes(std::span(*owned))};
  return plan_.weights.add({.tensor = std::move(tensor), .use = WeightUse::vector, .owned = std::move(owned)});
}

std::vector<float> Builder::read(const std::string& name, std::uint64_t size) {
  const Tensor& tensor = *use(name, {size}).tensor;
  std::vector<float> values(size);
  decode(tensor.type, tensor.data, values);
  return values;
}

ValueId Builder::new_value(std::uint64_t width) {
  return plan_.values.add({.width = static_cast<std::uint32_t>(width)});
}

Value Builder::input(std::uint32_t width) { return {this, plan_.inputs.emplace_back(new_value(width))}; }

Value Builder::matmul(Value in, std::vector<Projection> segments) {
  std::uint64_t width = 0;
  for (const Projection& segment : segments) width += plan_.weights[segment.matrix].rows();
  return record(op::MatMul{.in = in, .segments = std::move(segments)}, width);
}

Plan Builder::finish(Value result) {
  const auto unused = [](const auto& named) { return !named.second.used; };
  if (const auto first = std::find_if(tensors_.begin(), tensors_.end(), unused); first != tensors_.end()) {
    throw Error(
        fmt::format("{} of the file's {} tensors have no place in its architecture, such as {}",
                    std::count_if(tensors_.begin(), tensors_.end(), unused), tensors_.size(), quote(first->first)),
        "this variant of the model is not supported; choose a plain text-generation GGUF of it");
  }
  plan_.outputs = {result};
  return narrow_to_output_rows(std::move(plan_));
}

}  // namespace candor
