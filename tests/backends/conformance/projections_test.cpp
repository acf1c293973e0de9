#include <gtest/gtest.h>

#include "backends/conformance/trials.h"

namespace candor::test {
namespace {

class EachWeightType : public testing::TestWithParam<WeightType> {
 protected:
  // An odd number of blocks, and more than the 512 columns that tiles are commonly deep.
  static std::uint32_t columns() {
    const std::uint32_t block = traits(GetParam()).block_weights;
    return block == 1 ? 549 : block == 32 ? 19 * 32 : 3 * 256;
  }

  RandomTensors random;
};

INSTANTIATE_TEST_SUITE_P(Conformance, EachWeightType, testing::ValuesIn(every_type()),
                         [](const auto& type) { return std::string(traits(type.param).name); });

TEST_P(EachWeightType, Embeds) {
  random.add_matrix("table", GetParam(), 45, columns());
  Builder b(random.tensors());
  const Plan plan = b.finish(b.root().embed("table", 45, columns()));
  expect_matches_reference(plan, {{make_step(1, 45)}, {make_step(67, 45)}}, {.tolerance = 1e-6});
}

TEST_P(EachWeightType, MultipliesWithBiasAndResidual) {
  random.add_matrix("matrix", GetParam(), 141, columns());
  random.add_vector("matrix.bias", 141, 0);
  Builder b(random.tensors());
  const Value in = b.input(columns());
  Value sum = b.input(141);
  sum += b.root().linear(in, "matrix", 141);
  const Plan plan = b.finish(sum);
  expect_matches_reference(plan, row_trials(random, plan), {fp32_tolerance});
}

TEST_P(EachWeightType, MultipliesOneBlock) {
  const std::uint32_t block = std::max(traits(GetParam()).block_weights, 2U);
  random.add_matrix("matrix", GetParam(), 19, block);
  Builder b(random.tensors());
  const Plan plan = b.finish(b.root().linear(b.input(block), "matrix", 19));
  expect_matches_reference(plan, row_trials(random, plan, {1, 33}), {fp32_tolerance});
}

Plan gated_plan(RandomTensors& random, WeightType gate, WeightType up, std::uint32_t rows, std::uint32_t columns) {
  random.add_matrix("gate", gate, rows, columns);
  random.add_matrix("up", up, rows, columns);
  if (gate != up) {
    random.add_vector("gate.bias", rows, 0);
    random.add_vector("up.bias", rows, 0);
  }
  Builder b(random.tensors());
  const op::GatedMatMul gated{.in = b.input(columns),
                              .gate = b.root().projection("gate", columns, rows),
                              .up = b.root().projection("up", columns, rows)};
  return b.finish(b.record(gated, rows));
}

TEST_P(EachWeightType, Gates) {
  const Plan plan = gated_plan(random, GetParam(), GetParam(), 77, columns());
  expect_matches_reference(plan, row_trials(random, plan, {1, 3, 37}), {fp32_tolerance});
}

TEST(Conformance, GatesWithBiasesAndTwoWeightTypes) {
  for (const WeightType up : {WeightType::q6_k, WeightType::f16}) {
    RandomTensors random;
    const Plan plan = gated_plan(random, WeightType::q4_k, up, 77, 512);
    expect_matches_reference(plan, row_trials(random, plan, {1, 3, 37}), {fp32_tolerance});
  }
}

TEST(Conformance, MultipliesSegmentsOfDifferentTypes) {
  RandomTensors random;
  random.add_matrix("q", WeightType::q4_k, 70, 256);
  random.add_matrix("k", WeightType::f16, 7, 256);
  random.add_matrix("v", WeightType::q6_k, 34, 256);
  random.add_vector("v.bias", 34, 0);
  Builder b(random.tensors());
  const Scope root = b.root();
  const Value in = b.input(256);
  Value sum = b.input(111);
  sum += b.matmul(in, {root.projection("q", 256, 70), root.projection("k", 256, 7), root.projection("v", 256, 34)});
  const Plan plan = b.finish(sum);
  expect_matches_reference(plan, row_trials(random, plan, {1, 3, 37, 261}), {fp32_tolerance});
}

TEST(Conformance, MultipliesZerosAndHugeActivations) {
  RandomTensors random;
  random.add_matrix("matrix", WeightType::q8_0, 19, 256);
  Builder b(random.tensors());
  const Plan plan = b.finish(b.root().linear(b.input(256), "matrix", 19));
  std::vector<Trial> trials = row_trials(random, plan, {1, 1, 20, 20});
  // Sums far beyond f16's range show any accumulator or scale that is narrower than fp32.
  for (std::size_t i = 0; i < trials.size(); ++i) {
    for (float& value : trials[i].inputs[0]) value *= i % 2 == 0 ? 0 : 0x1p30F;
  }
  expect_matches_reference(plan, trials, {fp32_tolerance});
}

TEST(Conformance, GatesWithOtherActivationsAndFactors) {
  for (const Activation activation : {Activation::gelu, Activation::clamped_silu}) {
    RandomTensors random;
    Plan plan = gated_plan(random, WeightType::q8_0, WeightType::f16, 21, 64);
    auto& gated = std::get<op::GatedMatMul>(plan.ops.back());
    gated.activation = activation;
    gated.gate.factor = 5;
    gated.up.factor = -7;
    expect_matches_reference(plan, row_trials(random, plan, {1, 37}), {fp32_tolerance});
  }
}

TEST(Conformance, MultipliesInterleavedRowsWithAFactor) {
  RandomTensors random;
  random.add_matrix("both", WeightType::q8_0, 2 * 90, 64);
  Builder b(random.tensors());
  auto [first, second] = b.root().interleaved("both", 64, 90, 18);
  second.factor = -0.3F;
  const Plan plan = b.finish(b.matmul(b.input(64), {second, first}));
  expect_matches_reference(plan, row_trials(random, plan, {1, 37}), {fp32_tolerance});
}

}  // namespace
}  // namespace candor::test
