// The check at load must never accuse a healthy device. tests/faults shows that it catches a sick one.
#include <gtest/gtest.h>

#include <algorithm>

#include "backends/conformance/harness.h"
#include "models/model.h"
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

}  // namespace
}  // namespace candor::test
