#include "plan/scope.h"

#include <fmt/core.h>

#include <stdexcept>

#include "plan/builder.h"

namespace candor {

Columns Value::columns(std::uint64_t first, std::uint64_t count) const {
  if (first + count > width()) throw std::logic_error("columns lie outside their value");
  return {id, static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(count)};
}

std::uint32_t Value::width() const { return builder->plan_.values[id].width; }

Value& Value::operator+=(Value branch) {
  const auto attach = [&](auto& last) {
    if constexpr (requires { last.residual; }) {
      if constexpr (std::is_same_v<decltype(last), op::Norm&>) {
        if (last.factor != 1 || last.gates) return false;  // It would scale the residual too.
      }
      if (last.out != branch.id || last.residual || branch.width() != width()) return false;
      last.residual = id;
      return true;
    }
    return false;
  };
  if (!std::visit(attach, builder->plan_.ops.back())) throw std::logic_error("the last op cannot take this residual");
  return *this = branch;
}

Value& Value::operator*=(float factor) {
  const auto scale = [&]<class Kind>(Kind& last) {
    if constexpr (std::is_same_v<Kind, op::Norm> || std::is_same_v<Kind, op::Adapter>) {
      if (last.out != id) return false;
      last.factor *= factor;
      return true;
    }
    return false;
  };
  if (!std::visit(scale, builder->plan_.ops.back())) throw std::logic_error("the last op cannot take this factor");
  return *this;
}

std::string Scope::full_name(std::string_view name, std::string_view suffix) const {
  return fmt::format("{}{}.{}", prefix_, name, suffix);
}

bool Scope::has(std::string_view name) const { return builder_->find(full_name(name, "weight")) != nullptr; }

std::optional<WeightId> Scope::optional_vector(const std::string& name, const std::vector<std::uint64_t>& shape) const {
  if (builder_->find(name) == nullptr) return std::nullopt;
  return builder_->weight(name, shape, WeightUse::vector);
}

// NAME.input_scale is for hardware that rounds the activations to four bits as well.
float Scope::factor(std::string_view name) const {
  builder_->skip(full_name(name, "input_scale"));
  const std::string scale = full_name(name, "scale");
  return builder_->find(scale) == nullptr ? 1 : builder_->read(scale, {1}).front();
}

Projection Scope::projection(std::string_view name, std::uint64_t inputs, std::uint64_t outputs) const {
  return {builder_->weight(full_name(name, "weight"), {inputs, outputs}, WeightUse::matrix),
          optional_vector(full_name(name, "bias"), {outputs}), factor(name)};
}

std::array<Projection, 2> Scope::interleaved(std::string_view name, std::uint64_t inputs, std::uint64_t outputs,
                                             std::uint64_t run_rows) const {
  const auto [first, second] =
      builder_->unzip(full_name(name, "weight"), {inputs, 2 * outputs}, run_rows, WeightUse::matrix);
  return {Projection{.matrix = first, .factor = factor(name)}, Projection{.matrix = second, .factor = factor(name)}};
}

ExpertProjection Scope::experts(std::string_view name, std::uint64_t inputs, std::uint64_t outputs,
                                std::uint64_t count) const {
  builder_->skip(full_name(name, "input_scale"));
  return {builder_->weight(full_name(name, "weight"), {inputs, outputs, count}, WeightUse::experts),
          optional_vector(full_name(name, "bias"), {outputs, count}),
          optional_vector(full_name(name, "scale"), {count})};
}

std::array<ExpertProjection, 2> Scope::expert_halves(std::string_view name, std::uint64_t inputs, std::uint64_t outputs,
                                                     std::uint64_t count) const {
  const auto [first, last] =
      builder_->unzip(full_name(name, "weight"), {inputs, 2 * outputs, count}, outputs, WeightUse::experts);
  return {ExpertProjection{first}, ExpertProjection{last}};
}

WeightId Scope::vector(std::string_view name, std::uint64_t size) const {
  return builder_->weight(full_name(name, "weight"), {size}, WeightUse::vector);
}

Value Scope::embed(std::string_view name, std::uint64_t rows, std::uint64_t width, op::Embed how) const {
  how.table = builder_->weight(full_name(name, "weight"), {width, rows}, WeightUse::table);
  return builder_->record(how, width);
}

Value Scope::norm(Value in, std::string_view name, float epsilon, std::optional<std::uint64_t> part_width) const {
  const WeightId scale = vector(name, part_width.value_or(in.width()));
  return builder_->record(op::Norm{.in = in, .scale = scale, .epsilon = epsilon}, in.width());
}

Value Scope::centred_norm(Value in, std::string_view name, float epsilon) const {
  const op::Norm norm{.in = in,
                      .scale = vector(name, in.width()),
                      .epsilon = epsilon,
                      .centred = true,
                      .bias = builder_->weight(full_name(name, "bias"), {in.width()}, WeightUse::vector)};
  return builder_->record(norm, in.width());
}

Value Scope::linear(Value in, std::string_view name, std::uint64_t outputs) const {
  return builder_->matmul(in, {projection(name, in.width(), outputs)});
}

}  // namespace candor
