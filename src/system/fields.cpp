#include "system/fields.h"

#include <charconv>
#include <limits>
#include <string>

#include "base/strings.h"
#include "base/units.h"

namespace candor::system {

std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::vector<std::string_view> lines(std::string_view text) {
  std::vector<std::string_view> found;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) found.push_back(trim(line));
  }
  return found;
}

std::optional<std::uint64_t> parse_number(std::string_view text) {
  const bool hexadecimal = equal_ignoring_case(text.substr(0, 2), "0x");
  if (hexadecimal) text.remove_prefix(2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, hexadecimal ? 16 : 10);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<std::string_view> field(std::string_view text, std::string_view key, char separator) {
  for (const std::string_view line : lines(text)) {
    if (line.size() > key.size() && line[key.size()] == separator &&
        equal_ignoring_case(line.substr(0, key.size()), key)) {
      return trim(line.substr(key.size() + 1));
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> bytes_field(std::string_view text, std::string_view key) {
  const std::string_view value = field(text, key, ':').value_or("");
  const std::string_view digits = value.substr(0, value.find(' '));
  const std::string unit = to_lower(trim(value.substr(digits.size())));
  std::uint64_t scale = unit.empty() ? 1 : 0;
  if (unit == "kib" || unit == "kb") scale = KiB;
  if (unit == "mib") scale = MiB;
  const auto count = parse_number(digits);
  if (!count || scale == 0 || *count > std::numeric_limits<std::uint64_t>::max() / scale) return std::nullopt;
  return *count * scale;
}

}  // namespace candor::system
