#include "models/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace candor {
namespace {

double positive(const Config& c, std::string_view name, double fallback) {
  const double value = c.metadata.find_number(c.key(name)).value_or(fallback);
  if (value <= 0)
    throw Error(fmt::format("{} is {}, but must be positive", c.key(name), value), "convert the model again");
  return value;
}

// How many times longer the context is than in training. Older files use the second key, and 0 for "not scaled".
double context_stretch(const Config& c) {
  const char* name = c.metadata.contains(c.key("rope.scaling.factor")) ? "rope.scaling.factor" : "rope.scale_linear";
  return c.metadata.find_number(c.key(name)) == 0.0F ? 1 : positive(c, name, 1);
}

// YaRN (Peng et al., arXiv:2309.00071) slows only the pairs that turn seldom within the trained context, leaves those
// that turn often, and blends in between. Returns each pair's share of the slowing.
std::vector<double> yarn_shares(const Config& c, std::uint32_t dimensions, double base) {
  const double trained_context = positive(c, "rope.scaling.original_context_length", c.context_ceiling);
  const auto pair_with_turns = [&](double turns) {
    return dimensions * std::log(trained_context / (turns * 2 * std::numbers::pi)) / (2 * std::log(base));
  };
  const double first = std::max(0.0, std::floor(pair_with_turns(positive(c, "rope.scaling.yarn_beta_fast", 32))));
  const double last =
      std::min(dimensions - 1.0, std::ceil(pair_with_turns(positive(c, "rope.scaling.yarn_beta_slow", 1))));
  std::vector<double> shares(dimensions / 2);
  for (std::uint32_t pair = 0; pair < shares.size(); ++pair) {
    shares[pair] = std::clamp((pair - first) / std::max(0.001, last - first), 0.0, 1.0);
  }
  return shares;
}

}  // namespace

Rope make_rope(Builder& builder, const Config& config, RopePairs pairs) {
  const std::uint32_t dimensions =
      config.metadata.find_count(config.key("rope.dimension_count")).value_or(config.head_width);
  if (dimensions == 0 || dimensions % 2 != 0 || dimensions > config.head_width) {
    throw Error(fmt::format("{} is {}, but must be even and within the head width of {}",
                            config.key("rope.dimension_count"), dimensions, config.head_width),
                "convert the model again");
  }
  const std::string_view scaling = config.metadata.find_string(config.key("rope.scaling.type")).value_or("linear");
  if (scaling != "none" && scaling != "linear" && scaling != "yarn") {
    throw Error(fmt::format("RoPE scaling {} is not supported", quote(scaling)),
                "Candor knows linear, Llama 3 and YaRN scaling");
  }
  const double base = positive(config, "rope.freq_base", 10000);
  const double stretch = scaling == "none" ? 1 : context_stretch(config);
  double magnitude = positive(config, "rope.scaling.attn_factor", 1);

  std::vector<double> slowed_shares(dimensions / 2, 1);
  if (scaling == "yarn") {
    slowed_shares = yarn_shares(config, dimensions, base);
    magnitude *= positive(config, "rope.scaling.yarn_attn_factor", 1 + 0.1 * std::log(std::max(stretch, 1.0)));
  }
  // Llama 3's scaling arrives ready-made, as a divisor for each pair.
  const std::vector<float> divisors = builder.root().has("rope_freqs")
                                          ? builder.read("rope_freqs.weight", dimensions / 2)
                                          : std::vector<float>(dimensions / 2, 1);
  std::vector<float> frequencies(dimensions / 2);
  for (std::uint32_t pair = 0; pair < frequencies.size(); ++pair) {
    const double trained = std::pow(base, -2.0 * pair / dimensions) / divisors[pair];
    frequencies[pair] = static_cast<float>(std::lerp(trained, trained / stretch, slowed_shares[pair]));
  }
  return {.pairs = pairs,
          .dimensions = dimensions,
          .frequencies = builder.constant("rope frequencies", std::move(frequencies)),
          .magnitude = static_cast<float>(magnitude)};
}

}  // namespace candor
