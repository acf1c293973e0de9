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

std::optional<op::Norm> norm_at_end_of(const Op& op) {
  if (const auto* adapter = std::get_if<op::Adapter>(&op)) return closing_norm(*adapter);
  if (const auto* norm = std::get_if<op::Norm>(&op)) return *norm;
  return std::nullopt;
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
  const std::optional<op::Norm> first = norm_at_end_of(first_op);
  const auto* second = std::get_if<op::Norm>(&second_op);
  if (!first || second == nullptr || rows(first->out) == 0) return false;
  const auto form = [&](const op::Norm& norm) {
    return std::tuple(plan_.values[norm.out].rows, width(norm.out), plan_.weights[norm.scale].columns());
  };
  const std::optional<Second> relation = relation_of(*first, *second);
  if (!relation || form(*first) != form(*second)) return false;

  std::visit([&](const auto& op) { lower(op); }, first_op);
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
  activate(op.activation, strip(op.in), strip(op.gated.value_or(Columns{op.in.value})), {region(op.out), width(op.out)},
           rows(op.out), op.stretch);
}

// `out` is whole rows, and `gated` may have no columns.
void Lowering::activate(Activation activation, const Strip& in, const Strip& gated, const Strip& out,
                        std::uint32_t tokens, float stretch) {
  dispatches_.push_back(
      {.specialization = {Kernel::activate, {word(activation)}},
       .bindings = {.in = in.region, .out = out.region, .residual = gated.region},
       .arguments = {out.stride, in.stride, in.first, in.count, gated.stride, gated.first, gated.count, word(stretch)},
       .width = divide_up(out.stride, column_threads),
       .height = tokens,
       .cost = pass_cost(tokens, out.stride)});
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
