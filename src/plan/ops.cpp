#include "plan/ops.h"

namespace candor {
namespace {

void visit_inputs(auto& op, const auto& visit) {
  if constexpr (requires { op.in; }) visit(op.in);
  if constexpr (requires { op.residual; }) {
    if (op.residual) visit(*op.residual);
  }
}

std::vector<WeightId> weights_of(const std::vector<Projection>& projections) {
  std::vector<WeightId> weights;
  for (const Projection& projection : projections) {
    weights.push_back(projection.matrix);
    if (projection.bias) weights.push_back(*projection.bias);
  }
  return weights;
}

std::vector<WeightId> weights_of(const op::Embed& op) { return {op.table}; }
std::vector<WeightId> weights_of(const op::RmsNorm& op) { return {op.scale}; }
std::vector<WeightId> weights_of(const op::MatMul& op) { return weights_of(op.segments); }
std::vector<WeightId> weights_of(const op::GatedMatMul& op) { return weights_of(std::vector{op.gate, op.up}); }
std::vector<WeightId> weights_of(const op::Attention& /*op*/) { return {}; }
std::vector<WeightId> weights_of(const op::SelectRows& /*op*/) { return {}; }

std::vector<WeightId> weights_of(const op::RopeStore& op) {
  if (!op.norm) return {op.rope.frequencies};
  return {op.rope.frequencies, op.norm->query_scale, op.norm->key_scale};
}

}  // namespace

Operands operands(const Op& op) {
  return std::visit(
      [](const auto& kind) {
        Operands all{.output = kind.out, .weights = weights_of(kind)};
        visit_inputs(kind, [&](ValueId input) { all.inputs.push_back(input); });
        if constexpr (requires { kind.cache; }) all.cache = kind.cache;
        return all;
      },
      op);
}

void for_each_input(Op& op, FunctionRef<void(ValueId&)> visit) {
  std::visit([&](auto& kind) { visit_inputs(kind, visit); }, op);
}

}  // namespace candor
