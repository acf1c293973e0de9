#include "convert/families/settings.h"

#include <algorithm>

#include "base/strings.h"

namespace candor::conversion {
namespace {

std::vector<bool> all_but_every(std::uint32_t period, std::uint32_t layers) {
  std::vector<bool> kinds(layers);
  for (std::uint32_t layer = 0; layer < layers; ++layer) kinds[layer] = (layer + 1) % period != 0;
  return kinds;
}

}  // namespace

std::uint32_t read_size(const Json& value, std::uint32_t limit, std::uint32_t fallback) {
  return !value && fallback != 0 ? fallback : static_cast<std::uint32_t>(value.count(1, limit));
}

double read_positive(const Json& value, double fallback) {
  if (!value && fallback != 0) return fallback;
  if (!(static_cast<float>(value.number()) > 0)) throw value.error(fmt::format("is {}, not above 0", value.number()));
  return value.number();
}

double read_epsilon(const Json& value, double fallback) {
  const double epsilon = value.number_or(fallback);
  if (epsilon < 0) throw value.error(fmt::format("is {}, which is negative", epsilon));
  return epsilon;
}

Json either(const Json& config, std::string_view key, std::string_view other_key) {
  return config[!config[key] && config[other_key] ? other_key : key];
}

void require_flag(const Json& setting, bool wanted) {
  if (setting.flag_or(wanted) != wanted) throw unsupported(setting, fmt::format("is {}", !wanted));
}

void require_number(const Json& setting, double wanted) {
  if (setting.number_or(wanted) != wanted) throw unsupported(setting, fmt::format("is not {}", wanted));
}

void require_name(const Json& setting, std::initializer_list<std::string_view> wanted) {
  const auto matches = [&](std::string_view name) { return equal_ignoring_case(name, setting.string()); };
  if (setting && std::none_of(wanted.begin(), wanted.end(), matches))
    throw unsupported(setting, "is " + quote(setting.string()));
}

std::uint32_t read_window(const Json& config, std::uint32_t fallback) {
  if (const Json window = config["sliding_window"]) return static_cast<std::uint32_t>(window.count(0, max_context));
  const auto members = config.members();
  const bool listed =
      std::any_of(members.begin(), members.end(), [](const auto& member) { return member.first == "sliding_window"; });
  return listed ? 0 : fallback;
}

std::vector<bool> read_layer_kinds(const Json& config, std::uint32_t layers, std::string_view kind,
                                   std::uint32_t period) {
  const Json types = config["layer_types"];
  if (!types) return all_but_every(period, layers);
  std::vector<bool> kinds;
  for (const Json& type : types.items()) {
    require_name(type, {kind, "full_attention"});
    kinds.push_back(equal_ignoring_case(type.string(), kind));
  }
  if (kinds.size() != layers) throw types.error(fmt::format("lists {} layers, but there are {}", kinds.size(), layers));
  return kinds;
}

std::uint32_t read_period(const Json& config, std::uint32_t layers, std::string_view kind, std::uint32_t period) {
  const std::vector<bool> kinds = read_layer_kinds(config, layers, kind, period);
  period = static_cast<std::uint32_t>(std::find(kinds.begin(), kinds.end(), false) - kinds.begin()) + 1;
  if (kinds != all_but_every(period, layers)) throw unsupported(config["layer_types"], "does not repeat evenly");
  return period;
}

}  // namespace candor::conversion
