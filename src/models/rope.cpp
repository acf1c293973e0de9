#include "models/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace candor {
namespace {

// How many times longer the context is than in training. Older files use the second key, and 0 for "not scaled".
double context_stretch(const Config& c) {
  const char* name = c.has("rope.scaling.factor") ? "rope.scaling.factor" : "rope.scale_linear";
  return c.metadata.find_number(c.key(name)) == 0.0F ? 1 : c.positive(name, 1);
}

// YaRN (Peng et al., arXiv:2309.00071) slows only the pairs that turn seldom within the trained context, leaves those
// that turn often, and blends in between. Returns each pair's share of the slowing.
std::vector<double> yarn_shares(const Config& c, std::uint32_t dimensions, double base, bool exact) {
  const double trained_context = c.positive("rope.scaling.original_context_length", c.context_ceiling);
  const auto pair_with_turns = [&](double turns) {
    return dimensions * std::log(trained_context / (turns * 2 * std::numbers::pi)) / (2 * std::log(base));
  };
  const double fast = pair_with_turns(c.positive("rope.scaling.yarn_beta_fast", 32));
  const double slow = pair_with_turns(c.positive("rope.scaling.yarn_beta_slow", 1));
  const double first = std::max(0.0, exact ? fast : std::floor(fast));
  const double last = std::min(dimensions - 1.0, exact ? slow : std::ceil(slow));
  std::vector<double> shares(dimensions / 2);
  for (std::uint32_t pair = 0; pair < shares.size(); ++pair) {
    shares[pair] = std::clamp((pair - first) / std::max(0.001, last - first), 0.0, 1.0);
  }
  return shares;
}

std::uint32_t turned_dimensions(const Config& c, bool windowed) {
  const std::uint32_t head_width = windowed ? c.head_width_under("_swa", c.head_width) : c.head_width;
  const char* name =
      windowed && c.has("rope.dimension_count_swa") ? "rope.dimension_count_swa" : "rope.dimension_count";
  const std::uint32_t dimensions = c.size(name, head_width);
  if (dimensions % 2 != 0 || dimensions > head_width) {
    throw inconsistent(
        fmt::format("{} is {}, but must be even and within the head width of {}", c.key(name), dimensions, head_width));
  }
  return dimensions;
}

}  // namespace

Rope make_rope(Builder& builder, const Config& c, const RopeOptions& options) {
  const std::uint32_t dimensions = turned_dimensions(c, options.windowed);
  const std::string_view scaling =
      options.scaled ? c.metadata.find_string(c.key("rope.scaling.type")).value_or("linear") : "none";
  if (scaling != "none" && scaling != "linear" && scaling != "yarn") {
    throw Error(fmt::format("RoPE scaling {} is not supported", quote(scaling)),
                "Candor knows linear, Llama 3 and YaRN scaling");
  }
  const float usual_base = c.positive("rope.freq_base", 10000);
  const double base =
      options.windowed ? c.positive("rope.freq_base_swa", options.base.value_or(usual_base)) : usual_base;
  const double stretch = scaling == "none" ? 1 : context_stretch(c);
  double magnitude = c.positive("rope.scaling.attn_factor", 1);

  std::vector<double> slowed_shares(dimensions / 2, 1);
  if (scaling == "yarn") {
    slowed_shares = yarn_shares(c, dimensions, base, options.exact_yarn_ramp);
    magnitude *= c.positive("rope.scaling.yarn_attn_factor", 1 + 0.1 * std::log(std::max(stretch, 1.0)));
  }
  // Llama 3's scaling arrives ready-made, as a divisor for each pair. Gemma 4 stops pairs with a huge one.
  const std::vector<float> divisors = options.scaled && builder.root().has("rope_freqs")
                                          ? builder.read("rope_freqs.weight", {dimensions / 2})
                                          : std::vector<float>(dimensions / 2, 1);
  std::vector<float> frequencies(dimensions / 2);
  for (std::uint32_t pair = 0; pair < frequencies.size(); ++pair) {
    const double trained = std::pow(base, -2.0 * pair / dimensions) / divisors[pair];
    frequencies[pair] = static_cast<float>(std::lerp(trained, trained / stretch, slowed_shares[pair]));
  }
  return {.pairs = options.pairs,
          .dimensions = dimensions,
          .frequencies = builder.constant("rope frequencies", std::move(frequencies)),
          .magnitude = static_cast<float>(magnitude)};
}

}  // namespace candor
