#include "convert/family.h"

#include <algorithm>
#include <array>

#include "base/strings.h"
#include "convert/families/families.h"

namespace candor::conversion {
namespace {

struct Family {
  std::string_view class_name;  // In config.json's `architectures`,
  std::string_view model_type;  // or, without that, its `model_type`.
  std::string_view architecture;
  void (*describe)(const Json& config, Recipe& recipe);
};

constexpr auto families = std::to_array<Family>({
    {"BertForMaskedLM", "bert", "bert", bert},
    {"BertModel", "bert", "bert", bert},
    {"Gemma3ForCausalLM", "gemma3_text", "gemma3", gemma3},
    {"Gemma3ForConditionalGeneration", "gemma3", "gemma3", gemma3},
    {"Gemma4ForCausalLM", "gemma4_text", "gemma4", gemma4},
    {"Gemma4ForConditionalGeneration", "gemma4", "gemma4", gemma4},
    {"Gemma4UnifiedForConditionalGeneration", "gemma4_unified", "gemma4", gemma4_unified},
    {"GptOssForCausalLM", "gpt_oss", "gpt-oss", gpt_oss},
    {"LlamaForCausalLM", "llama", "llama", llama},
    {"MistralForCausalLM", "mistral", "llama", mistral},
    {"MixtralForCausalLM", "mixtral", "llama", mixtral},
    {"MuseGlimmerForConditionalGeneration", "muse_glimmer", "muse-glimmer", muse_glimmer},
    {"NomicBertModel", "nomic_bert", "nomic-bert", nomic_bert},
    {"Qwen2ForCausalLM", "qwen2", "qwen2", qwen2},
    {"Qwen3ForCausalLM", "qwen3", "qwen3", qwen3},
    {"Qwen3Model", "qwen3", "qwen3", qwen3},
    {"Qwen3MoeForCausalLM", "qwen3_moe", "qwen3moe", qwen3_moe},
    {"Qwen3_5ForCausalLM", "qwen3_5_text", "qwen35", qwen35},
    {"Qwen3_5ForConditionalGeneration", "qwen3_5", "qwen35", qwen35},
    {"Qwen3_5MoeForCausalLM", "qwen3_5_moe_text", "qwen35moe", qwen35_moe},
    {"Qwen3_5MoeForConditionalGeneration", "qwen3_5_moe", "qwen35moe", qwen35_moe},
});

const Family& find_family(std::string_view Family::*field, std::string_view name) {
  std::vector<std::string> known;
  for (const Family& family : families) {
    if (equal_ignoring_case(family.*field, name)) return family;
    if (std::find(known.begin(), known.end(), family.*field) == known.end()) known.emplace_back(family.*field);
  }
  throw Error(fmt::format("the architecture {} is not supported", quote(name)),
              "Candor converts and quantizes " + join(known, ", "));
}

void check_unquantized(const Json& config, const Family& family) {
  for (const std::string_view key : {"quantization_config", "quantization"}) {
    const std::string_view method = config[key]["quant_method"].string_or("mlx");
    if (!config[key] || (method == "mxfp4" && family.describe == gpt_oss)) continue;
    throw config[key].error(fmt::format("says that the weights are quantized already ({})", quote(method)),
                            "use the model's original F16 or BF16 weights, or a GGUF file");
  }
}

void omit_other_senses(Recipe& recipe) {
  for (const char* prefix : {"visual.", "vision_", "embed_vision.", "multi_modal_projector."})
    recipe.omissions.push_back({prefix, "the model's vision tensors are left out: the file is for text alone"});
  for (const char* prefix : {"audio_tower.", "embed_audio."})
    recipe.omissions.push_back({prefix, "the model's audio tensors are left out: the file is for text alone"});
}

}  // namespace

Json text_config(const Json& config) { return config["text_config"] ? config["text_config"] : config; }

Recipe read_recipe(const Json& config, std::set<std::string, std::less<>> stored_names, bool makes_embeddings) {
  const std::vector<Json> classes = config["architectures"].items();
  const Family& family = classes.empty() ? find_family(&Family::model_type, config["model_type"].string())
                                         : find_family(&Family::class_name, classes.front().string());
  check_unquantized(config, family);
  Recipe recipe{.architecture = family.architecture,
                .stored_names = std::move(stored_names),
                .makes_embeddings = makes_embeddings};
  recipe.metadata.set_string("general.architecture", std::string(family.architecture));
  if (const Json tied = config["tie_word_embeddings"]) recipe.tied_embeddings = tied.flag_or(false);
  omit_other_senses(recipe);
  family.describe(text_config(config), recipe);
  if (config["auto_map"]["AutoModelForCausalLM"]) {
    recipe.notices.push_back(
        fmt::format("the model comes with its own Python code, but is converted as a plain {}", family.class_name));
  }
  return recipe;
}

void check_known_architecture(std::string_view architecture) { find_family(&Family::architecture, architecture); }

}  // namespace candor::conversion
