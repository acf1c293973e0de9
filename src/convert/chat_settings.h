#pragma once

#include <filesystem>
#include <string_view>

#include "convert/recipe.h"

namespace candor::conversion {

inline constexpr std::string_view more_templates_folder = "additional_chat_templates";

// Adds the chat templates and the sampling that the model's publisher recommends.
void describe_chat_settings(const std::filesystem::path& folder, Recipe& recipe);

}  // namespace candor::conversion
