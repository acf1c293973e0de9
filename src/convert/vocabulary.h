#pragma once

#include <filesystem>

#include "convert/recipe.h"

namespace candor::conversion {

// Adds the tokenizer.ggml keys: one token for each row of the embeddings, and the parts that some of them play.
void describe_vocabulary(const std::filesystem::path& folder, const Json& config, Recipe& recipe);

}  // namespace candor::conversion
