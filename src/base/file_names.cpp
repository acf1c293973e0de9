#include "base/file_names.h"

#include "base/strings.h"

namespace candor {
namespace {

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result(text);
  for (std::size_t at = 0; (at = result.find(from, at)) != std::string::npos; at += to.size())
    result.replace(at, from.size(), to);
  return result;
}

}  // namespace

std::string to_file_name(std::string_view text, Platform platform) {
  return platform == Platform::windows ? replaced(text, ":", "%3A") : std::string(text);
}

std::string from_file_name(std::string_view name, Platform platform) {
  return platform == Platform::windows ? replaced(name, "%3A", ":") : std::string(name);
}

// As in Microsoft's "Naming Files, Paths, and Namespaces".
bool is_reserved_name(std::string_view name, Platform platform) {
  if (platform != Platform::windows) return false;
  const std::string stem = to_lower(trim(name.substr(0, name.find('.'))));
  const bool is_port =
      stem.size() == 4 && (stem.starts_with("com") || stem.starts_with("lpt")) && stem[3] >= '0' && stem[3] <= '9';
  return is_port || stem == "con" || stem == "prn" || stem == "aux" || stem == "nul" || name.ends_with('.') ||
         name.ends_with(' ') || name.find_first_of(R"(<>:"|?*)") != std::string_view::npos;
}

}  // namespace candor
