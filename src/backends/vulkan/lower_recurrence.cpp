#include "backends/vulkan/lowering.h"
#include "base/arithmetic.h"

// The two ops that carry a state along a sequence.
namespace candor::vulkan {

void Lowering::lower(const op::CausalConvolution& op) {
  dispatches_.push_back({.specialization = {Kernel::convolution, {op.taps}},
                         .bindings = {.in = region(op.in.value),
                                      .out = region(op.out),
                                      .cache = layout_.states[op.state],
                                      .vectors = {region(op.filters)},
                                      .writes_cache = true},
                         .arguments = {width(op.in.value), op.in.first, op.in.count},
                         .width = divide_up(op.in.count, column_threads),
                         .height = shape_.rows,
                         .cost = pass_cost(op.out)});
}

void Lowering::lower(const op::DeltaScan& op) {
  const std::uint32_t workgroup_columns = op.key_width <= 128 ? 64 : 32;  // So a thread has at most 32 numbers.
  // A number of the state takes four multiplications a token, at about a quarter of a matmul's pace.
  const double number_cost = 16.0 * shape_.rows + 8 * Dispatch::byte_cost * shape_.sequences;
  dispatches_.push_back(
      {.specialization = {Kernel::delta_scan, {op.key_width, workgroup_columns}},
       .bindings = {.in = region(op.in),
                    .out = region(op.out),
                    .residual = region(op.decays.value),
                    .cache = layout_.states[op.state],
                    .vectors = {region(op.decay_biases), region(op.decay_rates), region(op.strengths.value)},
                    .writes_cache = true},
       .arguments = {op.key_heads, op.value_width, width(op.decays.value), op.decays.first, op.heads(),
                     width(op.strengths.value), op.strengths.first, op.heads(), word(op::DeltaScan::epsilon)},
       .width = divide_up(op.value_width, workgroup_columns),
       .height = shape_.sequences * op.heads(),
       .cost = number_cost * static_cast<double>(plan_.states[op.state].floats)});
}

}  // namespace candor::vulkan
