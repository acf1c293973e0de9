#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/conformance/harness.h"
#include "base/units.h"
#include "models/model.h"
#include "plan/builder.h"
#include "support/random_model.h"

namespace candor::test {
namespace {

// A few thousand fp32 roundings of 6e-8 each, with room for cancellation.
constexpr double fp32_tolerance = 3e-5;
// A key or value on the edge between two f16 numbers may round either way, which moves it by 2^-10.
constexpr double f16_cache_tolerance = 2e-3;
// Rounding activations to int8 adds noise of about 0.6% in each of a tiny model's nine matmuls.
constexpr double int8_model_tolerance = 5e-2;

// Each run of 32 is whole multiples of one step, 127 steps at most, so a back end that rounds activations to int8
// loses nothing and can be held to fp32's tolerance. Steps vary widely, as they do around outliers.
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

// Trials for a plan without a cache, around the row counts at which back ends change kernel or tile.
std::vector<Trial> row_trials(RandomTensors& random, const Plan& plan,
                              const std::vector<std::uint32_t>& row_counts = {1, 2, 3, 4, 5, 8, 17, 71}) {
  std::vector<Trial> trials;
  for (const std::uint32_t rows : row_counts) {
    Trial& trial = trials.emplace_back(Trial{make_step(rows)});
    for (const ValueId input : plan.inputs)
      trial.inputs.push_back(int8_exact_activations(random, rows, plan.values[input].width));
  }
  return trials;
}

std::vector<WeightType> every_type() {
  std::vector<WeightType> all;
  for (const WeightTraits& row : weight_types()) all.push_back(row.type);
  return all;
}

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

TEST(Conformance, Normalizes) {
  for (const std::uint32_t width : {2, 70, 1031}) {
    RandomTensors random;
    random.add_vector("scale.weight", width, 1);
    Builder b(random.tensors());
    const Plan plan = b.finish(b.root().norm(b.input(width), "scale", 0.01F));
    expect_matches_reference(plan, row_trials(random, plan, {1, 5, 71}), {fp32_tolerance});
  }
}

TEST(Conformance, SelectsRows) {
  RandomTensors random;
  Builder b({});
  const Plan plan = b.finish(b.input(37));
  std::vector<Trial> trials = row_trials(random, plan, {1, 70, 70, 9});
  trials[1].step.output_rows = {0, 31, 32, 69};
  trials[2].step.output_rows = {};
  trials[3].step.output_rows = {8};
  expect_matches_reference(plan, trials, {.tolerance = 0});
}

struct HeadShape {
  std::uint32_t heads, kv_heads, head_width, rope_dimensions;
  RopePairs pairs;
  bool norm;

  std::uint32_t qkv_width() const { return (heads + 2 * kv_heads) * head_width; }
};

// From the queries, keys and values to the turned queries or, with `attend`, to the attention's result.
Plan attention_plan(RandomTensors& random, const HeadShape& shape, bool attend) {
  Builder b({});
  std::vector<float> frequencies(shape.rope_dimensions / 2);
  for (std::size_t i = 0; i < frequencies.size(); ++i) {
    frequencies[i] = std::pow(10000.0F, -static_cast<float>(i) / static_cast<float>(frequencies.size()));
  }
  op::RopeStore store{.in = b.input(shape.qkv_width()),
                      .rope = {shape.pairs, shape.rope_dimensions, b.constant("frequencies", frequencies), 1.1F},
                      .cache = b.cache({shape.kv_heads, shape.head_width})};
  if (shape.norm) {
    store.norm = {b.constant("query scale", random.gaussian(shape.head_width, 1, 0.2F)),
                  b.constant("key scale", random.gaussian(shape.head_width, 1, 0.2F)), 0.01F};
  }
  const Value queries = b.record(store, std::uint64_t{shape.heads} * shape.head_width);
  if (!attend) return b.finish(queries);
  const float scale = 1.5F / std::sqrt(static_cast<float>(shape.head_width));
  return b.finish(b.record(op::Attention{.in = queries, .cache = store.cache, .scale = scale}, queries.width()));
}

Trial qkv_trial(RandomTensors& random, const HeadShape& shape, std::vector<SequenceRun> runs) {
  Trial trial{make_step(std::move(runs))};
  trial.inputs = {random.gaussian(trial.step.tokens.size() * shape.qkv_width())};
  return trial;
}

class EachHeadShape : public testing::TestWithParam<HeadShape> {
 protected:
  RandomTensors random;
};

INSTANTIATE_TEST_SUITE_P(Conformance, EachHeadShape,
                         testing::Values(HeadShape{3, 3, 6, 6, RopePairs::halves, false},
                                         HeadShape{9, 3, 64, 64, RopePairs::adjacent, false},
                                         HeadShape{4, 2, 80, 32, RopePairs::halves, true},
                                         HeadShape{7, 1, 128, 128, RopePairs::halves, true},
                                         HeadShape{19, 1, 20, 12, RopePairs::adjacent, true},
                                         HeadShape{1, 1, 512, 512, RopePairs::adjacent, false}),
                         [](const auto& shape) {
                           return std::to_string(shape.param.heads) + "x" + std::to_string(shape.param.head_width);
                         });

TEST_P(EachHeadShape, TurnsQueries) {
  const Plan plan = attention_plan(random, GetParam(), false);
  expect_matches_reference(plan,
                           {qkv_trial(random, GetParam(), {{.rows = 1, .pages = {0}}}),
                            qkv_trial(random, GetParam(), {{.rows = 70, .pages = {1, 0}}})},
                           {fp32_tolerance});
}

TEST(Conformance, TurnsQueriesAtLatePositions) {
  RandomTensors random;
  const HeadShape shape{2, 1, 16, 16, RopePairs::halves, false};
  SequenceRun late{.rows = 3, .first_position = 131'000, .pages = std::vector<std::uint32_t>(2047)};
  std::iota(late.pages.begin(), late.pages.end(), 0);
  expect_matches_reference(attention_plan(random, shape, false), {qkv_trial(random, shape, {late})}, {fp32_tolerance});
}

TEST_P(EachHeadShape, AttendsOverRaggedSequencesOnScatteredPages) {
  const Plan plan = attention_plan(random, GetParam(), true);
  const auto trial = [&](std::vector<SequenceRun> runs) { return qkv_trial(random, GetParam(), std::move(runs)); };
  // Pages come back from other sequences with whatever those left in them.
  Trial poison = trial({{.rows = 128, .pages = {0, 1}}});
  std::ranges::fill(poison.inputs[0], NAN);
  poison.checked = false;
  std::vector<Trial> trials(3, poison);
  trials[1].step.runs[0].pages = {2, 3};
  trials[2].step.runs[0].pages = {4, 5};

  trials.push_back(trial({{.rows = 1, .pages = {2}}}));
  trials.push_back(trial({{.rows = 70, .pages = {4, 1}}, {.rows = 5, .first_position = 1, .pages = {2}}}));
  trials.push_back(trial({{.rows = 1, .first_position = 70, .pages = {4, 1}}}));
  trials.push_back(trial({{.rows = 1, .first_position = 6, .pages = {2}},
                          {.rows = 63, .pages = {5}},
                          {.rows = 60, .first_position = 71, .pages = {4, 1, 3}}}));
  trials.push_back(trial({{.rows = 1, .first_position = 63, .pages = {5}},
                          {.rows = 1, .first_position = 131, .pages = {4, 1, 3}},
                          {.rows = 2, .first_position = 7, .pages = {2}}}));
  trials.push_back(trial({{.rows = 1, .first_position = 64, .pages = {5, 0}}}));
  expect_matches_reference(plan, trials, {f16_cache_tolerance});
}

TEST(Conformance, AttendsDeepInTheContext) {
  RandomTensors random;
  const HeadShape shape{2, 1, 16, 16, RopePairs::halves, false};
  const Plan plan = attention_plan(random, shape, true);
  std::vector<Trial> trials;
  std::uint32_t position = 0;
  for (const std::uint32_t rows : {300, 300, 300, 300, 1, 3, 40, 1}) {
    SequenceRun run{.rows = rows, .first_position = position};
    position += rows;
    for (std::uint32_t page = 0; page * page_tokens < position; ++page) run.pages.push_back(page * 7 % 20);
    trials.push_back(qkv_trial(random, shape, {run}));
  }
  expect_matches_reference(plan, trials, {f16_cache_tolerance});
}

std::vector<Trial> conversation(std::uint32_t vocabulary) {
  std::vector<Trial> trials = {
      {make_step({{.rows = 37, .pages = {1}}}, vocabulary)},
      {make_step({{.rows = 30, .first_position = 37, .pages = {1, 2}}, {.rows = 3, .pages = {0}}}, vocabulary)},
      {make_step({{.rows = 1, .first_position = 67, .pages = {1, 2}}}, vocabulary)},
      {make_step({{.rows = 1, .first_position = 68, .pages = {1, 2}}}, vocabulary)},
      {make_step({{.rows = 1, .first_position = 3, .pages = {0}}, {.rows = 1, .first_position = 69, .pages = {1, 2}}},
                 vocabulary)},
  };
  trials[0].step.output_rows = {};
  trials[1].step.output_rows = {0, 29, 32};
  return trials;
}

void expect_model_matches(const TinyShape& shape, const Comparison& comparison) {
  TinyModel tiny(shape);
  const Model model = build_model(tiny.metadata, tiny.weights.tensors());
  expect_matches_reference(model.plan, conversation(shape.vocabulary), comparison);
}

TEST(Conformance, RunsEachArchitecture) {
  for (const std::string architecture : {"llama", "qwen2", "qwen3"}) {
    SCOPED_TRACE(architecture);
    expect_model_matches({.architecture = architecture,
                          .width = 40,
                          .ffn_width = 52,
                          .heads = 6,
                          .head_width = 12,
                          .types = {WeightType::f16},
                          .tied_embeddings = architecture == "qwen3"},
                         {f16_cache_tolerance});
  }
}

TEST(Conformance, RunsAModelThatMixesEveryType) {
  expect_model_matches({.types = every_type()}, {int8_model_tolerance});
  expect_model_matches({.types = {WeightType::q6_k, WeightType::q4_k}, .tied_embeddings = true},
                       {int8_model_tolerance});
}

TEST(Conformance, RunsAModelWhoseTensorsExceedTheBindingLimit) {
  Device& device = device_under_test();
  if (device.info().max_region_bytes == DeviceInfo().max_region_bytes) GTEST_SKIP() << "this device binds any size";
  TinyModel tiny({.vocabulary = 2999,
                  .layers = 1,
                  .width = 512,
                  .ffn_width = 1100,
                  .heads = 8,
                  .kv_heads = 8,
                  .types = {WeightType::f32, WeightType::f32, WeightType::f16},
                  .tied_embeddings = true});
  const Model model = build_model(tiny.metadata, tiny.weights.tensors());
  std::vector<Trial> trials = conversation(2999);
  trials.push_back({make_step({{.rows = 1, .pages = {20}}}, 2999)});  // Makes the cache too large to bind as well.
  const std::uint64_t limit_bytes = 900 * KiB;

  const LoadedPlan loaded(model.plan, device, {.rows = 1, .output_rows = 1, .sequences = 1, .pages = 21}, {},
                          limit_bytes);
  EXPECT_GT(loaded.layout().weights[std::get<op::Embed>(model.plan.ops.front()).table].size(), 1);
  EXPECT_GT(loaded.layout().caches.front().size(), 1);
  expect_matches_reference(model.plan, trials, {f16_cache_tolerance, limit_bytes});
}

TEST(Conformance, KeepsTwoStepsInFlight) {
  TinyModel tiny({.width = 64, .ffn_width = 64, .head_width = 16});
  const Model model = build_model(tiny.metadata, tiny.weights.tensors());
  const Capacity capacity{.rows = 40, .output_rows = 40, .sequences = 1, .pages = 2};
  const Step first = make_step({{.rows = 40, .pages = {1}}}, 301);
  const Step second = make_step({{.rows = 40, .first_position = 40, .pages = {1, 0}}}, 301);

  LoadedPlan one_by_one(model.plan, device_under_test(), capacity);
  const std::vector<float> expected_first = one_by_one.run(first);
  const std::vector<float> expected_second = one_by_one.run(second);

  LoadedPlan together(model.plan, device_under_test(), capacity);
  std::vector<float> first_logits(expected_first.size());
  std::vector<float> second_logits(expected_second.size());
  const Ticket first_ticket = together.stage().submit(first, {}, std::vector{first_logits.data()});
  const Ticket second_ticket = together.stage().submit(second, {}, std::vector{second_logits.data()});
  together.stage().wait(first_ticket);
  together.stage().wait(second_ticket);
  EXPECT_EQ(relative_error(first_logits, expected_first), 0);
  EXPECT_EQ(relative_error(second_logits, expected_second), 0);
}

TEST(Conformance, ReachesEveryVariant) {
  Device& device = device_under_test();
  TinyModel tiny({.types = every_type()});
  const Model model = build_model(tiny.metadata, tiny.weights.tensors());
  std::vector<Variant> unreached = device.variants();
  for (const std::vector<Variant>& excluded : ladder_descents(device)) {
    LoadedPlan loaded(model.plan, device, {.rows = 71, .output_rows = 71, .sequences = 3, .pages = 20}, excluded);
    for (const Variant& variant : loaded.stage().variants()) std::erase(unreached, variant);
  }
  for (const Variant& variant : unreached) ADD_FAILURE() << variant.kernel << "." << variant.rung << " is never chosen";
}

}  // namespace
}  // namespace candor::test
