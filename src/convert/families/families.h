#pragma once

#include "convert/recipe.h"

// Each reads the configuration of a text model. Absent settings have the defaults of the family's class in
// transformers.
namespace candor::conversion {

void bert(const Json& config, Recipe& recipe);
void gemma3(const Json& config, Recipe& recipe);
void gemma4(const Json& config, Recipe& recipe);
void gemma4_unified(const Json& config, Recipe& recipe);
void gpt_oss(const Json& config, Recipe& recipe);
void llama(const Json& config, Recipe& recipe);
void mistral(const Json& config, Recipe& recipe);
void mixtral(const Json& config, Recipe& recipe);
void muse_glimmer(const Json& config, Recipe& recipe);
void nomic_bert(const Json& config, Recipe& recipe);
void qwen2(const Json& config, Recipe& recipe);
void qwen3(const Json& config, Recipe& recipe);
void qwen3_moe(const Json& config, Recipe& recipe);
void qwen35(const Json& config, Recipe& recipe);
void qwen35_moe(const Json& config, Recipe& recipe);

}  // namespace candor::conversion
