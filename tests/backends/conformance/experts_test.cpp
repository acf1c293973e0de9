#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/conformance/trials.h"
#include "base/units.h"

namespace candor::test {
namespace {

struct Mixture {
  std::uint32_t experts = 5, chosen = 2;
  std::uint32_t width = 96, hidden_width = 70;
  WeightType gate = WeightType::f16, up = WeightType::f16, down = WeightType::f16;
  bool extras = false;  // Biases, factors and another activation.
};

// Its inputs are the rows, their scores from column 2 on, and the residual.
Plan mixture_plan(RandomTensors& random, const Mixture& shape) {
  for (const auto& [name, type] : {std::pair{"gate", shape.gate}, {"up", shape.up}, {"down", shape.down}}) {
    const auto [rows, columns] =
        name[0] == 'd' ? std::pair(shape.width, shape.hidden_width) : std::pair(shape.hidden_width, shape.width);
    random.add_stack(name, type, shape.experts, rows, columns);
    if (!shape.extras) continue;
    random.add_vectors(std::string(name) + ".bias", shape.experts, rows, 0);
    random.add_vector(std::string(name) + ".scale", shape.experts, 2);
  }
  Builder b(random.tensors());
  const op::Experts mixture{.in = b.input(shape.width),
                            .scores = b.input(shape.experts + 3).columns(2, shape.experts),
                            .chosen = shape.chosen,
                            .gate = b.root().experts("gate", shape.width, shape.hidden_width, shape.experts),
                            .up = b.root().experts("up", shape.width, shape.hidden_width, shape.experts),
                            .down = b.root().experts("down", shape.hidden_width, shape.width, shape.experts),
                            .activation = shape.extras ? Activation::clamped_silu : Activation::silu};
  Value sum = b.input(shape.width);
  return b.finish(sum += b.record(mixture, shape.width));
}

TEST(Conformance, MixesExpertsWithBiasesAndFactors) {
  RandomTensors random;
  const Plan plan = mixture_plan(random, {.extras = true});
  expect_matches_reference(plan, row_trials(random, plan, {1, 3, 17, 71, 261}), {fp32_tolerance});
}

TEST(Conformance, MixesQuantizedExperts) {
  RandomTensors random;
  const Plan plan = mixture_plan(
      random,
      {.width = 256, .hidden_width = 96, .gate = WeightType::q4_k, .up = WeightType::q6_k, .down = WeightType::mxfp4});
  expect_matches_reference(plan, row_trials(random, plan, {1, 71}), {int8_hidden_tolerance});
}

TEST(Conformance, RoutesAmongManyExpertsAndToAllOfFew) {
  for (const auto& [experts, chosen] : {std::pair{301U, 32U}, {3U, 3U}, {1U, 1U}}) {
    RandomTensors random;
    const Plan plan = mixture_plan(random, {.experts = experts, .chosen = chosen, .width = 8, .hidden_width = 8});
    expect_matches_reference(plan, row_trials(random, plan, {1, 71}), {fp32_tolerance});
  }
}

TEST(Conformance, RoutesEqualScoresToTheEarlierExperts) {
  RandomTensors random;
  const Plan plan = mixture_plan(random, {});
  std::vector<Trial> trials = row_trials(random, plan, {1, 71});
  for (Trial& trial : trials) {
    for (float& score : trial.inputs[1]) score = std::copysign(0.0F, score);
  }
  expect_matches_reference(plan, trials, {fp32_tolerance});
}

TEST(Conformance, AScoreOfNaNSpoilsItsRowAndNoOther) {
  RandomTensors random;
  const Plan plan = mixture_plan(random, {});
  LoadedPlan loaded(plan, device_under_test(), {.rows = 71, .output_rows = 71, .sequences = 1, .pages = 2});
  for (Trial& trial : row_trials(random, plan, {3, 71})) {
    std::fill_n(trial.inputs[1].begin(), 8, NAN);
    trial.inputs[1][8 + 6] = -NAN;
    const std::vector<float> result = loaded.run(trial.step, trial.inputs);
    for (std::size_t i = 0; i < result.size(); ++i) ASSERT_EQ(std::isnan(result[i]), i / 96 < 2) << i;
  }
}

TEST(Conformance, MixesExpertsWhoseStackExceedsTheBindingLimit) {
  Device& device = device_under_test();
  if (device.info().max_region_bytes == DeviceInfo().max_region_bytes) GTEST_SKIP() << "this device binds any size";
  RandomTensors random;
  const Plan plan = mixture_plan(random, {.experts = 7, .extras = true});
  const std::uint64_t limit_bytes = 100 * KiB;
  const LoadedPlan loaded(plan, device, {.rows = 1, .output_rows = 1, .sequences = 1, .pages = 1}, {}, limit_bytes);
  EXPECT_GT(loaded.layout().weights[std::get<op::Experts>(plan.ops.back()).down.matrices].size(), 1);
  expect_matches_reference(plan, row_trials(random, plan, {1, 33}), {fp32_tolerance, limit_bytes});
}

}  // namespace
}  // namespace candor::test
