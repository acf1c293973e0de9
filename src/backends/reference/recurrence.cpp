#include <algorithm>
#include <cmath>

#include "backends/reference/stage.h"

// The two ops that carry a state along a sequence.
namespace candor::reference {

// The slot that the run ends in, holding what it starts from.
std::span<float> ReferenceStage::resume(StateId id, const SequenceRun& run) const {
  const std::span<float> state(floats(id, run.state_to), plan().states[id].floats);
  for (std::size_t i = 0; i < state.size(); ++i) state[i] = run.first_position == 0 ? 0 : floats(id, run.state_from)[i];
  return state;
}

// The state is [taps - 1][columns], oldest first.
void ReferenceStage::compute(const op::CausalConvolution& op, const Step& step) const {
  const std::size_t columns = op.in.count;
  for (const SequenceRun& run : step.runs) {
    const std::span<float> state = resume(op.state, run);
    std::vector<float> history(state.begin(), state.end());
    for (std::size_t i = 0; i < run.rows; ++i) {
      std::copy_n(row_of(op.in, run.first_row + i), columns, std::back_inserter(history));
      for (std::size_t c = 0; c < columns; ++c) {
        double sum = 0;
        for (std::size_t j = 0; j < op.taps; ++j)
          sum += double{floats(op.filters)[j * columns + c]} * history[(i + j) * columns + c];
        row(op.out, run.first_row + i)[c] = static_cast<float>(activate(Activation::silu, sum));
      }
    }
    std::ranges::copy(std::span(history).last(state.size()), state.begin());
  }
}

// One token of one head, whose state is S^T, [value_width][key_width].
void ReferenceStage::advance(const op::DeltaScan& op, std::size_t r, std::size_t head, std::span<float> state) const {
  const auto query = row(op.in, r).subspan(head % op.key_heads * op.key_width, op.key_width);
  const auto key = row(op.in, r).subspan((op.key_heads + head % op.key_heads) * op.key_width, op.key_width);
  const auto value = row(op.in, r).subspan(2 * op.key_heads * op.key_width + head * op.value_width, op.value_width);
  const double query_length = std::sqrt(dot(query, query) + op::DeltaScan::epsilon);
  const double key_length = std::sqrt(dot(key, key) + op::DeltaScan::epsilon);

  const double x = double{row_of(op.decays, r)[head]} + floats(op.decay_biases)[head];
  const double softplus = std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
  const double decay = std::exp(floats(op.decay_rates)[head] * softplus);
  const double strength = activate(Activation::sigmoid, row_of(op.strengths, r)[head]);

  for (std::size_t v = 0; v < op.value_width; ++v) {
    if (!focus_.has_column(head * op.value_width + v)) continue;
    const std::span<float> memory = state.subspan(v * op.key_width, op.key_width);
    const double correction = (value[v] - decay * dot(memory, key) / key_length) * strength;
    for (std::size_t k = 0; k < op.key_width; ++k)
      memory[k] = static_cast<float>(decay * memory[k] + key[k] / key_length * correction);
    row(op.out, r)[head * op.value_width + v] =
        static_cast<float>(dot(memory, query) / query_length / std::sqrt(op.key_width));
  }
}

void ReferenceStage::compute(const op::DeltaScan& op, const Step& step) const {
  const std::size_t head_floats = std::size_t{op.key_width} * op.value_width;
  for (const SequenceRun& run : step.runs) {
    const std::span<float> state = resume(op.state, run);
    for (std::size_t r = run.first_row; r < run.first_row + run.rows; ++r) {
      for (std::size_t head = 0; head < op.heads(); ++head)
        advance(op, r, head, state.subspan(head * head_floats, head_floats));
    }
  }
}

}  // namespace candor::reference
