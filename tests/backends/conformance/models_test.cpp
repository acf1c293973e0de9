#include <gtest/gtest.h>

#include "backends/conformance/trials.h"
#include "base/units.h"
#include "models/model.h"
#include "plan/ranking.h"

namespace candor::test {
namespace {

std::vector<Trial> conversation(std::uint32_t vocabulary) {
  std::vector<Trial> trials = {
      {make_step({{.rows = 37, .pages = {1}}}, vocabulary)},
      {make_step({{.rows = 30, .first_position = 37, .pages = {1, 2}}, {.rows = 3, .pages = {0}}}, vocabulary)},
      {make_step({{.rows = 1, .first_position = 67, .pages = {1, 2}}}, vocabulary)},
      {make_step({{.rows = 1, .first_position = 68, .pages = {1, 2}}}, vocabulary)},
      {make_step({{.rows = 1, .first_position = 3, .pages = {0}}, {.rows = 1, .first_position = 69, .pages = {1, 2}}},
                 vocabulary)},
  };
  for (Trial& trial : trials) {
    for (SequenceRun& run : trial.step.runs) {
      for (const std::uint32_t page : run.pages) run.window_pages.push_back(2 - page);
      run.state_from = run.state_to = run.pages.front();
    }
  }
  trials[0].step.output_rows = {};
  trials[1].step.output_rows = {0, 29, 32};
  return trials;
}

void expect_model_matches(const TinyShape& shape, const Comparison& comparison) {
  TinyModel tiny(shape);
  const Model model =
      build_model(tiny.metadata, tiny.weights.tensors(), {.embeddings = is_embedding_model(tiny.metadata)});
  expect_matches_reference(model.plan, conversation(shape.vocabulary), comparison);
}

class EachArchitecture : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Conformance, EachArchitecture, testing::ValuesIn(tiny_architectures()));

TEST_P(EachArchitecture, Runs) {
  expect_model_matches({.architecture = GetParam(),
                        .width = 40,
                        .ffn_width = 52,
                        .heads = 6,
                        .head_width = 12,
                        .types = {WeightType::f16},
                        .tied_embeddings = GetParam() == "qwen3"},
                       {f16_cache_tolerance});
}

TEST(Conformance, RunsAModelThatMixesTypes) {
  using enum WeightType;
  expect_model_matches({.types = {q6_k, q4_k, iq4_xs, q3_k, bf16, iq2_s, q8_0}, .tied_embeddings = true},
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
  // This makes the cache too large to bind as well.
  trials.push_back({make_step({{.rows = 1, .pages = {20}, .window_pages = {0}}}, 2999)});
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
  std::vector<Variant> unreached = device.variants();
  // Between them these two use every kernel.
  for (const char* architecture : {"qwen35moe", "gemma4"}) {
    TinyModel tiny({.architecture = architecture,
                    .width = 64,
                    .ffn_width = 64,
                    .heads = 6,
                    .head_width = 32,
                    .layer_input_width = 32,
                    .types = {WeightType::q8_0}});
    Model model = build_model(tiny.metadata, tiny.weights.tensors());
    rank_output(model.plan);
    for (const std::vector<Variant>& excluded : ladder_descents(device)) {
      LoadedPlan loaded(
          model.plan, device,
          {.rows = 71, .output_rows = 71, .sequences = 3, .pages = 20, .window_pages = 20, .state_slots = 1}, excluded);
      for (const Variant& variant : loaded.stage().variants()) std::erase(unreached, variant);
    }
  }
  for (const Variant& variant : unreached) ADD_FAILURE() << variant.kernel << "." << variant.rung << " is never chosen";
}

}  // namespace
}  // namespace candor::test
