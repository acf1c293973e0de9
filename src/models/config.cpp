#include "models/config.h"

#include <algorithm>

#include "base/error.h"
#include "plan/plan.h"

namespace candor {
namespace {

Error inconsistent(const std::string& cause) {
  return Error(cause, "the file is damaged or was converted wrongly; download or convert it again");
}

std::uint64_t vocabulary_size(const Metadata& metadata, std::span<const Tensor> tensors) {
  if (metadata.contains("tokenizer.ggml.tokens")) return metadata.strings("tokenizer.ggml.tokens").size();
  const auto table = std::find_if(tensors.begin(), tensors.end(),
                                  [](const Tensor& tensor) { return tensor.name == "token_embd.weight"; });
  return table == tensors.end() ? 0 : table->rows();
}

}  // namespace

Config::Config(const Metadata& file_metadata, std::span<const Tensor> tensors)
    : metadata(file_metadata),
      architecture(metadata.string("general.architecture")),
      vocabulary(vocabulary_size(metadata, tensors)) {
  const auto size = [&](std::string_view name, std::optional<std::uint64_t> fallback = {}) {
    const std::uint64_t value = fallback && !metadata.contains(key(name)) ? *fallback : metadata.count(key(name));
    if (value == 0) throw inconsistent(fmt::format("{} is 0", key(name)));
    return static_cast<std::uint32_t>(value);
  };
  if (metadata.find_count(key("expert_count")).value_or(0) != 0) {
    throw Error(fmt::format("{} models with experts are not supported", architecture), "choose a dense model");
  }
  if (!metadata.find_flag(key("attention.causal")).value_or(true)) {
    throw Error("this model's attention is not causal, so it cannot generate text", "choose a text-generation model");
  }

  layers = size("block_count");
  width = size("embedding_length");
  ffn_width = size("feed_forward_length");
  context_ceiling = size("context_length");
  heads = size("attention.head_count");
  kv_heads = size("attention.head_count_kv", heads);
  head_width = size("attention.key_length", width / heads);
  norm_epsilon = metadata.number(key("attention.layer_norm_rms_epsilon"));

  if (layers > tensors.size()) {
    throw inconsistent(fmt::format("{} is {}, but there are {} tensors", key("block_count"), layers, tensors.size()));
  }
  if (heads % kv_heads != 0) {
    throw inconsistent(fmt::format("{} attention heads cannot share {} KV heads evenly", heads, kv_heads));
  }
  if (const std::uint32_t value_width = size("attention.value_length", width / heads); value_width != head_width) {
    throw inconsistent(
        fmt::format("keys are {} wide and values {}, but {} needs them alike", head_width, value_width, architecture));
  }
  if (head_width % 2 != 0 || head_width > KvCache::max_head_width) {
    throw inconsistent(fmt::format("attention heads are {} wide; they must be even and at most {}", head_width,
                                   KvCache::max_head_width));
  }
  if (norm_epsilon < 0) throw inconsistent(fmt::format("the norm's epsilon is negative: {}", norm_epsilon));
}

std::string Config::key(std::string_view name) const { return fmt::format("{}.{}", architecture, name); }

}  // namespace candor
