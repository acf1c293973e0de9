#include "convert/pooling.h"

#include <algorithm>
#include <array>

#include "base/strings.h"
#include "convert/recipe.h"

namespace candor::conversion {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view modules_name = "modules.json";

struct Mode {
  std::string_view name;  // Under `pooling_mode`.
  std::string_view flag;  // Older files have one for each mode.
  std::uint32_t number;
};

constexpr auto modes = std::to_array<Mode>({{"mean", "pooling_mode_mean_tokens", 1},
                                            {"cls", "pooling_mode_cls_token", 2},
                                            {"lasttoken", "pooling_mode_lasttoken", 3}});

std::uint32_t read_mode(const Json& settings) {
  const Json named = settings["pooling_mode"];
  std::vector<std::string> chosen;
  for (const Json& name : named.is_string() ? std::vector{named} : named.items()) chosen.emplace_back(name.string());
  for (const auto& [key, value] : settings.members()) {
    if (!named && key.starts_with("pooling_mode_") && value.flag_or(false)) chosen.emplace_back(key);
  }
  for (const Mode& mode : modes) {
    if (chosen.size() == 1 && (equal_ignoring_case(chosen[0], mode.name) || chosen[0] == mode.flag)) return mode.number;
  }
  throw unsupported(named, "is " + quote(join(chosen, " and ")));
}

}  // namespace

bool describes_pooling(const fs::path& relative) {
  const fs::path module = relative.parent_path();
  return relative == modules_name ||
         (relative.filename() == "config.json" && !module.has_parent_path() && module.string().ends_with("Pooling"));
}

std::optional<std::uint32_t> read_pooling(const fs::path& folder) {
  std::optional<std::uint32_t> pooling;
  for (const Json& module : Json::read_optional_list(folder / modules_name)) {
    const std::string_view type = module["type"].string();
    const std::string_view kind = type.substr(type.rfind('.') + 1);
    if (kind == "Pooling") {
      const fs::path settings = fs::path(module["path"].string()) / "config.json";
      if (!describes_pooling(settings))
        throw module["path"].error("does not name a folder beside it, such as 1_Pooling");
      pooling = read_mode(Json::read(folder / settings));
    } else if (kind != "Transformer" && kind != "Normalize") {
      throw unsupported(module["type"], "is " + quote(type));
    }
  }
  return pooling;
}

}  // namespace candor::conversion
