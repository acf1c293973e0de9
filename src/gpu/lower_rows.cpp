#include <algorithm>
#include <bit>
#include <tuple>

#include "base/arithmetic.h"
#include "gpu/lowering.h"

// The ops that make one pass over each row.
namespace candor::gpu {
namespace {

// As in norm.comp.
enum class Second { after = 1, beside, added };

std::optional<Second> relation_of(const op::Norm& first, const op::Norm& second) {
  const auto is_plain = [](const op::Norm& norm) { return !norm.centred && !norm.bias && !norm.gates; };
  if (!is_plain(first) || !is_plain(second)) return std::nullopt;
  if (second.in == first.out) return second.residual ? std::nullopt : std::optional(Second::after);
  if (first.residual) return std::nullopt;
  if (second.residual) return second.residual == first.out ? std::optional(Second::added) : std::nullopt;
  return second.in == first.in ? std::optional(Second::beside) : std::nullopt;
}

}  // namespace

void Lowering::lower(const op::Embed& op) {
  const WeightType type = plan_.weights[op.table].tensor.type;
  for (const Slice& slice : layout_.weights[op.table]) {
    dispatches_.push_back(
        {.specialization = {Kernel::embed, {word(type), word(op.residual.has_value())}},
         .bindings = {.out = region(op.out), .residual = region_or_none(op.residual), .matrices = {slice.region}},
         .arguments = {width(op.out), slice.first, slice.count, word(op.lookup), word(op.factor)},
         .height = rows(op.out),
         .cost = pass_cost(op.out)});
  }
}

void Lowering::lower(const op::Norm& op) {
  const std::uint32_t part_width = plan_.weights[op.scale].columns();
  const std::uint32_t parts = width(op.in) / part_width;
  const std::uint32_t threads = std::clamp(std::bit_ceil(part_width / 2), 64U, 256U);
  const Columns gates = op.gates.value_or(Columns{op.in});
  // The shader declares a second output, which would count as a write to whatever filled an empty binding.
  dispatches_.push_back(
      {.specialization = {Kernel::norm,
                          {part_width, word(op.centred), word(op.bias.has_value()), word(op.residual.has_value()),
                           threads, word(op.gates.has_value())}},
       .bindings = {.in = region(op.in),
                    .out = region(op.out),
                    .residual = region_or_none(op.residual),
                    .cache = region(op.out),
                    .vectors = {region(op.scale), region_or_none(op.bias),
                                op.gates ? region(op.gates->value) : Region()},
                    .writes_cache = true},
       .arguments = {parts, word(op.epsilon), word(op.factor), width(gates.value), gates.first, gates.count},
       .width = parts,
       .height = rows(op.out),
       .cost = pass_cost(op.out)});
}

bool Lowering::lower_together(const Op& first_op, const Op& second_op) {
  const auto* first = std::get_if<op::Norm>(&first_op);
  const auto* second = std::get_if<op::Norm>(&second_op);
  if (first == nullptr || second == nullptr || rows(first->out) == 0) return false;
  const auto form = [&](const op::Norm& norm) {
    return std::tuple(plan_.values[norm.out].rows, width(norm.out), plan_.weights[norm.scale].columns());
  };
  const std::optional<Second> relation = relation_of(*first, *second);
  if (!relation || form(*first) != form(*second)) return false;

  lower(*first);
  Dispatch& dispatch = dispatches_.back();
  dispatch.specialization.constants[6] = word(*relation);
  dispatch.bindings.cache = region(second->out);
  if (relation == Second::added) dispatch.bindings.vectors[2] = region(second->in);
  dispatch.bindings.vectors[3] = region(second->scale);
  dispatch.arguments[6] = word(second->epsilon);
  dispatch.arguments[7] = word(second->factor);
  dispatch.cost += pass_cost(second->out);
  return true;
}

void Lowering::lower(const op::Activate& op) {
  const Columns gated = op.gated.value_or(Columns{op.in.value});
  dispatches_.push_back(
      {.specialization = {Kernel::activate, {word(op.activation)}},
       .bindings = {.in = region(op.in.value), .out = region(op.out), .residual = region(gated.value)},
       .arguments = {width(op.out), width(op.in.value), op.in.first, op.in.count, width(gated.value), gated.first,
                     gated.count, word(op.stretch)},
       .width = divide_up(width(op.out), column_threads),
       .height = rows(op.out),
       .cost = pass_cost(op.out)});
}

void Lowering::lower(const op::SelectRows& op) {
  dispatches_.push_back({.specialization = {Kernel::select_rows},
                         .bindings = {.in = region(op.in), .out = region(op.out)},
                         .arguments = {width(op.out), word(op.pooling)},
                         .width = divide_up(width(op.out), column_threads),
                         .height = rows(op.out),
                         .cost = pass_cost(op.pooling == Pooling::mean ? op.in : op.out)});
}

}  // namespace candor::gpu
