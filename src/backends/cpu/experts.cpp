#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "backends/cpu/stage.h"

// A visit is one row going to one expert. Sorted by expert, the visits are the tokens of two ordinary multiplications
// with a job for each expert, so an expert's weights are read once however many rows chose it.
namespace candor::cpu {
namespace {

struct Visit {
  std::uint32_t expert;
  std::uint32_t place;  // Among all visits, sorted by expert.
  float share;
};

// Offsets into the scratch space.
struct Spaces {
  Spaces(const Plan& plan, const op::Experts& op, std::size_t rows)
      : visits(rows * op.chosen),
        hidden_width(plan.weights[op.gate.matrices].expert_rows()),
        widest(std::max(plan.values[op.in].width, plan.values[op.out].width)),
        sorted(round_up(visits * sizeof(Visit), scratch_alignment)),
        hidden(sorted + round_up(visits * widest * sizeof(float), scratch_alignment)),
        matmul(hidden + round_up(visits * hidden_width * sizeof(float), scratch_alignment)) {}

  std::size_t visits, hidden_width, widest;
  std::size_t sorted;  // Each visit's input, and later its result.
  std::size_t hidden, matmul;
};

void route(std::span<const float> scores, std::span<Visit> visits) {
  // The best so far, best first, with their scores as shares.
  std::size_t found = 0;
  bool damaged = false;
  for (std::uint32_t expert = 0; expert < scores.size(); ++expert) {
    const float score = scores[expert];
    damaged |= std::isnan(score);
    if (found == visits.size() && !(score > visits.back().share)) continue;
    std::size_t rank = found < visits.size() ? found++ : found - 1;
    for (; rank > 0 && score > visits[rank - 1].share; --rank) visits[rank] = visits[rank - 1];
    visits[rank] = {.expert = expert, .share = score};
  }
  const float top = visits.front().share;
  float total = damaged ? NAN : 0;
  for (Visit& visit : visits) total += visit.share = std::exp(visit.share - top);
  for (Visit& visit : visits) visit.share /= total;
}

}  // namespace

std::uint64_t experts_scratch_bytes(const Plan& plan, const op::Experts& op, std::size_t rows, unsigned threads) {
  const Spaces spaces(plan, op, rows);
  return spaces.matmul + matmul_scratch_bytes(spaces.visits, std::max(spaces.widest, spaces.hidden_width), threads);
}

PackedProjection CpuStage::packed(const ExpertProjection& projection, std::size_t expert) const {
  const Weight& stack = plan().weights[projection.matrices];
  PackedProjection one = packed(Projection{projection.matrices, projection.biases});
  one.rows = stack.expert_rows();
  one.panels += expert * packing_of(stack).group_bytes;
  if (projection.biases) one.bias += expert * one.rows;
  if (projection.factors) one.factor = floats(*projection.factors)[expert];
  return one;
}

void CpuStage::compute(const op::Experts& op, const Step& step) {
  const std::size_t tokens = rows(op.in, step);
  const Spaces spaces(plan(), op, tokens);
  const std::span<Visit> visits(reinterpret_cast<Visit*>(workers_.scratch), spaces.visits);
  const auto visits_of = [&](std::size_t row) { return visits.subspan(row * op.chosen, op.chosen); };
  auto* sorted = reinterpret_cast<float*>(workers_.scratch + spaces.sorted);
  auto* hidden = reinterpret_cast<float*>(workers_.scratch + spaces.hidden);
  const Workers multipliers{workers_.kernels, workers_.pool, workers_.scratch + spaces.matmul};

  workers_.for_each_row(tokens, [&](std::size_t row, unsigned /*thread*/) {
    route({row_of(op.scores, row), op.scores.count}, visits_of(row));
  });
  std::array<std::uint32_t, op::Experts::max_experts + 1> starts;
  std::fill_n(starts.begin(), op.scores.count + 1, 0);
  for (Visit& visit : visits) visit.place = starts[visit.expert + 1]++;
  std::partial_sum(starts.begin(), starts.begin() + op.scores.count + 1, starts.begin());
  workers_.for_each_row(tokens, [&](std::size_t row, unsigned /*thread*/) {
    for (Visit& visit : visits_of(row)) {
      visit.place += starts[visit.expert];
      std::copy_n(row_of(op.in, row), width(op.in), sorted + visit.place * width(op.in));
    }
  });

  const auto jobs = [&](const ExpertProjection& projection, const ExpertProjection* gated) -> std::span<MatmulJob> {
    jobs_.clear();
    for (std::size_t expert = 0; expert < op.scores.count; ++expert) {
      const std::size_t count = starts[expert + 1] - starts[expert];
      if (count == 0) continue;
      jobs_.push_back({.projection = packed(projection, expert), .first_token = starts[expert], .tokens = count});
      if (gated != nullptr) jobs_.back().gated = packed(*gated, expert);
    }
    return jobs_;
  };
  multiply(multipliers, {sorted, visits.size(), width(op.in), hidden, spaces.hidden_width, nullptr, op.activation},
           jobs(op.gate, &op.up));
  multiply(multipliers, {hidden, visits.size(), spaces.hidden_width, sorted, width(op.out)}, jobs(op.down, nullptr));

  workers_.for_each_row(tokens, [&](std::size_t row, unsigned /*thread*/) {
    const std::span<float> out(row_of(op.out, row), width(op.out));
    std::ranges::fill(out, 0.0F);
    if (op.residual) std::copy_n(row_of(*op.residual, row), out.size(), out.begin());
    for (const Visit visit : visits_of(row)) {
      const float* result = sorted + visit.place * out.size();
      for (std::size_t column = 0; column < out.size(); ++column) out[column] += visit.share * result[column];
    }
  });
}

}  // namespace candor::cpu
