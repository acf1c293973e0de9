#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <ranges>

#include "base/adapters.h"
#include "base/strings.h"
#include "base/units.h"

namespace candor {
namespace {

constexpr std::size_t absent = std::string_view::npos;

// It starts with a line "+-o NAME  <class CLASS, id 0x100000abc, ...>", indented by its depth. Each line of its body is
// "KEY" = VALUE.
struct Entry {
  std::size_t indent = 0;
  std::string_view id;
  std::map<std::string_view, std::string_view> properties;
};

std::string_view enclosed(std::string_view text, std::string_view before, char after) {
  const std::size_t at = text.find(before);
  if (at == absent) return {};
  text.remove_prefix(at + before.size());
  return text.substr(0, text.find(after));
}

// Decimal, or bytes from the lowest up, as in <02100000>.
std::optional<std::uint64_t> to_number(std::string_view text) {
  std::string digits(text);
  if (text.starts_with('<')) {
    digits.clear();
    for (std::size_t at = 1; at + 2 < text.size(); at += 2) digits.insert(0, text.substr(at, 2));
  }
  std::uint64_t number = 0;
  const auto read =
      std::from_chars(digits.data(), digits.data() + digits.size(), number, text.starts_with('<') ? 16 : 10);
  return read.ec == std::errc() ? std::optional(number) : std::nullopt;
}

std::optional<std::string> to_text(std::string_view value) {
  const std::string_view text = enclosed(value, "\"", '"');
  return text.empty() ? std::nullopt : std::optional(std::string(text));
}

// `path` ends with an accelerator. The card that it drives is among its ancestors, but Apple's own GPU has none.
Adapter describe(const std::vector<Entry>& path) {
  const auto property = [&](std::string_view key) {
    for (const Entry& entry : std::views::reverse(path)) {
      if (entry.properties.contains(key)) return entry.properties.at(key);
      if (entry.properties.contains("vendor-id")) break;  // What is above is a bridge's.
    }
    return std::string_view();
  };
  const auto statistic = [&](std::string_view key) {
    return to_number(enclosed(property("PerformanceStatistics"), fmt::format("\"{}\"=", key), ','));
  };
  Adapter adapter{.key = std::string(path.back().id),
                  .name = to_text(property("model")).value_or(""),
                  .vendor_id = static_cast<std::uint16_t>(to_number(property("vendor-id")).value_or(0)),
                  .device_id = to_number(property("device-id")),
                  .driver = to_text(property("CFBundleIdentifier")),
                  .driver_version = to_text(property("IOSourceVersion")),
                  .vram_used_bytes = statistic("inUseVidMemoryBytes"),
                  .shared_used_bytes = statistic("In use system memory"),
                  .busy_percent = statistic("Device Utilization %"),
                  .temperature_celsius = statistic("Temperature(C)"),
                  .power_watts = statistic("Total Power(W)")};
  if (const auto mebibytes = to_number(property("VRAM,totalMB"))) adapter.vram_bytes = *mebibytes * MiB;
  if (!adapter.shared_used_bytes) adapter.shared_used_bytes = statistic("gartUsedBytes");
  if (const auto place = split(enclosed(property("pcidebug"), "\"", '"'), ':'); place.size() >= 3) {
    const auto part = [&](std::size_t index) { return to_number(place[index]).value_or(0); };
    adapter.pci_address = fmt::format("0000:{:02x}:{:02x}.{:x}", part(0), part(1), part(2));
  }
  return adapter;
}

}  // namespace

std::vector<Adapter> parse_io_registry(std::string_view text) {
  std::vector<Adapter> adapters;
  std::vector<Entry> path;
  const auto finish_entry = [&] {
    // A subtree is printed again for each of its ancestors that matches.
    if (!path.empty() && path.back().properties.contains("PerformanceStatistics") &&
        std::ranges::count(adapters, path.back().id, &Adapter::key) == 0) {
      adapters.push_back(describe(path));
    }
  };
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t indent = line.find_first_not_of(" |");
    const std::string_view rest = indent == absent ? "" : trim(line.substr(indent));
    if (rest.starts_with("+-o ")) {
      finish_entry();
      while (!path.empty() && path.back().indent >= indent) path.pop_back();
      path.push_back({.indent = indent, .id = enclosed(rest, ", id ", ',')});
    } else if (const std::size_t equals = rest.find("\" = ");
               !path.empty() && rest.starts_with('"') && equals != absent) {
      path.back().properties[rest.substr(1, equals - 1)] = rest.substr(equals + 4);
    }
  }
  finish_entry();
  return adapters;
}

}  // namespace candor
