#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "device/host_stage.h"

namespace candor::reference {

double dot(std::span<const float> a, std::span<const float> b);
double activate(Activation activation, double x, double y = 1);
// Divides by sqrt(mean(x^2) + epsilon), and multiplies by `scale` unless that is null.
void rms_norm(std::span<float> x, const float* scale, float epsilon);

// Of an op's products: the first, or one that takes what an earlier one gave.
enum class Product { first, later };

// The part of an op's output that is wanted. The costly ops leave the rest undefined.
struct Focus {
  std::vector<std::size_t> rows;  // Ascending; none stands for all.
  std::size_t column_stride = 1;
  std::vector<std::size_t> more_columns;
  // If set, it changes each row of activations on its way to a quantized matrix, as another device's rounding does.
  std::function<void(std::span<float>, Product)> round_activations;

  bool has_row(std::size_t row) const { return rows.empty() || std::ranges::binary_search(rows, row); }
  bool has_column(std::size_t column) const {
    return column % column_stride == 0 || std::ranges::count(more_columns, column) > 0;
  }
};

class ReferenceStage final : public HostStage {
 public:
  using HostStage::HostStage;
  std::vector<Variant> variants() const override { return {}; }

  // For following another device op by op, from that device's values and cache.
  std::span<float> values(ValueId value, const Step& step) const {
    return {floats(value), rows(value, step) * width(value)};
  }
  // As Inspector::read_page() gives it.
  std::span<float> page(CacheId id, std::size_t kv_head, std::size_t index) const;
  // A DeltaScan must have the same columns in every step.
  void recompute(const Op& op, const Step& step, Focus focus) {
    focus_ = std::move(focus);
    run(op, step);
  }

 private:
  enum class Half { keys, values };

  void run(const Op& op, const Step& step) override {
    std::visit([&](const auto& kind) { compute(kind, step); }, op);
  }

  std::span<float> row(ValueId value, std::size_t index) const { return {row_of(value, index), width(value)}; }
  std::vector<float> row(WeightId weight, std::size_t index) const;
  double residual(const std::optional<ValueId>& value, std::size_t row, std::size_t column) const {
    return value ? row_of(*value, row)[column] : 0;
  }

  // In rows.cpp.
  void compute(const op::Embed& op, const Step& step) const;
  void compute(const op::Norm& op, const Step& step) const;
  void compute(const op::Activate& op, const Step& step) const;
  void compute(const op::SelectRows& op, const Step& step) const;
  void compute(const op::TopK& op, const Step& step) const;

  // In projections.cpp.
  void compute(const op::MatMul& op, const Step& step) const;
  void compute(const op::GatedMatMul& op, const Step& step) const;
  void compute(const op::Experts& op, const Step& step) const;
  void compute(const op::Adapter& op, const Step& step) const;
  using Activations = std::vector<std::vector<float>>;  // Rows outside the focus are empty.
  std::vector<float> activations(WeightId matrix, std::span<const float> in, Product product) const;
  Activations activations(WeightId matrix, ValueId in, const Step& step) const;
  std::vector<double> project(const Projection& projection, std::size_t column, const Activations& in) const;
  std::vector<float> project(const Projection& projection, std::span<const float> in, Product product) const;
  std::vector<float> project(const ExpertProjection& projection, std::size_t expert, std::span<const float> in,
                             Product product) const;

  // In attention.cpp.
  void compute(const op::RopeStore& op, const Step& step) const;
  void compute(const op::Attention& op, const Step& step) const;
  std::span<float> entry(CacheId id, std::size_t kv_head, const SequenceRun& run, std::size_t position,
                         Half half) const;
  void turn(std::span<float> head, const Rope& rope, std::size_t position) const;
  void store_row(const op::RopeStore& op, const SequenceRun& run, std::size_t index) const;
  void attend(const op::Attention& op, const SequenceRun& run, std::size_t index, std::size_t head) const;

  // In recurrence.cpp.
  void compute(const op::CausalConvolution& op, const Step& step) const;
  void compute(const op::DeltaScan& op, const Step& step) const;
  std::span<float> resume(StateId id, const SequenceRun& run) const;
  void advance(const op::DeltaScan& op, std::size_t row, std::size_t head, std::span<float> state) const;

  Focus focus_;
};

}  // namespace candor::reference
