#include "backends/conformance/trials.h"

#include <algorithm>
#include <cmath>

namespace candor::test {
namespace {

// Each run of 32 is whole multiples of one step, 127 steps at most. Steps vary widely, as they do around outliers.
std::vector<float> int8_exact_activations(RandomTensors& random, std::size_t rows, std::size_t width) {
  std::vector<float> values = random.gaussian(rows * width, 0, 40);
  for (std::size_t start = 0; start < values.size(); start += 32) {
    const float step = std::exp(values[start] / 40) / 64;
    const std::span<float> run = std::span(values).subspan(start, std::min<std::size_t>(32, values.size() - start));
    for (float& value : run) value = std::round(std::clamp(value, -127.0F, 127.0F)) * step;
    run[start / 32 % run.size()] = (start % 64 == 0 ? 127.0F : -127.0F) * step;
  }
  return values;
}

}  // namespace

std::vector<Trial> row_trials(RandomTensors& random, const Plan& plan, const std::vector<std::uint32_t>& row_counts) {
  std::vector<Trial> trials;
  for (const std::uint32_t rows : row_counts) {
    Trial& trial = trials.emplace_back(Trial{make_step(rows)});
    for (const ValueId input : plan.inputs)
      trial.inputs.push_back(int8_exact_activations(random, rows, plan.values[input].width));
  }
  return trials;
}

Trial gaussian_trial(RandomTensors& random, const Plan& plan, std::vector<SequenceRun> runs) {
  Trial trial{make_step(std::move(runs))};
  for (const ValueId input : plan.inputs)
    trial.inputs.push_back(random.gaussian(trial.step.tokens.size() * plan.values[input].width));
  return trial;
}

Trial poisoning_trial(const Plan& plan, std::vector<SequenceRun> runs) {
  Trial trial{.step = make_step(std::move(runs)), .checked = false};
  for (const ValueId input : plan.inputs)
    trial.inputs.emplace_back(trial.step.tokens.size() * plan.values[input].width, NAN);
  return trial;
}

std::vector<WeightType> every_type() {
  std::vector<WeightType> all;
  for (const WeightTraits& row : weight_types()) all.push_back(row.type);
  return all;
}

}  // namespace candor::test
