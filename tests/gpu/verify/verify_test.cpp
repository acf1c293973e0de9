// The check at load must never accuse a healthy device. tests/faults shows that it catches a sick one.
#include <gtest/gtest.h>

#include <algorithm>

#include "backends/conformance/harness.h"
#include "device/posing_device.h"
#include "device/tuner.h"
#include "models/model.h"
#include "plan/builder.h"
#include "support/random_model.h"
#include "verify/run_trial.h"

namespace candor::test {
namespace {

using verify::Depth;

TinyShape small(const std::string& architecture) {
  return {.architecture = architecture,
          .layers = 5,
          .width = 40,
          .ffn_width = 52,
          .heads = 6,
          .head_width = 12,
          .types = {WeightType::f16}};
}

void expect_no_alarm(TinyModel& tiny, ModelOptions options = {}) {
  options.embeddings = is_embedding_model(tiny.metadata);
  const Plan plan = build_model(tiny.metadata, tiny.weights.tensors(), options).plan;
  const StageLayout whole{.end_op = plan.ops.size(),
                          .capacity = {.rows = 70, .output_rows = 3, .pages = verify::max_trial_pages}};
  for (const verify::Trial& trial :
       {verify::kernel_trial(plan, whole, Depth::full), verify::layer_trial(plan, whole)}) {
    const verify::Outcome outcome = verify::run_trial(trial, device_under_test(), {});
    EXPECT_TRUE(outcome.finished);
    ASSERT_FALSE(outcome.fault) << outcome.fault->evidence;
    EXPECT_GE(outcome.margins.size(), 4);
  }
}

class CheckOfEachArchitecture : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Verify, CheckOfEachArchitecture, testing::ValuesIn(tiny_architectures()));

TEST_P(CheckOfEachArchitecture, RaisesNoAlarm) {
  TinyModel tiny(small(GetParam()));
  expect_no_alarm(tiny);
}

TEST(Verify, RaisesNoAlarmOnWeightsOfZero) {
  TinyModel tiny(small("llama"));
  const std::vector<std::byte> zeros(1 << 16);
  for (Tensor& tensor : tiny.weights.tensors()) tensor.data = std::span(zeros).first(tensor.data.size());
  expect_no_alarm(tiny);
}

// As in Qwen2.5's first layer, where a few biases put scores in the tens of thousands.
TEST(Verify, RaisesNoAlarmOnHugeQueriesAndKeys) {
  TinyShape shape = small("qwen2");
  shape.head_width = 32;
  TinyModel tiny(shape);
  std::vector<float> biases(6 * 32);
  for (std::size_t i = 15; i < biases.size(); i += 16) biases[i] = 400;
  for (Tensor& tensor : tiny.weights.tensors()) {
    if (tensor.name.ends_with("attn_q.bias") || tensor.name.ends_with("attn_k.bias"))
      tensor.data = std::as_bytes(std::span(biases)).first(tensor.data.size());
  }
  expect_no_alarm(tiny);
  expect_no_alarm(tiny, {CacheType::q8_0, CacheType::q4_0});
}

class TunedDevice final : public PosingDevice {
 public:
  explicit TunedDevice(Winners winners)
      : PosingDevice(device_under_test(), device_under_test().info()), winners_(std::move(winners)) {}

  std::unique_ptr<Stage> load(const Plan& plan, const StageLayout& layout, std::span<const Variant> excluded) override {
    std::unique_ptr<Stage> stage = PosingDevice::load(plan, layout, excluded);
    stage->tunable()->choose(winners_);
    return stage;
  }

 private:
  Winners winners_;
};

// At Gemma 4 E2B's size, with the candidates that only tuning takes. Each product rounds what the op computed itself.
TEST(Verify, RaisesNoAlarmOnATunedAdapter) {
  constexpr std::uint32_t width = 1536;
  RandomTensors random;
  random.add_matrix("down", WeightType::q4_k, 256, width);
  random.add_matrix("up", WeightType::q4_k, width, 256);
  Builder b(random.tensors());
  const WeightId scale = b.constant("scale", random.gaussian(width, 1, 0.3F));
  const op::Adapter adapter{b.input(width),
                            b.input(width),
                            scale,
                            scale,
                            1e-6F,
                            b.root().projection("down", width, 256),
                            b.root().projection("up", 256, width),
                            b.input(256)};
  const Plan plan = b.finish(b.record(adapter, width));
  const StageLayout whole{.end_op = plan.ops.size(), .capacity = {.rows = 7, .output_rows = 7}};
  const verify::Trial trial = verify::kernel_trial(plan, whole, Depth::full);

  const std::vector<Variant> variants = device_under_test().variants();
  const std::string best = "adapter." + std::ranges::find(variants, "adapter", &Variant::kernel)->rung;
  for (const bool ever_at_once : {false, true}) {
    const std::string problem = "adapter Q4_K 1536x256 Q4_K 256x1536 ";
    Winners winners = {{problem + "1", "in steps"}, {problem + "2", "in steps"}};
    if (ever_at_once) winners[problem + "8"] = best;
    TunedDevice device(winners);
    const verify::Outcome outcome = verify::run_trial(trial, device, {});
    EXPECT_TRUE(outcome.finished);
    ASSERT_FALSE(outcome.fault) << outcome.fault->evidence;
    const auto is_adapter = [](const verify::Margin& margin) { return margin.variant.kernel == "adapter"; };
    EXPECT_EQ(std::ranges::any_of(outcome.margins, is_adapter), ever_at_once);
  }
}

}  // namespace
}  // namespace candor::test
