#include "convert/recipe.h"

#include <algorithm>
#include <array>

#include "base/strings.h"
#include "convert/dense.h"

namespace candor::conversion {
namespace {

// The defaults are those of each family's configuration class in transformers.

void llama(const Json& config, Recipe& recipe) {
  const bool biased = config["attention_bias"].flag_or(false);
  describe_dense(config, recipe,
                 {.default_context = 2048,
                  .adjacent_rope_pairs = true,
                  .qkv_bias = biased,
                  .attention_output_bias = biased,
                  .ffn_bias = config["mlp_bias"].flag_or(false)});
}

void mistral(const Json& config, Recipe& recipe) {
  describe_dense(config, recipe, {.default_context = 131072, .adjacent_rope_pairs = true, .windowed = true});
}

// Qwen's configurations name a window even when no layer uses it.
bool qwen_uses_window(const Json& config) {
  if (!config["use_sliding_window"].flag_or(false)) return false;
  const std::vector<Json> layers = config["layer_types"].items();
  if (layers.empty()) return config["max_window_layers"].number_or(28) < config["num_hidden_layers"].number();
  return std::any_of(layers.begin(), layers.end(), [](const Json& type) { return type.string() != "full_attention"; });
}

void qwen2(const Json& config, Recipe& recipe) {
  describe_dense(config, recipe, {.default_context = 32768, .qkv_bias = true, .windowed = qwen_uses_window(config)});
  const Json head_size = config["head_dim"];
  if (head_size && head_size.number() * config["num_attention_heads"].number() != config["hidden_size"].number()) {
    throw unsupported(head_size, "is not hidden_size / num_attention_heads");
  }
}

void qwen3(const Json& config, Recipe& recipe) {
  if (config["attention_bias"].flag_or(false)) throw unsupported(config["attention_bias"], "is true");
  describe_dense(
      config, recipe,
      {.default_context = 32768, .default_head_size = 128, .head_norm = true, .windowed = qwen_uses_window(config)});
}

struct Family {
  std::string_view class_name;  // In config.json's `architectures`,
  std::string_view model_type;  // or, without that, its `model_type`.
  std::string_view architecture;
  void (*describe)(const Json& config, Recipe& recipe);
};

constexpr std::array families = {
    Family{"LlamaForCausalLM", "llama", "llama", llama},
    Family{"MistralForCausalLM", "mistral", "llama", mistral},
    Family{"Qwen2ForCausalLM", "qwen2", "qwen2", qwen2},
    Family{"Qwen3ForCausalLM", "qwen3", "qwen3", qwen3},
};

const Family& find_family(std::string_view Family::*field, std::string_view name) {
  std::vector<std::string> known;
  for (const Family& family : families) {
    if (equal_ignoring_case(family.*field, name)) return family;
    if (std::find(known.begin(), known.end(), family.*field) == known.end()) known.emplace_back(family.*field);
  }
  throw Error(fmt::format("the architecture {} is not supported", quote(name)),
              "Candor converts and quantizes " + join(known, ", "));
}

}  // namespace

Recipe read_recipe(const Json& config) {
  const std::vector<Json> classes = config["architectures"].items();
  const Family& family = classes.empty() ? find_family(&Family::model_type, config["model_type"].string())
                                         : find_family(&Family::class_name, classes.front().string());
  for (const std::string_view key : {"quantization_config", "quantization"}) {
    if (!config[key]) continue;
    throw config[key].error(fmt::format("says that the weights are quantized already ({})",
                                        quote(config[key]["quant_method"].string_or("mlx"))),
                            "use the model's original F16 or BF16 weights, or a GGUF file");
  }
  Recipe recipe{.architecture = family.architecture};
  recipe.metadata.set_string("general.architecture", std::string(family.architecture));
  family.describe(config, recipe);
  if (config["auto_map"]["AutoModelForCausalLM"]) {
    recipe.notices.push_back(
        fmt::format("the model comes with its own Python code, but is converted as a plain {}", family.class_name));
  }
  return recipe;
}

void check_known_architecture(std::string_view architecture) { find_family(&Family::architecture, architecture); }

Error unsupported(const Json& setting, std::string_view state) {
  return setting.error(fmt::format("{}, which a GGUF file of this architecture cannot express", state),
                       "the converted model would give other answers; use another model");
}

}  // namespace candor::conversion
