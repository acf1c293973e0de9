// What must hold however a text reaches the model, for every kind of state that layers keep.
#include <algorithm>
#include <map>

#include "backends/reference/reference.h"
#include "engine/embed.h"
#include "engine/fixture.h"
#include "support/expect_error.h"

namespace candor::test {
namespace {

class Architectures : public EngineFixture, public testing::WithParamInterface<std::string> {
 protected:
  Architectures() : EngineFixture(GetParam()) {}
};

using Generators = Architectures;
class Forgetters : public Architectures {};
class Embedders : public Architectures {};

INSTANTIATE_TEST_SUITE_P(Each, Generators,
                         testing::Values("llama", "qwen3moe", "qwen35", "qwen35moe", "gpt-oss", "gemma3", "gemma4",
                                         "muse-glimmer"));
INSTANTIATE_TEST_SUITE_P(Each, Forgetters, testing::Values("qwen35", "gemma4"));
INSTANTIATE_TEST_SUITE_P(Each, Embedders, testing::Values("bert", "nomic-bert", "qwen3"));

TEST_P(Generators, BatchingDoesNotChangeTheLogits) {
  Engine whole = load({.context = 256, .output_rows = 150});
  const Logits expected = feed(whole, prompt);
  ASSERT_EQ(expected.size(), 150 * 50);
  for (const EngineSettings& settings : {EngineSettings{.context = 150, .batch_rows = 1},
                                         EngineSettings{.context = 150, .batch_rows = 37, .output_rows = 37},
                                         EngineSettings{.context = 150, .output_rows = 7, .keep_mapped = false}}) {
    Engine engine = load(settings);
    EXPECT_LT(relative_error(feed(engine, prompt), expected), rounding);
  }
}

TEST_P(Generators, SequencesInOneBatchDoNotSeeEachOther) {
  Engine engine = load({.context = 512, .batch_rows = 48, .sequences = 4, .output_rows = 5});
  const std::vector<std::vector<Token>> texts = {text(70, 1), text(1, 2), text(130, 3), text(9, 4)};
  std::vector<Sequence> sequences;
  std::vector<Feed> feeds;
  sequences.reserve(texts.size());
  feeds.reserve(texts.size());
  for (const std::vector<Token>& tokens : texts)
    feeds.push_back({&sequences.emplace_back(engine.new_sequence()), tokens, 3});

  std::map<std::size_t, Logits> together;
  engine.evaluate(feeds, [&](std::size_t index, std::size_t /*token*/, std::span<const float> logits) {
    EXPECT_EQ(together.upper_bound(index), together.end());
    together[index].insert(together[index].end(), logits.begin(), logits.end());
  });
  sequences.clear();
  for (std::size_t index = 0; index < texts.size(); ++index) {
    const Logits alone = feed(engine, texts[index]);
    const Logits last(alone.end() - std::min<std::ptrdiff_t>(3 * 50, alone.size()), alone.end());
    EXPECT_LT(relative_error(together[index], last), rounding) << index;
  }
}

TEST_P(Generators, ASplitOverDevicesGivesTheLogitsOfOne) {
  tiny.metadata.erase("gemma4.attention.shared_kv_layers");
  const EngineSettings settings{.context = 150, .batch_rows = 16, .output_rows = 16};
  Engine one = load(settings);
  Engine three(file(), settings, {{cpu, 1}, {reference::make_device(), 1}, {cpu, 1}});
  EXPECT_LT(relative_error(feed(three, prompt), feed(one, prompt)), rounding);
}

TEST_P(Forgetters, ReturnToTheirCheckpointAgainAndAgain) {
  Engine engine = load({.context = 1024, .batch_rows = 48, .output_rows = 48});
  const Logits expected = feed(engine, prompt);
  Sequence sequence = engine.new_sequence();
  feed(engine, sequence, std::span(prompt).first(100));
  sequence.set_checkpoint();
  for (unsigned round = 0; round < 3; ++round) {
    feed(engine, sequence, text(500, round));
    sequence.rewind(200);
    ASSERT_EQ(sequence.tokens().size(), 100);
    EXPECT_LT(relative_error(feed(engine, sequence, std::span(prompt).subspan(100)), from_token(expected, 100)),
              rounding);
  }
  feed(engine, sequence, text(500));
  sequence.rewind(30);
  EXPECT_TRUE(sequence.tokens().empty());
  EXPECT_EQ(feed(engine, sequence, prompt), expected);
}

// Sequences are fed, marked, rewound and cancelled at random, and must always continue as a fresh one would.
TEST_P(Forgetters, NeverRunOutOfPagesOrMixUpTheirState) {
  Engine engine = load({.context = 2048, .batch_rows = 70, .sequences = 2, .output_rows = 70});
  Engine fresh = load({.context = 2048, .output_rows = 512});
  std::array sequences = {engine.new_sequence(), engine.new_sequence()};
  std::mt19937 random(3);
  for (int round = 0; round < 150; ++round) {
    Sequence& sequence = sequences.at(random() % 2);
    const std::size_t length = sequence.tokens().size();
    if (length > 500 || random() % 4 == 0) sequence.rewind(length - std::min<std::size_t>(length, random() % 200));
    if (random() % 3 == 0) sequence.set_checkpoint();
    if (sequence.tokens().size() > 500) sequence.rewind(0);

    const std::vector<Token> more = text(1 + random() % 160, round);
    if (random() % 4 == 0) {
      const Feed doomed{&sequence, more};
      int patience = static_cast<int>(random() % 60);
      engine.evaluate({&doomed, 1}, ignore, [&] { return --patience < 0; });
      continue;
    }
    const std::size_t held = sequence.tokens().size();
    const Logits actual = feed(engine, sequence, more);
    ASSERT_LT(relative_error(actual, from_token(feed(fresh, sequence.tokens()), held)), rounding) << round;
  }
}

TEST_P(Forgetters, RefuseMoreSequencesThanTheyHaveStateFor) {
  Engine engine = load({.context = 512});
  Sequence first = engine.new_sequence();
  feed(engine, first, prompt);
  EXPECT_ERROR(feed(engine, prompt), "room for the state of 1 sequences");
  first.rewind(0);
  EXPECT_EQ(feed(engine, prompt).size(), 150 * 50);
}

TEST_P(Forgetters, PayForALongContextOnlyInTheirGlobalLayer) {
  const auto cache_bytes = [&](std::uint32_t context) {
    return load({.context = context}).allocated_bytes(ArenaUse::cache);
  };
  constexpr std::uint64_t token_bytes = 2 * 16 * 2 * 2;
  EXPECT_EQ(cache_bytes(65536) - cache_bytes(4096), (65536 - 4096) * token_bytes);
}

TEST_P(Embedders, GiveATextTheSameEmbeddingAloneAndAmongOthers) {
  const std::vector<std::vector<Token>> texts = {text(70, 1), text(1, 2), text(130, 3), text(9, 4), text(200, 5)};
  const auto embeddings = [&](std::uint32_t sequences) {
    ModelOptions options{.embeddings = true};
    if (GetParam() == "qwen3") options.pooling = Pooling::last;
    Engine engine = load({.model = options, .context = 256, .batch_rows = 48, .sequences = sequences});
    std::vector<float> all;
    embed(engine, texts, [&](std::size_t index, std::span<const float> embedding) {
      EXPECT_EQ(index * 32, all.size());
      all.insert(all.end(), embedding.begin(), embedding.end());
    });
    EXPECT_ERROR(embed(engine, std::vector{text(3), text(257)}, [](auto...) { FAIL(); }), "text 2 has 257 tokens");
    return all;
  };
  const std::vector<float> alone = embeddings(1);
  EXPECT_EQ(alone.size(), 5 * 32);
  EXPECT_LT(relative_error(embeddings(3), alone), rounding);
}

class QuantizedCache : public EngineFixture {
 protected:
  QuantizedCache() : EngineFixture("llama", 64) {}
};

TEST_F(QuantizedCache, TradesBytesForError) {
  const auto load_with = [&](CacheType type) {
    return load({.model = {type, type}, .context = 256, .output_rows = 150});
  };
  Engine exact = load_with(CacheType::f16);
  const Logits expected = feed(exact, prompt);
  for (const auto& [type, block_bytes, noise] : {std::tuple{CacheType::q8_0, 34, 0.005}, {CacheType::q4_0, 18, 0.08}}) {
    Engine engine = load_with(type);
    EXPECT_EQ(engine.allocated_bytes(ArenaUse::cache), exact.allocated_bytes(ArenaUse::cache) / 64 * block_bytes);
    // `noise` is the relative error of rounding one Gaussian group.
    const double error = relative_error(feed(engine, prompt), expected);
    EXPECT_GT(error, noise / 4);
    EXPECT_LT(error, noise * 2);
  }
}

}  // namespace
}  // namespace candor::test
