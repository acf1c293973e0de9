#include "tuning/tune.h"

#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/disk.h"
#include "base/file.h"
#include "base/file_lock.h"
#include "base/log.h"
#include "base/signals.h"
#include "device/device_fault.h"
#include "mock_card.h"
#include "models/model.h"
#include "placement/placement.h"
#include "support/expect_error.h"
#include "support/files.h"
#include "support/random_model.h"
#include "support/variables.h"

namespace candor::tuning {
namespace {

const std::string setting = "a card and its driver";
constexpr Seconds plenty = std::chrono::hours(1);

class Tune : public testing::Test {
 protected:
  void SetUp() override {
    test::set_variable("CANDOR_HOME", home.path().string());
    log::set_verbosity(log::Verbosity::quiet);
    log::copy_notices_to([this](std::string_view notice) { notices += notice; });
    use("llama");
  }
  void TearDown() override { log::copy_notices_to({}); }

  void use(const std::string& architecture) {
    tiny.emplace(
        test::TinyShape{.architecture = architecture, .layers = 4, .width = 64, .ffn_width = 128, .head_width = 32});
    plan =
        build_model(tiny->metadata, tiny->weights.tensors(), {.embeddings = is_embedding_model(tiny->metadata)}).plan;
    const LayerSpan whole{&card, 4};
    const Capacity capacity{
        .rows = 9, .output_rows = 2, .sequences = 2, .pages = 8, .window_pages = 8, .state_slots = 2};
    stages = place(plan, {&whole, 1}, {.capacity = capacity, .keep_mapped = false});
  }

  Subject subject() { return {plan, stages, card, {}}; }
  Winners load(Seconds limit = plenty) {
    card.timed.clear();
    card.loads = 0;
    notices.clear();
    return tune_at_load(subject(), setting, limit);
  }

  test::TemporaryFolder home;
  test::MockCard card;
  std::optional<test::TinyModel> tiny;
  Plan plan;
  std::vector<StageLayout> stages;
  std::string notices;
};

TEST_F(Tune, EveryOpOfEveryArchitectureCanBeTunedAndChecked) {
  for (const std::string& architecture : test::tiny_architectures()) {
    use(architecture);
    card.peak_bytes = 0;
    const Report report = tune_thoroughly(subject(), setting, plenty, true);
    EXPECT_GE(report.findings.size(), 10) << architecture;
    for (const Finding& finding : report.findings)
      EXPECT_EQ(finding.record.winner, "fastest") << architecture << ": " << finding.problem.name;
    std::uint64_t planned = 0;
    for (const Arena& arena : stages.front().arenas) planned += arena.bytes;
    EXPECT_EQ(card.peak_bytes, planned) << architecture;
  }
  EXPECT_EQ(notices, "");
}

TEST_F(Tune, TheWeightiestGoesFirstAndALaterLoadRunsNothing) {
  const Winners winners = load();
  EXPECT_TRUE(card.timed.at(0).starts_with("GatedMatMul") || card.timed.at(0) == "MatMul 256 more") << card.timed[0];
  EXPECT_LT(std::ranges::find(card.timed, "GatedMatMul 128 1"), std::ranges::find(card.timed, "Norm 64 1"));
  EXPECT_EQ(winners.size(), card.timed.size());
  EXPECT_EQ(load(), winners);
  EXPECT_EQ(card.loads, 0);
  tune_at_load(subject(), "another driver", plenty);
  EXPECT_EQ(card.timed.size(), winners.size());
}

TEST_F(Tune, ACandidateThatIsWrongInAnyCheckedStepGivesWayToTheNext) {
  card.is_wrong = [](const Op& op, const Step& step) {
    return (std::holds_alternative<op::GatedMatMul>(op) && step.tokens.size() == 2) ||
           (std::holds_alternative<op::Attention>(op) && step.runs.front().first_position > 400);
  };
  const Winners winners = load();
  EXPECT_EQ(winners.at("GatedMatMul 128 1"), "fastest");
  for (const char* problem : {"GatedMatMul 128 more", "Attention 128 1", "Attention 128 more"}) {
    EXPECT_EQ(winners.at(problem), "fast") << problem;
    EXPECT_NE(notices.find(fmt::format("\"fastest\" is fastest for \"{}\"", problem)), std::string::npos) << notices;
  }
}

TEST_F(Tune, AStoredWinnerIsCheckedAgainWhereItsCodeDiffers) {
  load();
  for (Op& op : plan.ops) {
    if (auto* gated = std::get_if<op::GatedMatMul>(&op)) gated->activation = Activation::sigmoid;
  }
  card.is_wrong = [](const Op&, const Step& step) { return step.tokens.size() == 1; };
  const Winners unchecked = load(Seconds(0));
  EXPECT_FALSE(unchecked.contains("GatedMatMul 128 1"));
  EXPECT_TRUE(unchecked.contains("Norm 64 1"));

  const Winners winners = load();
  EXPECT_EQ(winners.at("GatedMatMul 128 1"), "fast");
  EXPECT_EQ(winners.at("GatedMatMul 128 more"), "fastest");
  EXPECT_EQ(card.timed, std::vector<std::string>{"GatedMatMul 128 1"});
}

TEST_F(Tune, WhatALoadHasNoTimeForIsLeftToTheCommand) {
  // After a piece of work this long, there is no room for two more.
  card.before_timing = [] { std::this_thread::sleep_for(std::chrono::milliseconds(350)); };
  EXPECT_EQ(load(Seconds(1)), Winners());
  EXPECT_LE(card.timed.size(), 1);
  card.before_timing = [] {};
  load();
  EXPECT_EQ(card.loads, 0);

  const Report report = tune_thoroughly(subject(), setting, plenty, false);
  EXPECT_EQ(load().size(), report.findings.size());
  EXPECT_NEAR(report.savings.front().seconds, 0.02 * static_cast<double>(plan.ops.size()), 1e-9);
}

TEST_F(Tune, ASoftwareDriverIsTimedOnlyOnRequest) {
  card.is_software = true;
  EXPECT_EQ(load(), Winners());
  EXPECT_EQ(card.loads, 0);
  EXPECT_TRUE(std::filesystem::is_empty(home.path()));
  const Report report = tune_thoroughly(subject(), setting, plenty, false);
  EXPECT_EQ(load().size(), report.findings.size());
}

TEST_F(Tune, ADamagedFileIsNoticedAndReplaced) {
  const Winners winners = load();
  const std::filesystem::path path = Records::path_for(setting);
  const std::string whole = read_file(path, 1 << 20);
  std::string edited = whole;
  edited.replace(edited.find("fastest"), 7, "fast");
  for (const std::string& text :
       {edited, whole.substr(0, whole.size() / 2), std::string(), "candor-tuning-2" + whole.substr(15)}) {
    write_file(path, text);
    EXPECT_EQ(load(), winners);
    EXPECT_NE(notices.find("is damaged or of another format"), std::string::npos);
    EXPECT_EQ(card.timed.size(), winners.size());
  }
}

TEST_F(Tune, WithNowhereToKeepItNothingIsTimed) {
  home.write("cache", "a file in the folder's place");
  EXPECT_EQ(load(), Winners());
  EXPECT_EQ(card.loads, 0);
  EXPECT_NE(notices.find("loaded without further tuning"), std::string::npos);
}

TEST_F(Tune, ALoadDoesNotWaitForAnotherProcess) {
  const std::filesystem::path path = Records::path_for(setting);
  make_folder(path.parent_path());
  {
    const FileLock lock(path.string() + ".lock", [] {});
    EXPECT_EQ(load(), Winners());
  }
  EXPECT_NE(load(), Winners());
}

TEST_F(Tune, CtrlCKeepsWhatWasFound) {
  card.before_timing = [&] {
    if (card.timed.size() != 3) return;
    // Windows has no Ctrl-C for one process alone.
    this_platform == Platform::windows ? void(CtrlC::note()) : void(std::raise(SIGINT));
  };
  EXPECT_THROW(load(), Stopped);
  CtrlC::forget();
  card.before_timing = [] {};
  const Winners winners = load();
  EXPECT_EQ(card.timed.size(), winners.size() - 3);
  EXPECT_EQ(notices, "");
}

TEST_F(Tune, AProblemThatLostTheDeviceIsLeftAloneUntilAReset) {
  card.before_timing = [&] {
    if (card.timed.size() == 2) throw DeviceFault("the GPU was reset");
  };
  EXPECT_ERROR(load(), "was being tuned");
  card.before_timing = [] {};
  EXPECT_EQ(load().size(), 2);
  EXPECT_EQ(card.loads, 0);
  EXPECT_NE(notices.find("keeps its default kernel"), std::string::npos);

  const std::size_t problems = tune_thoroughly(subject(), setting, plenty, false).findings.size();
  EXPECT_EQ(load().size(), problems - 1);
  tune_thoroughly(subject(), setting, plenty, true);
  EXPECT_EQ(load().size(), problems);
}

}  // namespace
}  // namespace candor::tuning
