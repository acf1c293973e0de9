#include "convert/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/strings.h"

namespace candor::conversion {
namespace {

double positive(const Json& value) {
  if (!(static_cast<float>(value.number()) > 0)) throw value.error(fmt::format("is {}, not above 0", value.number()));
  return value.number();
}

// What each pair's frequency is divided by. Pairs that turn often within the original context keep their frequency,
// those that hardly turn are slowed by `factor`, and those between are blended.
std::vector<float> llama3_divisors(const Json& rope, double base, std::uint32_t head_size, double original_context) {
  const double factor = positive(rope["factor"]);
  const double few_turns = positive(rope["low_freq_factor"]);
  const double many_turns = positive(rope["high_freq_factor"]);
  if (many_turns <= few_turns) throw rope["high_freq_factor"].error("is not above low_freq_factor");
  std::vector<float> divisors;
  for (std::uint32_t pair = 0; pair < head_size / 2; ++pair) {
    const double turns = original_context * std::pow(base, -2.0 * pair / head_size) / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - few_turns) / (many_turns - few_turns), 0.0, 1.0);
    divisors.push_back(static_cast<float>(1 / (kept + (1 - kept) / factor)));
  }
  return divisors;
}

void set_scaling(Recipe& recipe, const std::string& type, double factor) {
  recipe.metadata.set_string(recipe.key("rope.scaling.type"), type);
  recipe.metadata.set_number(recipe.key("rope.scaling.factor"), static_cast<float>(factor));
}

void describe_yarn(const Json& rope, Recipe& recipe, std::uint32_t original_context) {
  // llama.cpp reads none of these from files of our architectures, and always uses the values of the YaRN paper.
  for (const auto& [key, usual] : {std::pair{"beta_fast", 32.0}, {"beta_slow", 1.0}, {"extrapolation_factor", 1.0}}) {
    if (rope[key].number_or(usual) != usual) throw unsupported(rope[key], fmt::format("is not {}", usual));
  }
  if (!rope["truncate"].flag_or(true)) throw unsupported(rope["truncate"], "is false");
  if (rope["attn_factor"].number_or(1) != 1) {
    recipe.notices.emplace_back("YaRN's attn_factor in config.json is left out, as transformers also ignores it");
  }

  const double factor = positive(rope["factor"]);
  set_scaling(recipe, "yarn", factor);
  recipe.metadata.set_count(recipe.key("rope.scaling.original_context_length"), original_context);
  // People add YaRN to get a longer context, and model cards do not have them raise max_position_embeddings too.
  const std::string context_key = recipe.key("context_length");
  const double stretched =
      std::clamp<double>(factor * original_context, recipe.metadata.count(context_key), UINT32_MAX);
  recipe.metadata.set_count(context_key, static_cast<std::uint32_t>(stretched));

  // The file's attention factor multiplies YaRN's usual one, whereas config.json's replaces it.
  const auto magnitude = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(factor, 1.0)); };
  double wanted = magnitude(1);
  if (rope["attention_factor"]) {
    wanted = positive(rope["attention_factor"]);
  } else if (rope["mscale"].number_or(0) != 0 && rope["mscale_all_dim"].number_or(0) != 0) {
    wanted = magnitude(positive(rope["mscale"])) / magnitude(positive(rope["mscale_all_dim"]));
  }
  if (wanted != magnitude(1)) {
    recipe.metadata.set_number(recipe.key("rope.scaling.attn_factor"), static_cast<float>(wanted / magnitude(1)));
  }
}

}  // namespace

void describe_rope(const Json& config, Recipe& recipe, std::uint32_t head_size, std::uint32_t context) {
  // Model cards tell people to add `rope_scaling` by hand, so it wins, as it does in transformers.
  const Json rope = config[config["rope_scaling"] ? "rope_scaling" : "rope_parameters"];
  const auto setting = [&](std::string_view key) {
    for (const Json& holder : {rope, config}) {
      if (holder[key]) return holder[key];
    }
    return config["rope_parameters"][key];
  };
  if (rope["full_attention"]) throw unsupported(rope, "differs by layer");
  if (rope["mrope_section"]) throw unsupported(rope["mrope_section"], "is set");
  const Json rotated_share = setting("partial_rotary_factor");
  if (rotated_share.number_or(1) != 1) throw unsupported(rotated_share, "is not 1");

  const double base = setting("rope_theta") ? positive(setting("rope_theta")) : 10000;
  recipe.metadata.set_number(recipe.key("rope.freq_base"), static_cast<float>(base));
  recipe.metadata.set_count(recipe.key("rope.dimension_count"), head_size);

  const Json original = setting("original_max_position_embeddings");
  const auto original_context = original ? static_cast<std::uint32_t>(original.count(1, UINT32_MAX)) : context;
  const Json type_setting = rope[rope["type"] && !rope["rope_type"] ? "type" : "rope_type"];
  // A factor without a type is a mistake, not a wish for no scaling.
  const std::string type = to_lower(rope["factor"] ? type_setting.string() : type_setting.string_or("default"));
  if (type == "linear") {
    set_scaling(recipe, type, positive(rope["factor"]));
  } else if (type == "yarn") {
    describe_yarn(rope, recipe, original_context);
  } else if (type == "llama3") {
    recipe.computed.push_back({"rope_freqs.weight", llama3_divisors(rope, base, head_size, original_context)});
  } else if (type == "dynamic") {
    recipe.notices.push_back(fmt::format(
        "the GGUF file cannot express dynamic RoPE scaling: it matches the original only in contexts up to {} tokens",
        context));
  } else if (type != "default") {
    throw unsupported(type_setting, "is " + quote(type));
  }
}

}  // namespace candor::conversion
