#pragma once

#include <set>
#include <string>
#include <string_view>

#include "convert/recipe.h"

namespace candor::conversion {

// Throws if the model is of no known family, or uses a feature without which it would be another model.
Recipe read_recipe(const Json& config, std::set<std::string, std::less<>> stored_names = {},
                   bool makes_embeddings = false);

// The part of a multimodal model's configuration that describes its text model; of any other, the whole.
Json text_config(const Json& config);

// Throws unless a family with this GGUF architecture is known.
void check_known_architecture(std::string_view architecture);

}  // namespace candor::conversion
