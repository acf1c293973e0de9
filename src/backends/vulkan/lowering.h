#pragma once

#include <set>
#include <vector>

#include "backends/vulkan/dispatch.h"
#include "backends/vulkan/gpu.h"
#include "backends/vulkan/step_table.h"

namespace candor::vulkan {

// Turns a stage's ops into dispatches.
class Lowering {
 public:
  Lowering(const Plan& plan, const StageLayout& layout, const ShaderLimits& limits);

  std::vector<Dispatch> dispatches(const StepShape& shape);
  // Everything that any step within the stage's capacity can ask for.
  std::set<Specialization> specializations();

 private:
  struct Part;

  void lower(const op::Embed& op);
  void lower(const op::RmsNorm& op);
  void lower(const op::SelectRows& op);

  // In lower_projections.cpp.
  void lower(const op::MatMul& op);
  void lower(const op::GatedMatMul& op);
  void project(Bindings bindings, std::span<const Part> parts, bool gated, ValueId out);

  // In lower_attention.cpp.
  void lower(const op::RopeStore& op);
  void lower(const op::Attention& op);

  std::uint32_t rows(ValueId value) const {
    return plan_.values[value].rows == Rows::all ? shape_.rows : shape_.output_rows;
  }
  std::uint32_t width(ValueId value) const { return plan_.values[value].width; }
  const Region& region(ValueId value) const { return layout_.values[value]; }
  const Region& region(WeightId vector) const { return layout_.weights[vector].front().region; }
  // Of reading and writing each of a value's numbers once.
  double pass_cost(ValueId value) const { return 8 * Dispatch::byte_cost * rows(value) * width(value); }

  const Plan& plan_;
  const StageLayout& layout_;
  ShaderLimits limits_;
  StepShape shape_;
  std::vector<Dispatch> dispatches_;
};

// The row counts above which a projection changes kernel or tile.
inline constexpr std::array<std::uint32_t, 4> projection_row_thresholds = {1, 2, 8, 32};

std::uint64_t cache_page_bytes(const KvCache& cache);
std::uint64_t attention_scratch_bytes(const Plan& plan, const op::Attention& op, const Capacity& capacity);

}  // namespace candor::vulkan
