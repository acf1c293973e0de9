#include "plan/ops.h"

namespace candor {
namespace {

void add(Operands& all, const Projection& projection) {
  all.weights.push_back(projection.matrix);
  if (projection.bias) all.weights.push_back(*projection.bias);
}

Operands of(const op::Embed& op) { return {.output = op.out, .weights = {op.table}}; }
Operands of(const op::RmsNorm& op) { return {.inputs = {op.in}, .output = op.out, .weights = {op.scale}}; }
Operands of(const op::Attention& op) { return {.inputs = {op.in}, .output = op.out, .cache = op.cache}; }
Operands of(const op::SelectRows& op) { return {.inputs = {op.in}, .output = op.out}; }

Operands of(const op::MatMul& op) {
  Operands all{.inputs = {op.in}, .output = op.out};
  if (op.residual) all.inputs.push_back(*op.residual);
  for (const Projection& segment : op.segments) add(all, segment);
  return all;
}

Operands of(const op::GatedMatMul& op) {
  Operands all{.inputs = {op.in}, .output = op.out};
  add(all, op.gate);
  add(all, op.up);
  return all;
}

Operands of(const op::RopeStore& op) {
  Operands all{.inputs = {op.in}, .output = op.out, .weights = {op.rope.frequencies}, .cache = op.cache};
  if (op.norm) {
    all.weights.push_back(op.norm->query_scale);
    all.weights.push_back(op.norm->key_scale);
  }
  return all;
}

}  // namespace

Operands operands(const Op& op) {
  return std::visit([](const auto& kind) { return of(kind); }, op);
}

}  // namespace candor
