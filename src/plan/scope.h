#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "plan/ops.h"

namespace candor {

class Builder;

// A value of the plan being recorded.
struct Value {
  Builder* builder = nullptr;
  ValueId id{};

  operator ValueId() const { return id; }
  operator Columns() const { return {id, 0, width()}; }
  Columns columns(std::uint64_t first, std::uint64_t count) const;
  std::uint32_t width() const;
  // Adds the result of the op just recorded, by making this its residual.
  Value& operator+=(Value branch);
  // Scales the result of the norm or adapter just recorded.
  Value& operator*=(float factor);
};

// Declares weights by name, under a prefix such as "blk.3.", and checks their shapes where they are used.
//
// A matrix NAME.weight brings along NAME.bias and NAME.scale, the factor of an NVFP4 matrix, if the file has them.
class Scope {
 public:
  Scope(Builder& builder, std::string prefix) : builder_(&builder), prefix_(std::move(prefix)) {}

  Builder& builder() const { return *builder_; }
  std::string full_name(std::string_view name) const { return prefix_ + std::string(name); }
  // Whether the file has NAME.weight.
  bool has(std::string_view name) const;

  // NAME.weight, [outputs, inputs].
  Projection projection(std::string_view name, std::uint64_t inputs, std::uint64_t outputs) const;
  // Two projections of `outputs` each, which take turns in NAME.weight every `run_rows` rows.
  std::array<Projection, 2> interleaved(std::string_view name, std::uint64_t inputs, std::uint64_t outputs,
                                        std::uint64_t run_rows) const;
  // NAME.weight, [count, outputs, inputs].
  ExpertProjection experts(std::string_view name, std::uint64_t inputs, std::uint64_t outputs,
                           std::uint64_t count) const;
  // The first and the last half of each expert's rows in NAME.weight, [count, 2 * outputs, inputs].
  std::array<ExpertProjection, 2> expert_halves(std::string_view name, std::uint64_t inputs, std::uint64_t outputs,
                                                std::uint64_t count) const;
  // NAME.weight, [size].
  WeightId vector(std::string_view name, std::uint64_t size) const;

  // `how` says all but the table, NAME.weight, [rows, width].
  Value embed(std::string_view name, std::uint64_t rows, std::uint64_t width, op::Embed how = {}) const;
  // An RMS norm, over parts of `part_width` if that is given.
  Value norm(Value in, std::string_view name, float epsilon, std::optional<std::uint64_t> part_width = {}) const;
  // A layer norm: centred, and with NAME.bias.
  Value centred_norm(Value in, std::string_view name, float epsilon) const;
  Value linear(Value in, std::string_view name, std::uint64_t outputs) const;

 private:
  std::string full_name(std::string_view name, std::string_view suffix) const;
  std::optional<WeightId> optional_vector(const std::string& name, const std::vector<std::uint64_t>& shape) const;
  float factor(std::string_view name) const;

  Builder* builder_;
  std::string prefix_;
};

}  // namespace candor
