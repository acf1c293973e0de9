#include <algorithm>

#include "backends/cpu/stage.h"

namespace candor::cpu {
namespace {

// Offsets into the scratch space, which starts with the stream.
struct Spaces {
  Spaces(const Plan& plan, const op::Adapter& op, std::size_t rows)
      : widened(round_up(rows * plan.values[op.in].width * sizeof(float), scratch_alignment)),
        hidden(2 * widened),
        matmul(hidden + round_up(rows * op.gated.count * sizeof(float), scratch_alignment)) {}

  std::size_t widened, hidden, matmul;
};

}  // namespace

std::uint64_t adapter_scratch_bytes(const Plan& plan, const op::Adapter& op, std::size_t rows, unsigned threads) {
  const std::size_t widest = std::max(plan.values[op.in].width, op.gated.count);
  return Spaces(plan, op, rows).matmul + matmul_scratch_bytes(rows, widest, threads);
}

void CpuStage::compute(const op::Adapter& op, const Step& step) {
  const std::size_t tokens = rows(op.in, step);
  const std::size_t wide = width(op.in);
  const std::size_t narrow = op.gated.count;
  const Spaces spaces(plan(), op, tokens);
  auto* stream = reinterpret_cast<float*>(workers_.scratch);
  auto* widened = reinterpret_cast<float*>(workers_.scratch + spaces.widened);
  auto* hidden = reinterpret_cast<float*>(workers_.scratch + spaces.hidden);

  const auto add_normed = [&](const float* in, WeightId scale, const float* residual, float factor, float* out) {
    workers_.for_each_row(tokens, [&](std::size_t row, unsigned /*thread*/) {
      const std::size_t start = row * wide;
      workers_.kernels.norm({.count = wide,
                             .epsilon = op.epsilon,
                             .scale = floats(scale),
                             .residual = residual + start,
                             .factor = factor},
                            in + start, out + start);
    });
  };
  const auto project = [&](const Projection& projection, const MatmulOperands& operands) {
    jobs_ = {{.projection = packed(projection), .tokens = tokens}};
    multiply({workers_.kernels, workers_.pool, workers_.scratch + spaces.matmul}, operands, jobs_);
  };

  add_normed(floats(op.in), op.in_scale, floats(op.stream), 1, stream);
  project(op.down, {stream, tokens, wide, hidden, narrow});
  workers_.for_each_row(tokens, [&](std::size_t row, unsigned /*thread*/) {
    float* own = hidden + row * narrow;
    workers_.kernels.activate({op.activation, own, row_of(op.gated, row), narrow, own});
  });
  project(op.up, {hidden, tokens, narrow, widened, wide});
  add_normed(widened, op.out_scale, stream, op.factor, floats(op.out));
}

}  // namespace candor::cpu
