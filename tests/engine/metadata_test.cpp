#include <gtest/gtest.h>

#include "base/error.h"
#include "engine/fixture.h"
#include "models/model.h"

namespace candor::test {
namespace {

class DamagedMetadata : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Each, DamagedMetadata, testing::ValuesIn(tiny_architectures()));

std::vector<std::string> keys_to_damage(const Metadata& metadata, const std::string& prefix) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : metadata.entries()) {
    if (key.starts_with(prefix)) keys.push_back(key);
  }
  for (const char* optional :
       {"nextn_predict_layers", "expert_count", "expert_feed_forward_length", "expert_shared_feed_forward_length",
        "attention.sliding_window", "attention.key_length_swa", "attention.recurrent_layers", "rope.dimension_count",
        "rope.dimension_count_swa", "pooling_type"}) {
    keys.push_back(prefix + optional);
  }
  return keys;
}

// Whatever the sizes say, the model is refused or runs. The sanitizers watch the second.
TEST_P(DamagedMetadata, IsRefusedOrRuns) {
  TinyModel tiny(
      {.architecture = GetParam(), .vocabulary = 50, .layers = 3, .width = 16, .ffn_width = 8, .head_width = 4});
  const std::vector<std::string> keys = keys_to_damage(tiny.metadata, GetParam() + ".");
  const std::vector<std::uint32_t> values = {0, 1, 2, 3, 4, 5, 8, 16, 1U << 16, 1U << 31, ~0U - 1, ~0U};
  const TemporaryFolder folder;
  const std::shared_ptr<Device> cpu = cpu::make_device(1);
  std::mt19937 random(5);
  const auto any_value = [&] { return values[random() % values.size()]; };
  int ran = 0;
  for (int round = 0; round < 300; ++round) {
    Metadata metadata = tiny.metadata;
    for (unsigned edits = 1 + random() % 2; edits > 0; --edits) {
      const std::string& key = keys[random() % keys.size()];
      if (const unsigned kind = random() % 8; kind == 0) {
        metadata.erase(key);
      } else if (kind == 1) {
        std::vector<std::int32_t> list(2 + random() % 3);
        for (std::int32_t& value : list) value = static_cast<std::int32_t>(any_value());
        metadata.set_integers(key, list);
      } else {
        metadata.set_count(key, any_value());
      }
    }
    try {
      const ModelOptions options{.embeddings = is_embedding_model(metadata)};
      const auto layers =
          static_cast<std::uint32_t>(build_model(metadata, tiny.weights.tensors(), options).plan.layer_starts.size());
      write_gguf(folder.path() / "damaged.gguf", metadata, tiny.weights.tensors());
      const ModelFile file(folder.path() / "damaged.gguf");
      Engine engine(file, {.model = options, .context = 128, .batch_rows = 40}, {{cpu, layers}});
      Sequence sequence = engine.new_sequence();
      const std::vector<Token> tokens = text(70);
      const Feed whole{&sequence, tokens};
      engine.evaluate({&whole, 1}, [&](auto...) { ++ran; });
    } catch (const Error&) {
      continue;
    }
  }
  EXPECT_GT(ran, 10);
  EXPECT_LT(ran, 200);
}

}  // namespace
}  // namespace candor::test
