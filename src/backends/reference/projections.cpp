#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/reference/stage.h"

// The ops that multiply by matrices.
namespace candor::reference {

std::vector<float> ReferenceStage::activations(WeightId matrix, std::span<const float> in, Product product) const {
  std::vector<float> taken(in.begin(), in.end());
  if (focus_.round_activations && traits(plan().weights[matrix].tensor.type).quantized())
    focus_.round_activations(taken, product);
  return taken;
}

ReferenceStage::Activations ReferenceStage::activations(WeightId matrix, ValueId in, const Step& step) const {
  Activations taken(rows(in, step));
  for (std::size_t r = 0; r < taken.size(); ++r) {
    if (focus_.has_row(r)) taken[r] = activations(matrix, row(in, r), Product::first);
  }
  return taken;
}

// Output `column` of a projection, for each row of `in`.
std::vector<double> ReferenceStage::project(const Projection& projection, std::size_t column,
                                            const Activations& in) const {
  const std::vector<float> weights = row(projection.matrix, column);
  std::vector<double> results(in.size(), projection.bias ? floats(*projection.bias)[column] : 0);
  for (std::size_t r = 0; r < results.size(); ++r) {
    if (focus_.has_row(r)) results[r] += projection.factor * dot(weights, in[r]);
  }
  return results;
}

std::vector<float> ReferenceStage::project(const Projection& projection, std::span<const float> in,
                                           Product product) const {
  const std::vector<float> taken = activations(projection.matrix, in, product);
  std::vector<float> results(plan().weights[projection.matrix].rows());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double bias = projection.bias ? floats(*projection.bias)[i] : 0;
    results[i] = static_cast<float>(projection.factor * dot(row(projection.matrix, i), taken) + bias);
  }
  return results;
}

std::vector<float> ReferenceStage::project(const ExpertProjection& projection, std::size_t expert,
                                           std::span<const float> in, Product product) const {
  const std::vector<float> taken = activations(projection.matrices, in, product);
  std::vector<float> results(plan().weights[projection.matrices].expert_rows());
  const double factor = projection.factors ? floats(*projection.factors)[expert] : 1;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::size_t index = expert * results.size() + i;
    const double bias = projection.biases ? floats(*projection.biases)[index] : 0;
    results[i] = static_cast<float>(factor * dot(row(projection.matrices, index), taken) + bias);
  }
  return results;
}

void ReferenceStage::compute(const op::MatMul& op, const Step& step) const {
  std::size_t column = 0;
  for (const Projection& segment : op.segments) {
    const Activations in = activations(segment.matrix, op.in, step);
    for (std::size_t i = 0; i < plan().weights[segment.matrix].rows(); ++i, ++column) {
      if (!focus_.has_column(column)) continue;
      const std::vector<double> results = project(segment, i, in);
      for (std::size_t r = 0; r < results.size(); ++r)
        row(op.out, r)[column] = static_cast<float>(results[r] + residual(op.residual, r, column));
    }
  }
}

void ReferenceStage::compute(const op::GatedMatMul& op, const Step& step) const {
  const Activations gate_in = activations(op.gate.matrix, op.in, step);
  const Activations up_in = activations(op.up.matrix, op.in, step);
  for (std::size_t column = 0; column < width(op.out); ++column) {
    if (!focus_.has_column(column)) continue;
    const std::vector<double> gate = project(op.gate, column, gate_in);
    const std::vector<double> up = project(op.up, column, up_in);
    for (std::size_t r = 0; r < gate.size(); ++r)
      row(op.out, r)[column] = static_cast<float>(activate(op.activation, gate[r], up[r]));
  }
}

void ReferenceStage::compute(const op::Experts& op, const Step& step) const {
  for (std::size_t r = 0; r < rows(op.out, step); ++r) {
    if (!focus_.has_row(r)) continue;
    const std::span<const float> scores(row_of(op.scores, r), op.scores.count);
    if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) {
      std::ranges::fill(row(op.out, r), NAN);
      continue;
    }
    std::vector<std::size_t> experts(scores.size());
    std::iota(experts.begin(), experts.end(), 0);
    std::ranges::stable_sort(experts, [&](std::size_t a, std::size_t b) { return scores[a] > scores[b]; });
    experts.resize(op.chosen);

    double total = 0;
    std::vector<double> sums(width(op.out));
    for (const std::size_t expert : experts) {
      std::vector<float> hidden = project(op.gate, expert, row(op.in, r), Product::first);
      const std::vector<float> up = project(op.up, expert, row(op.in, r), Product::first);
      for (std::size_t i = 0; i < hidden.size(); ++i)
        hidden[i] = static_cast<float>(activate(op.activation, hidden[i], up[i]));
      const std::vector<float> down = project(op.down, expert, hidden, Product::later);
      const double share = std::exp(double{scores[expert]} - scores[experts.front()]);
      total += share;
      for (std::size_t c = 0; c < sums.size(); ++c) sums[c] += share * down[c];
    }
    for (std::size_t c = 0; c < sums.size(); ++c)
      row(op.out, r)[c] = static_cast<float>(sums[c] / total + residual(op.residual, r, c));
  }
}

void ReferenceStage::compute(const op::Adapter& op, const Step& step) const {
  for (std::size_t r = 0; r < rows(op.out, step); ++r) {
    if (!focus_.has_row(r)) continue;
    const std::span<float> x = row(op.out, r);
    std::ranges::copy(row(op.in, r), x.begin());
    rms_norm(x, floats(op.in_scale), op.epsilon);
    for (std::size_t c = 0; c < x.size(); ++c) x[c] += row(op.stream, r)[c];

    std::vector<float> hidden = project(op.down, x, Product::first);
    for (std::size_t i = 0; i < hidden.size(); ++i)
      hidden[i] = static_cast<float>(activate(op.activation, hidden[i], row_of(op.gated, r)[i]));
    std::vector<float> widened = project(op.up, hidden, Product::later);
    rms_norm(widened, floats(op.out_scale), op.epsilon);
    for (std::size_t c = 0; c < x.size(); ++c) x[c] = static_cast<float>((double{x[c]} + widened[c]) * op.factor);
  }
}

}  // namespace candor::reference
