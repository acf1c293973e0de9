// Whatever the scheduler shares, drafts, pauses or reads from the disk, a job sees the logits that it would see alone.
#include "engine/scheduler.h"

#include <fstream>

#include "base/disk.h"
#include "base/units.h"
#include "engine/drafting_fixture.h"

namespace candor::test {
namespace {

struct Outcome {
  std::vector<Token> tokens;
  std::size_t prompt_tokens = 0;
  Logits logits;
  std::optional<std::size_t> cached;
  DraftCounts drafts;
  int beginnings = 0;
  bool is_cancelled = false;
};

// Its reply is given, so that rounding cannot lead two runs apart.
class ScriptedJob final : public Job {
 public:
  explicit ScriptedJob(Outcome& outcome) : outcome_(outcome) {}

  bool is_cancelled() const override { return outcome_.is_cancelled; }
  void begin() override { ++outcome_.beginnings; }
  std::optional<Token> pick(const LogitRow& logits, std::span<const Token> history) override {
    outcome_.logits.insert(outcome_.logits.end(), logits.values.begin(), logits.values.end());
    if (history.size() == outcome_.tokens.size()) return std::nullopt;
    return outcome_.tokens[history.size()];
  }
  void finish(std::size_t cached_tokens, DraftCounts drafts) override {
    outcome_.cached = cached_tokens;
    outcome_.drafts = drafts;
  }

 private:
  Outcome& outcome_;
};

std::vector<Token> operator+(std::vector<Token> first, const std::vector<Token>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class SchedulerTest : public DraftingFixture, public testing::WithParamInterface<Pairing> {
 protected:
  SchedulerTest() : DraftingFixture(GetParam()) {}

  void start(std::uint32_t context, std::uint64_t disk_bytes = 0) {
    scheduler.reset();
    engine.emplace(file(), drafting({.context = context, .batch_rows = 128, .sequences = 3, .caches_prefixes = true}),
                   std::vector<DeviceShare>{{cpu, 1}, {cpu::make_device(1), 2}});
    scheduler.emplace(*engine, DiskCacheSettings{disk.path(), disk_bytes, "tiny"});
  }

  Outcome& add(const std::vector<Token>& tokens, std::size_t reply_tokens = 3,
               std::optional<std::size_t> preamble = {}) {
    Outcome& outcome = outcomes.emplace_back(Outcome{tokens + refrain(reply_tokens), tokens.size()});
    scheduler->add({tokens, true, preamble}, std::make_unique<ScriptedJob>(outcome));
    return outcome;
  }

  void drain() {
    while (scheduler->running() + scheduler->waiting() > 0) scheduler->step();
  }

  // How many of the prompt's tokens were computed.
  std::size_t run(const std::vector<Token>& tokens, std::size_t reply_tokens = 3,
                  std::optional<std::size_t> preamble = {}) {
    const Outcome& outcome = add(tokens, reply_tokens, preamble);
    drain();
    return tokens.size() - outcome.cached.value();
  }

  void TearDown() override {
    Engine alone = load({.context = 4096});
    for (const Outcome& outcome : outcomes) {
      if (outcome.is_cancelled) continue;
      const Logits expected = from_token(feed(alone, outcome.tokens), outcome.prompt_tokens - 1);
      ASSERT_EQ(outcome.logits.size(), expected.size());
      EXPECT_LT(relative_error(outcome.logits, expected), rounding);
    }
    scheduler.reset();
    EXPECT_EQ(engine->pools().pages.free(), engine->capacity().pages);
    EXPECT_EQ(engine->pools().window_pages.free(), engine->capacity().window_pages);
    EXPECT_EQ(engine->pools().states.free(), engine->capacity().state_slots);
  }

  TemporaryFolder disk;
  std::list<Outcome> outcomes;
  std::optional<Engine> engine;
  std::optional<Scheduler> scheduler;
};

INSTANTIATE_TEST_SUITE_P(DenseWindowedAndRecurrent, SchedulerTest,
                         testing::Values(Pairing{"llama", "lookup"}, Pairing{"gemma3", "lookup"},
                                         Pairing{"qwen35", "block"}, Pairing{"llama", "qwen35"}));

TEST_P(SchedulerTest, ATurnComputesOnlyWhatIsNewDespiteSideRequests) {
  start(4096);
  std::vector<Token> conversation = text(1100);
  const std::vector<Token> opening = text(5, 7);  // Of the reply, which the next prompt does not repeat.
  run(conversation + opening);
  for (unsigned turn = 0; turn < 6; ++turn) {
    run(text(200, 100 + turn), 70);
    run(text(550, 200 + turn));
    run(text(550, 300 + turn));
    conversation = conversation + text(91, 10 + turn);
    EXPECT_LE(run(conversation + opening), 91 + opening.size() + page_tokens) << turn;
  }
}

TEST_P(SchedulerTest, AReplyIsCachedToo) {
  start(1024);
  run(text(100), 200);
  EXPECT_LE(run(outcomes.back().tokens + text(10, 2)), 10 + page_tokens);
}

TEST_P(SchedulerTest, StreamsThatDraftLeaveOnlyTheirOwnTokensInTheCache) {
  start(2048);
  for (unsigned seed = 2; seed < 5; ++seed) add(text(64) + text(10 * seed, seed), 200);
  drain();
  for (const Outcome& outcome : std::list(outcomes)) {
    EXPECT_GT(outcome.drafts.accepted, 0);
    EXPECT_GT(outcome.drafts.drafted, outcome.drafts.accepted);
    EXPECT_LE(run(outcome.tokens + text(10, 2)), 10 + page_tokens);
  }
}

TEST_P(SchedulerTest, AnotherConversationSharesTheSystemPrompt) {
  start(4096);
  run(text(1100) + text(500, 2), 3, 1100);
  EXPECT_LE(run(text(1100) + text(50, 3)), 50 + page_tokens);
}

TEST_P(SchedulerTest, PromptsThatArriveTogetherShareTheirStart) {
  start(2048);
  for (unsigned seed = 2; seed < 7; ++seed) add(text(1100) + text(20, seed), 30, 1100);
  drain();
  std::size_t computed = 0;
  for (const Outcome& outcome : outcomes) computed += outcome.prompt_tokens - outcome.cached.value();
  EXPECT_LE(computed, 1100 + 5 * (20 + page_tokens));
}

TEST_P(SchedulerTest, AStreamGetsATokenAtEveryStepOfAnotherPrompt) {
  start(2048);
  const Outcome& stream = add(text(10, 2), 200);
  scheduler->step();
  const Outcome& other = add(text(1500));
  std::size_t steps = 1;
  for (; other.logits.empty(); ++steps) scheduler->step();
  EXPECT_GT(steps, 1500 / 128);
  EXPECT_EQ(stream.logits.size(), 50 * steps);
  drain();
}

TEST_P(SchedulerTest, WhenThePoolIsFullTheNewestWaitsAndNoneFails) {
  start(512);
  for (unsigned seed = 1; seed < 5; ++seed) add(text(60, seed), 452);
  drain();
  EXPECT_EQ(outcomes.front().beginnings, 1);
  EXPECT_GT(std::next(outcomes.begin(), 2)->beginnings, 1);
}

TEST_P(SchedulerTest, ACancelledPromptIsFreedAtOnceAndKeepsItsWork) {
  start(2048);
  Outcome& cancelled = add(text(1500));
  while (engine->pools().pages.free() + 10 > engine->capacity().pages) scheduler->step();
  cancelled.is_cancelled = true;
  scheduler->step();
  EXPECT_EQ(scheduler->running(), 0);
  EXPECT_LE(run(text(1500)), 1500 - 9 * page_tokens);
}

TEST_P(SchedulerTest, ALongPrefixOutlivesTheEngineUnlessItIsDamaged) {
  const auto restart = [&] {
    scheduler->save([] { return false; });
    start(2048, GiB);
  };
  start(2048, GiB);
  run(text(500, 2));
  restart();
  EXPECT_TRUE(list_folder(disk.path()).empty());
  run(text(1200));
  restart();
  if (this_platform != Platform::windows) {  // There it has the rights of the user's own folder.
    EXPECT_EQ(std::filesystem::status(disk.path()).permissions(), std::filesystem::perms::owner_all);
  }
  EXPECT_LE(run(text(1200) + text(30, 3)), 30 + page_tokens);
  restart();
  for (const auto& path : list_folder(disk.path())) std::fstream(path, std::ios::in | std::ios::out).write("damage", 6);
  EXPECT_EQ(run(text(1200)), 1200);
}

TEST_P(SchedulerTest, AnEvictedPrefixComesBackFromTheDisk) {
  start(1280, GiB);
  run(text(1200));
  run(text(1200, 2));
  EXPECT_LE(run(text(1200)), page_tokens);
}

TEST_P(SchedulerTest, TheDiskKeepsTheLatestPrefixesWithinItsLimit) {
  const auto disk_bytes = [&] {
    std::uint64_t bytes = 0;
    for (const auto& path : list_folder(disk.path())) bytes += file_bytes(path).value();
    return bytes;
  };
  start(1280, GiB);
  run(text(1200));
  scheduler->save([] { return false; });
  const std::uint64_t limit = disk_bytes() * 3 / 2;
  start(1280, limit);
  run(text(1200, 2));
  scheduler->save([] { return false; });
  EXPECT_LE(disk_bytes(), limit);
  start(1280, limit);
  EXPECT_LE(run(text(1200, 2)), page_tokens);
}

}  // namespace
}  // namespace candor::test
