#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/stage.h"

// The two ops that carry a state along a sequence. Columns are independent in both, so a task takes some columns
// through all of a run's rows.
namespace candor::cpu {
namespace {

// For each row of a scan: its queries and keys at unit length, then each head's decay and strength.
std::size_t prepared_floats(const op::DeltaScan& op) { return 2 * op.key_heads * op.key_width + 2 * op.heads(); }

float softplus(float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::fabs(x))); }

}  // namespace

// The state is [taps - 1][columns], oldest first.
void CpuStage::compute(const op::CausalConvolution& op, const Step& step) const {
  constexpr std::size_t task_columns = 512;
  static constexpr std::array<float, task_columns> zeros{};
  const std::size_t columns = op.in.count;
  const std::size_t kept = op.taps - 1;
  const std::size_t pieces = divide_up(columns, task_columns);
  workers_.pool.for_each(step.runs.size() * pieces, [&](std::size_t index, unsigned /*thread*/) {
    const SequenceRun& run = step.runs[index / pieces];
    const std::size_t first = index % pieces * task_columns;
    const std::size_t count = std::min(task_columns, columns - first);
    // Row `time` of the state followed by the run.
    const auto history = [&](std::size_t time) -> const float* {
      if (time >= kept) return row_of(op.in, run.first_row + time - kept) + first;
      return run.first_position == 0 ? zeros.data() : floats(op.state, run.state_from) + time * columns + first;
    };
    std::array<const float*, op::CausalConvolution::max_taps> inputs{};
    for (std::size_t row = 0; row < run.rows; ++row) {
      for (std::size_t tap = 0; tap < op.taps; ++tap) inputs[tap] = history(row + tap);
      workers_.kernels.convolve({inputs.data(), op.taps, floats(op.filters) + first, columns, count,
                                 row_of(op.out, run.first_row + row) + first});
    }
    for (std::size_t time = 0; time < kept; ++time)
      std::copy_n(history(run.rows + time), count, floats(op.state, run.state_to) + time * columns + first);
  });
}

std::uint64_t scan_scratch_bytes(const op::DeltaScan& op, std::size_t rows) {
  return rows * prepared_floats(op) * sizeof(float);
}

// A head's state is in strips of columns, each [key_width][its columns].
void CpuStage::compute(const op::DeltaScan& op, const Step& step) const {
  const std::size_t key_floats = std::size_t{op.key_heads} * op.key_width;
  const auto prepared = [&](std::size_t row) {
    return reinterpret_cast<float*>(workers_.scratch) + row * prepared_floats(op);
  };
  const auto key_width = static_cast<float>(op.key_width);
  workers_.for_each_row(step.tokens.size(), [&](std::size_t row, unsigned /*thread*/) {
    // An RMS norm leaves a length of sqrt(key_width), and queries are divided by that once more.
    NormRun unit{.count = op.key_width, .epsilon = op::DeltaScan::epsilon / key_width};
    for (std::size_t first = 0; first < 2 * key_floats; first += op.key_width) {
      unit.factor = 1 / (first < key_floats ? key_width : std::sqrt(key_width));
      workers_.kernels.norm(unit, row_of(op.in, row) + first, prepared(row) + first);
    }
    float* gates = prepared(row) + 2 * key_floats;
    for (std::size_t head = 0; head < op.heads(); ++head) {
      const float time = softplus(row_of(op.decays, row)[head] + floats(op.decay_biases)[head]);
      gates[2 * head] = std::exp(floats(op.decay_rates)[head] * time);
      gates[2 * head + 1] = 1 / (1 + std::exp(-row_of(op.strengths, row)[head]));
    }
  });

  const std::size_t strips = divide_up<std::size_t>(op.value_width, ScanStrip::max_columns);
  workers_.pool.for_each(step.runs.size() * op.heads() * strips, [&](std::size_t index, unsigned /*thread*/) {
    const SequenceRun& run = step.runs[index / strips / op.heads()];
    const std::size_t head = index / strips % op.heads();
    const std::size_t first = index % strips * ScanStrip::max_columns;
    const std::size_t column = head * op.value_width + first;
    const float* queries = prepared(run.first_row) + head % op.key_heads * op.key_width;
    workers_.kernels.scan(
        {.tokens = run.rows,
         .key_width = op.key_width,
         .columns = std::min(ScanStrip::max_columns, op.value_width - first),
         .queries = queries,
         .keys = queries + key_floats,
         .gates = prepared(run.first_row) + 2 * key_floats + 2 * head,
         .prepared_stride = prepared_floats(op),
         .values = row_of(op.in, run.first_row) + 2 * key_floats + column,
         .values_stride = width(op.in),
         .from = run.first_position == 0 ? nullptr : floats(op.state, run.state_from) + column * op.key_width,
         .to = floats(op.state, run.state_to) + column * op.key_width,
         .out = row_of(op.out, run.first_row) + column,
         .out_stride = width(op.out)});
  });
}

}  // namespace candor::cpu
