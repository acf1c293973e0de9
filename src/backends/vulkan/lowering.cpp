#include "backends/vulkan/lowering.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace candor::vulkan {

Lowering::Lowering(const Plan& plan, const StageLayout& layout, const ShaderLimits& limits)
    : plan_(plan), layout_(layout), limits_(limits) {}

std::vector<Dispatch> Lowering::dispatches(const StepShape& shape) {
  shape_ = shape;
  for (std::size_t index = layout_.first_op; index < layout_.end_op; ++index) {
    std::visit(
        [&](const auto& op) {
          if (rows(op.out) > 0) lower(op);
        },
        plan_.ops[index]);
  }
  return std::exchange(dispatches_, {});
}

std::set<Specialization> Lowering::specializations() {
  const Capacity& capacity = layout_.capacity;
  std::set<std::uint32_t> row_counts = {1, capacity.rows};
  for (const std::uint32_t threshold : projection_row_thresholds)
    row_counts.insert(std::min(threshold + 1, capacity.rows));
  std::set<Specialization> all;
  for (const std::uint32_t count : row_counts) {
    for (const Dispatch& dispatch : dispatches({count, std::min(count, capacity.output_rows), 1, capacity.pages})) {
      all.insert(dispatch.specialization);
    }
  }
  return all;
}

void Lowering::lower(const op::Embed& op) {
  const auto type = static_cast<std::uint32_t>(plan_.weights[op.table].tensor.type);
  for (const Slice& slice : layout_.weights[op.table]) {
    dispatches_.push_back({.specialization = {Kernel::embed, {type}},
                           .bindings = {.out = region(op.out), .matrices = {slice.region}},
                           .arguments = {width(op.out), slice.first, slice.count},
                           .height = rows(op.out),
                           .cost = pass_cost(op.out)});
  }
}

void Lowering::lower(const op::RmsNorm& op) {
  dispatches_.push_back({.specialization = {Kernel::norm, {width(op.in)}},
                         .bindings = {.in = region(op.in), .out = region(op.out), .vectors = {region(op.scale)}},
                         .arguments = {std::bit_cast<std::uint32_t>(op.epsilon)},
                         .height = rows(op.out),
                         .cost = pass_cost(op.out)});
}

void Lowering::lower(const op::SelectRows& op) {
  dispatches_.push_back({.specialization = {Kernel::select_rows},
                         .bindings = {.in = region(op.in), .out = region(op.out)},
                         .arguments = {width(op.out)},
                         .width = divide_up(width(op.out), 256),
                         .height = rows(op.out),
                         .cost = pass_cost(op.out)});
}

}  // namespace candor::vulkan
