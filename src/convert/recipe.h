#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"
#include "formats/metadata.h"

namespace candor::conversion {

// One tensor of a checkpoint and what becomes of it.
struct TensorRule {
  std::string name;  // In the GGUF file.
  std::string source;
  std::vector<std::uint64_t> shape;         // Innermost first.
  std::uint64_t interleaved_head_size = 0;  // See Source in write.h.
  bool optional = false;
};

// An F32 vector that follows from the configuration.
struct ComputedTensor {
  std::string name;
  std::vector<float> values;
};

// All that config.json decides about a GGUF file.
struct Recipe {
  std::string_view architecture;
  Metadata metadata;
  std::uint32_t vocabulary_size = 0;
  bool tied_embeddings = false;
  std::vector<TensorRule> tensors;
  std::vector<ComputedTensor> computed;
  std::vector<std::string> notices;  // Where the file will behave differently from the original.

  // "block_count" becomes "llama.block_count".
  std::string key(std::string_view suffix) const { return fmt::format("{}.{}", architecture, suffix); }
};

// Throws if the model is of no known family, or uses a feature without which it would be another model.
Recipe read_recipe(const Json& config);

// Throws unless a family with this GGUF architecture is known.
void check_known_architecture(std::string_view architecture);

// For a setting in config.json that GGUF files of the family cannot express.
Error unsupported(const Json& setting, std::string_view state);

}  // namespace candor::conversion
