#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.h"

namespace candor {

class Builder;

// A value of the plan being recorded.
struct Value {
  Builder* builder = nullptr;
  ValueId id{};

  operator ValueId() const { return id; }
  std::uint32_t width() const;
  // Adds the result of the matmul just recorded, by making this its residual.
  Value& operator+=(Value branch);
};

// Declares weights by name, under a prefix such as "blk.3.", and checks their shapes where they are used.
class Scope {
 public:
  Scope(Builder& builder, std::string prefix) : builder_(&builder), prefix_(std::move(prefix)) {}

  Builder& builder() const { return *builder_; }
  // Whether the file has NAME.weight.
  bool has(std::string_view name) const;
  // NAME.weight, [outputs, inputs], with NAME.bias if the file has one.
  Projection projection(std::string_view name, std::uint64_t inputs, std::uint64_t outputs) const;
  // NAME.weight, [size].
  WeightId vector(std::string_view name, std::uint64_t size) const;

  Value embed(std::string_view name, std::uint64_t vocabulary, std::uint64_t width) const;
  Value norm(Value in, std::string_view name, float epsilon) const;
  Value linear(Value in, std::string_view name, std::uint64_t outputs) const;

 private:
  Builder* builder_;
  std::string prefix_;
};

// Records a plan. Model code runs against it once.
class Builder {
 public:
  // The tensors outlive the plan.
  explicit Builder(std::span<const Tensor> tensors);

  Scope root() { return {*this, ""}; }
  Scope begin_layer();

  const Tensor* find(std::string_view name) const;
  // Throws unless the tensor exists and has `shape`, innermost first.
  WeightId weight(const std::string& name, const std::vector<std::uint64_t>& shape, WeightUse use_as);
  // A vector that model code computed.
  WeightId constant(std::string name, std::vector<float> values);
  // The content of a vector that only model code needs.
  std::vector<float> read(const std::string& name, std::uint64_t size);
  CacheId cache(KvCache cache) { return plan_.caches.add(cache); }

  Value input(std::uint32_t width);
  Value matmul(Value in, std::vector<Projection> segments);
  // Records `op` and gives its output, which has one row for each token.
  template <class Kind>
  Value record(Kind op, std::uint64_t width) {
    op.out = new_value(width);
    plan_.ops.emplace_back(op);
    return {this, op.out};
  }

  // Finishes a plan whose result has a row for each output row. A tensor that nothing used is an error, because a
  // model that runs without it is not the model in the file.
  Plan finish(Value result);

 private:
  friend struct Value;

  struct Entry {
    const Tensor* tensor = nullptr;
    bool used = false;
    std::optional<WeightId> weight;
  };

  Entry& use(const std::string& name, const std::vector<std::uint64_t>& shape);
  ValueId new_value(std::uint64_t width);

  std::map<std::string_view, Entry> tensors_;
  Plan plan_;
};

}  // namespace candor
