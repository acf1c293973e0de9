#include "convert/families/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/strings.h"

namespace candor::conversion {
namespace {

// What each pair's frequency is divided by. Pairs that turn often within the original context keep their frequency,
// those that hardly turn are slowed by `factor`, and those between are blended.
std::vector<float> llama3_divisors(const Json& rope, double base, std::uint32_t head_size, double original_context) {
  const double factor = read_positive(rope["factor"]);
  const double few_turns = read_positive(rope["low_freq_factor"]);
  const double many_turns = read_positive(rope["high_freq_factor"]);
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
  recipe.set_number("rope.scaling.factor", factor);
}

void describe_yarn(const Json& rope, Recipe& recipe, std::uint32_t original_context, bool exact_ramp) {
  // llama.cpp reads none of these from files of our architectures, and always uses the values of the YaRN paper.
  for (const auto& [key, usual] : {std::pair{"beta_fast", 32.0}, {"beta_slow", 1.0}, {"extrapolation_factor", 1.0}}) {
    require_number(rope[key], usual);
  }
  if (rope["truncate"].flag_or(true) == exact_ramp)
    throw unsupported(rope["truncate"], fmt::format("is not {}", !exact_ramp));
  if (rope["attn_factor"].number_or(1) != 1) {
    recipe.notices.emplace_back("YaRN's attn_factor in config.json is left out, as transformers also ignores it");
  }

  const double factor = read_positive(rope["factor"]);
  set_scaling(recipe, "yarn", factor);
  recipe.set_count("rope.scaling.original_context_length", original_context);
  // People add YaRN to get a longer context, and model cards do not have them raise max_position_embeddings too.
  const std::string context_key = recipe.key("context_length");
  const double stretched =
      std::clamp<double>(factor * original_context, recipe.metadata.count(context_key), UINT32_MAX);
  recipe.metadata.set_count(context_key, static_cast<std::uint32_t>(stretched));

  // The file's attention factor multiplies YaRN's usual one, whereas config.json's replaces it.
  const auto magnitude = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(factor, 1.0)); };
  double wanted = magnitude(1);
  if (rope["attention_factor"]) {
    wanted = read_positive(rope["attention_factor"]);
  } else if (rope["mscale"].number_or(0) != 0 && rope["mscale_all_dim"].number_or(0) != 0) {
    wanted = magnitude(read_positive(rope["mscale"])) / magnitude(read_positive(rope["mscale_all_dim"]));
  }
  if (wanted != magnitude(1)) {
    recipe.set_number("rope.scaling.attn_factor", wanted / magnitude(1));
  }
}

// How many pairs turn with the time, the row and the column of an image. For text all three are the position.
void describe_sections(const Json& listed, Recipe& recipe) {
  std::vector<std::int32_t> sections = {11, 11, 10};
  if (listed) {
    const std::vector<Json> items = listed.items();
    if (items.size() != sections.size()) throw listed.error("is not a list of three numbers");
    std::transform(items.begin(), items.end(), sections.begin(),
                   [](const Json& pairs) { return static_cast<std::int32_t>(pairs.count(0, max_width)); });
  }
  sections.push_back(0);
  recipe.metadata.set_integers(recipe.key("rope.dimension_sections"), sections);
}

// Gemma 4 spaces its frequencies as if all pairs turned, and stops the slow ones. A GGUF file does so by a divisor.
std::vector<float> proportional_divisors(const Json& rope, std::uint32_t head_size, double share) {
  require_number(rope["factor"], 1);
  std::vector<float> divisors(head_size / 2, 1e30F);
  std::fill_n(divisors.begin(), static_cast<std::size_t>(share * head_size / 2), 1);
  return divisors;
}

double read_share(const Json& setting, double fallback) {
  const double share = read_positive(setting, fallback);
  if (share > 1) throw setting.error(fmt::format("is {}, which is above 1", share));
  return share;
}

std::string read_type(const Json& rope, const RopeFamily& family) {
  const Json setting = either(rope, "rope_type", "type");
  // A factor without a type is a mistake, not a wish for no scaling.
  std::string type = to_lower(rope["factor"] ? setting.string() : setting.string_or("default"));
  if (type != "default" && std::find(family.scalings.begin(), family.scalings.end(), type) == family.scalings.end())
    throw unsupported(setting, "is " + quote(type));
  return type;
}

}  // namespace

void describe_rope(const Json& config, Recipe& recipe, const Sizes& sizes, const RopeFamily& family,
                   std::string_view layer_type) {
  const Json parameters = layer_type.empty() ? config["rope_parameters"] : config["rope_parameters"][layer_type];
  // Model cards tell people to add `rope_scaling` by hand, so it wins, as it does in transformers.
  const Json rope = config["rope_scaling"] ? config["rope_scaling"] : parameters;
  const auto setting = [&](std::string_view key) {
    for (const Json& holder : {rope, config}) {
      if (holder[key]) return holder[key];
    }
    return parameters[key];
  };
  if (rope["full_attention"]) throw unsupported(rope, "differs by layer");
  if (family.has_sections) {
    describe_sections(setting("mrope_section"), recipe);
  } else if (rope["mrope_section"]) {
    throw unsupported(rope["mrope_section"], "is set");
  }

  const std::string type = read_type(rope, family);
  const Json share_setting = setting("partial_rotary_factor");
  if (family.turned_share == 1 && type != "proportional") require_number(share_setting, 1);
  const double share = read_share(share_setting, family.turned_share);
  const auto turned = type == "proportional" ? sizes.head_size : static_cast<std::uint32_t>(share * sizes.head_size);
  if (turned == 0 || turned % 2 != 0) throw share_setting.error("does not turn a whole number of pairs");
  const double base = read_positive(setting("rope_theta"), family.base);
  recipe.set_number("rope.freq_base", base);
  recipe.set_count("rope.dimension_count", turned);

  const std::uint32_t original_context =
      read_size(setting("original_max_position_embeddings"), UINT32_MAX, sizes.context);
  if (type == "linear") {
    set_scaling(recipe, type, read_positive(rope["factor"]));
  } else if (type == "yarn") {
    describe_yarn(rope, recipe, original_context, family.exact_yarn_ramp);
  } else if (type == "llama3") {
    recipe.computed.push_back({"rope_freqs.weight", llama3_divisors(rope, base, turned, original_context)});
  } else if (type == "proportional") {
    recipe.computed.push_back({"rope_freqs.weight", proportional_divisors(rope, turned, share)});
  } else if (type == "dynamic") {
    recipe.notices.push_back(fmt::format(
        "the GGUF file cannot express dynamic RoPE scaling: it matches the original only in contexts up to {} tokens",
        sizes.context));
  }
}

void describe_window_rope(const Json& config, Recipe& recipe) {
  const Json rope = config["rope_parameters"]["sliding_attention"];
  read_type(rope, {.scalings = {}});
  recipe.set_number("rope.freq_base_swa",
                    read_positive(rope["rope_theta"] ? rope["rope_theta"] : config["rope_local_base_freq"], 10000));
}

}  // namespace candor::conversion
