#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/conformance/trials.h"
#include "base/units.h"

namespace candor::test {
namespace {

struct Bottleneck {
  std::uint32_t width = 150, hidden_width = 70;
  WeightType down = WeightType::f16, up = WeightType::f32;
  bool extras = false;  // Biases, factors, another activation, and a norm that a back end may do with the last.
};

// Its inputs are the branch, the stream, and what is gated from column 3 on.
Plan adapter_plan(RandomTensors& random, const Bottleneck& shape) {
  random.add_matrix("down", shape.down, shape.hidden_width, shape.width);
  random.add_matrix("up", shape.up, shape.width, shape.hidden_width);
  if (shape.extras) {
    random.add_vector("down.bias", shape.hidden_width, 0);
    random.add_vector("up.bias", shape.width, 0);
  }
  Builder b(random.tensors());
  const auto scale = [&] { return b.constant("scale", random.gaussian(shape.width, 1, 0.3F)); };
  op::Adapter adapter{.in = b.input(shape.width),
                      .stream = b.input(shape.width),
                      .in_scale = scale(),
                      .out_scale = scale(),
                      .epsilon = 0.1F,
                      .down = b.root().projection("down", shape.width, shape.hidden_width),
                      .up = b.root().projection("up", shape.hidden_width, shape.width),
                      .gated = b.input(shape.hidden_width + 5).columns(3, shape.hidden_width)};
  if (!shape.extras) return b.finish(b.record(adapter, shape.width));

  adapter.down.factor = 1.7F;
  adapter.up.factor = -0.6F;
  adapter.activation = Activation::silu;
  Value adapted = b.record(adapter, shape.width);
  adapted *= 0.8F;
  const Value normed = b.record(op::Norm{.in = adapted, .scale = scale(), .epsilon = 0.2F}, shape.width);
  return b.finish(b.activate(Activation::tanh, normed, adapted));
}

// Without outliers, so that the bottleneck's share of the result is as large as the stream's.
std::vector<Trial> even_trials(RandomTensors& random, const Plan& plan, const std::vector<std::uint32_t>& row_counts) {
  std::vector<Trial> trials;
  trials.reserve(row_counts.size());
  for (const std::uint32_t rows : row_counts) trials.push_back(gaussian_trial(random, plan, make_step(rows).runs));
  return trials;
}

TEST(Conformance, AdaptsWithBiasesFactorsAndANormAfter) {
  RandomTensors random;
  const Plan plan = adapter_plan(random, {.extras = true});
  expect_matches_reference(plan, even_trials(random, plan, {1, 4, 5, 37}), {fp32_tolerance});
}

// More columns than a workgroup has threads; more than fit its shared memory; and a bottleneck that is none.
TEST(Conformance, AdaptsWideRows) {
  for (const auto& [width, hidden_width] : {std::pair{2500U, 33U}, {17'000U, 8U}, {40U, 600U}}) {
    RandomTensors random;
    const Plan plan = adapter_plan(random, {.width = width, .hidden_width = hidden_width});
    expect_matches_reference(plan, even_trials(random, plan, {2}), {fp32_tolerance});
  }
}

TEST(Conformance, AdaptsThroughQuantizedTypes) {
  using enum WeightType;
  for (const auto& [down, up] : {std::pair{q4_k, q6_k}, {iq3_s, q5_0}, {q8_0, f32}}) {
    RandomTensors random;
    const Plan plan = adapter_plan(random, {.width = 256, .hidden_width = 256, .down = down, .up = up});
    expect_matches_reference(plan, even_trials(random, plan, {1, down == q4_k ? 19U : 3U}), {int8_hidden_tolerance});
  }
}

TEST(Conformance, AdaptsThroughMatricesThatExceedTheBindingLimit) {
  Device& device = device_under_test();
  if (device.info().max_region_bytes == DeviceInfo().max_region_bytes) GTEST_SKIP() << "this device binds any size";
  RandomTensors random;
  const Plan plan = adapter_plan(random, {.hidden_width = 130, .down = WeightType::f32});
  const std::uint64_t limit_bytes = 100 * KiB;
  const LoadedPlan loaded(plan, device, {.rows = 1, .output_rows = 1, .sequences = 1, .pages = 1}, {}, limit_bytes);
  EXPECT_GT(loaded.layout().weights[std::get<op::Adapter>(plan.ops.back()).up.matrix].size(), 1);
  expect_matches_reference(plan, even_trials(random, plan, {1}), {fp32_tolerance, limit_bytes});
}

TEST(Conformance, ANaNAmongWhatIsGatedSpoilsItsRowAndNoOther) {
  RandomTensors random;
  const Plan plan = adapter_plan(random, {});
  LoadedPlan loaded(plan, device_under_test(), {.rows = 3, .output_rows = 3, .sequences = 1, .pages = 1});
  Trial trial = even_trials(random, plan, {3}).front();
  trial.inputs[2][3 + 69] = NAN;
  trial.inputs[2][75 + 2] = trial.inputs[2][75 + 3 + 70] = NAN;  // Beside the second row's.
  const std::vector<float> result = loaded.run(trial.step, trial.inputs);
  for (std::size_t i = 0; i < result.size(); ++i) ASSERT_EQ(std::isnan(result[i]), i < 150) << i;
}

}  // namespace
}  // namespace candor::test
