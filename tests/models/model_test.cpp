#include "models/model.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "support/expect_error.h"
#include "support/random_model.h"

namespace candor::test {
namespace {

TinyShape small(const std::string& architecture = "llama") {
  return {.architecture = architecture, .vocabulary = 11, .width = 32, .ffn_width = 48, .head_width = 8};
}

Model build(TinyModel& tiny) { return build_model(tiny.metadata, tiny.weights.tensors()); }

template <class Kind>
const Kind& first(const Plan& plan) {
  return std::get<Kind>(*std::ranges::find_if(plan.ops, [](const Op& op) { return std::holds_alternative<Kind>(op); }));
}

std::vector<float> frequencies(const Plan& plan) {
  return *plan.weights[first<op::RopeStore>(plan).rope->frequencies].owned;
}

TEST(Model, ALayerIsEightFusedOps) {
  TinyModel tiny(small());
  const Plan plan = build(tiny).plan;
  ASSERT_EQ(plan.layer_starts.size(), 2);
  EXPECT_EQ(plan.layer_starts[1] - plan.layer_starts[0], 8);
  EXPECT_EQ(first<op::MatMul>(plan).segments.size(), 3);
  EXPECT_EQ(plan.caches.size(), 2);
}

TEST(Model, EverythingAfterTheLastAttentionRunsOnOutputRowsAlone) {
  TinyModel tiny(small());
  const Plan plan = build(tiny).plan;
  std::size_t attentions = 0;
  for (const Op& op : plan.ops) {
    EXPECT_EQ(plan.values[operands(op).output].rows, attentions == 2 ? Rows::output : Rows::all);
    attentions += std::holds_alternative<op::Attention>(op) ? 1 : 0;
  }
  EXPECT_EQ(plan.values[plan.outputs.at(0)].width, 11);
}

TEST(Model, TiedEmbeddingsAreOneWeight) {
  TinyShape shape = small();
  shape.tied_embeddings = true;
  TinyModel tiny(shape);
  const Plan plan = build(tiny).plan;
  EXPECT_EQ(std::get<op::MatMul>(plan.ops.back()).segments.at(0).matrix, first<op::Embed>(plan).table);
  EXPECT_EQ(plan.weights[first<op::Embed>(plan).table].use, WeightUse::matrix);
}

TEST(Model, AbsentOptionalKeysTakeTheirDefaults) {
  TinyShape shape = small();
  shape.kv_heads = shape.heads;
  TinyModel tiny(shape);
  for (const char* key : {"head_count_kv", "key_length", "value_length"})
    tiny.metadata.erase(std::string("llama.attention.") + key);
  const Plan plan = build(tiny).plan;
  EXPECT_EQ(plan.caches.front().kv_heads, 4);
  EXPECT_EQ(plan.caches.front().head_width, 8);
  EXPECT_EQ(frequencies(plan), (std::vector{1.0F, 0.1F, 0.01F, 0.001F}));
}

TEST(Model, LinearScalingHasTwoSpellingsAndAnOffSwitch) {
  for (const char* key : {"llama.rope.scaling.factor", "llama.rope.scale_linear"}) {
    TinyModel tiny(small());
    tiny.metadata.set_number(key, 0);
    EXPECT_EQ(frequencies(build(tiny).plan)[0], 1);
    tiny.metadata.set_number(key, 4);
    EXPECT_EQ(frequencies(build(tiny).plan)[0], 0.25F);
    tiny.metadata.set_string("llama.rope.scaling.type", "none");
    EXPECT_EQ(frequencies(build(tiny).plan)[0], 1);
  }
}

TEST(Model, RefusesWhatItCannotRunAndSaysWhy) {
  using Edit = std::function<void(TinyModel&)>;
  const auto count = [](const char* key, std::uint32_t value) -> Edit {
    return [=](TinyModel& tiny) { tiny.metadata.set_count(std::string("llama.") + key, value); };
  };
  const std::vector<std::pair<Edit, std::string>> cases = {
      {[](TinyModel& tiny) { tiny.metadata.set_string("general.architecture", "mamba"); },
       "architecture \"mamba\" is not supported"},
      {[](TinyModel& tiny) { tiny.metadata.erase("llama.block_count"); }, "\"llama.block_count\" is missing"},
      {[](TinyModel& tiny) { tiny.weights.tensors().clear(); }, "holds no weights"},
      {[](TinyModel& tiny) { tiny.weights.add_vector("v.patch_embd.weight", 4, 0); },
       "such as \"v.patch_embd.weight\""},
      {[](TinyModel& tiny) {
         tiny.metadata.set_strings("tokenizer.ggml.tokens", {"a", "b"});
       },
       "has shape [32, 11], but the metadata calls for [32, 2]"},
      {[](TinyModel& tiny) { tiny.metadata.set_string("llama.rope.scaling.type", "longrope"); },
       "\"longrope\" is not supported"},
      {[](TinyModel& tiny) { tiny.metadata.set_number("llama.rope.freq_base", -1); }, "must be positive"},
      {[](TinyModel& tiny) { tiny.metadata.set_flag("llama.attention.causal", false); }, "not causal"},
      {count("block_count", 4'000'000'000), "but there are 21 tensors"},
      {count("block_count", 3), "\"blk.2.attn_norm.weight\" is missing"},
      {count("block_count", 1), "have no place in its architecture"},
      {count("feed_forward_length", 64), "\"blk.0.ffn_gate.weight\" has shape [32, 48]"},
      {count("attention.head_count", 0), "head_count is 0"},
      {count("attention.head_count_kv", 3), "cannot share"},
      {count("attention.value_length", 16), "needs them alike"},
      {count("rope.dimension_count", 4'000'000'000), "within the head width"},
      {count("expert_count", 8), "\"blk.0.ffn_gate_inp.weight\" is missing"},
  };
  for (const auto& edit_and_message : cases) {
    TinyModel tiny(small());
    edit_and_message.first(tiny);
    EXPECT_ERROR(build(tiny), edit_and_message.second);
  }
}

// Whatever the sizes say, the result is an error or a plan whose weights have the shapes that its ops will read.
TEST(Model, RandomSizesNeverYieldAnInconsistentPlan) {
  std::mt19937 random(7);
  const std::vector<std::uint32_t> values = {0, 1, 2, 3, 4, 8, 16, 32, 48, 1U << 16, 1U << 31, ~0U};
  const std::vector<std::string> keys = {"block_count",          "embedding_length",       "feed_forward_length",
                                         "context_length",       "attention.head_count",   "attention.head_count_kv",
                                         "attention.key_length", "attention.value_length", "rope.dimension_count"};
  TinyModel tiny(small("qwen3"));
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    Metadata metadata = tiny.metadata;
    for (unsigned edits = 1 + random() % 3; edits > 0; --edits) {
      metadata.set_count("qwen3." + keys[random() % keys.size()], values[random() % values.size()]);
    }
    try {
      const Plan plan = build_model(metadata, tiny.weights.tensors()).plan;
      const auto& store = first<op::RopeStore>(plan);
      const KvCache& cache = plan.caches[store.cache];
      ASSERT_EQ(plan.values[store.in].width, plan.values[store.out].width + 2 * cache.kv_heads * cache.head_width);
      ASSERT_LE(store.rope->dimensions, cache.head_width);
      ASSERT_TRUE(std::ranges::all_of(frequencies(plan), [](float f) { return std::isfinite(f); }));
      ++accepted;
    } catch (const Error&) {
      continue;
    }
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 1500);
}

}  // namespace
}  // namespace candor::test
