#include "cli/values.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/from_chars.h"
#include "base/strings.h"
#include "base/units.h"
#include "server/keep_alive.h"

namespace candor::cli {
namespace {

constexpr std::size_t max_list_length = 1000;

template <class Number>
Number parse_number(std::string_view text, Number min, Number max, std::string_view kind) {
  std::string_view digits = trim(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  Number value = 0;
  const auto result = from_chars(digits.data(), digits.data() + digits.size(), value);
  if (result.ec != std::errc() || result.ptr != digits.data() + digits.size() || !(value >= min && value <= max)) {
    throw Error(fmt::format("{} is not {} from {} to {}", quote(text), kind, min, max));
  }
  return value;
}

struct SwitchWord {
  std::string_view word;
  std::optional<bool> meaning;
};

const SwitchWord* find_switch(std::string_view text) {
  static constexpr auto words = std::to_array<SwitchWord>({{"on", true},
                                                           {"true", true},
                                                           {"enabled", true},
                                                           {"1", true},
                                                           {"off", false},
                                                           {"false", false},
                                                           {"disabled", false},
                                                           {"0", false},
                                                           {"auto", {}},
                                                           {"-1", {}}});
  for (const SwitchWord& entry : words) {
    if (equal_ignoring_case(entry.word, trim(text))) return &entry;
  }
  return nullptr;
}

}  // namespace

std::int64_t parse_integer(std::string_view text, std::int64_t min, std::int64_t max) {
  return parse_number(text, min, max, "a whole number");
}

std::uint32_t parse_count(std::string_view text, std::uint32_t min, std::uint32_t max) {
  return static_cast<std::uint32_t>(parse_integer(text, min, max));
}

float parse_real(std::string_view text, float min, float max) { return parse_number(text, min, max, "a number"); }

std::vector<std::uint32_t> parse_counts(std::string_view text, std::uint32_t min, std::uint32_t max) {
  constexpr std::size_t absent = std::string_view::npos;
  std::vector<std::uint32_t> counts;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t dash = item.find('-', 1);
    const std::size_t sign = item.find_first_of("+*", dash);
    const bool multiplies = sign != absent && item[sign] == '*';
    const std::uint32_t first = parse_count(item.substr(0, dash), std::max(min, multiplies ? 1U : 0U), max);
    const std::uint32_t last = dash == absent ? first : parse_count(item.substr(dash + 1, sign - dash - 1), first, max);
    const std::uint32_t step = sign == absent ? 1 : parse_count(item.substr(sign + 1), multiplies ? 2 : 1);
    for (std::uint64_t count = first; count <= last; count = multiplies ? count * step : count + step) {
      if (counts.size() == max_list_length) {
        throw Error(fmt::format("{} is more than {} values", quote(text), max_list_length),
                    "give the range a step, as in 0-4096+1024 or 128-4096*2");
      }
      counts.push_back(static_cast<std::uint32_t>(count));
    }
  }
  return counts;
}

std::uint64_t parse_size(std::string_view text, std::uint64_t min_bytes) {
  static const std::map<std::string, std::uint64_t, std::less<>> units = {
      {"", GiB}, {"g", GiB}, {"gb", GiB}, {"gib", GiB}, {"m", MiB}, {"mb", MiB}, {"mib", MiB}};
  const std::string lower = to_lower(trim(text));
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789."), lower.size());
  const auto unit = units.find(trim(std::string_view(lower).substr(digits)));
  if (digits == 0 || unit == units.end())
    throw Error(fmt::format("{} is not a size such as 8GiB or 512MiB", quote(text)));
  const double bytes = double{parse_real(lower.substr(0, digits), 0, 1e12F)} * static_cast<double>(unit->second);
  if (bytes < static_cast<double>(min_bytes) || bytes > 4096 * GiB)
    throw Error(fmt::format("{} is not between {}MiB and 4096GiB", quote(text), min_bytes / MiB));
  return static_cast<std::uint64_t>(bytes);
}

std::chrono::duration<double> parse_duration(std::string_view text) {
  const Error refusal(fmt::format("{} is not a positive duration, such as 90s, 10m or 1h30m", quote(text)));
  try {
    if (const auto duration = server::parse_keep_alive(text); duration.count() > 0) return duration;
  } catch (const Error&) {
    throw Error(refusal);  // Its advice is about unloading models.
  }
  throw Error(refusal);
}

std::optional<std::uint32_t> parse_reply_limit(std::string_view text) {
  const std::int64_t count = parse_integer(text, -2);
  return count < 0 ? std::nullopt : std::optional<std::uint32_t>(count);
}

std::optional<bool> parse_switch(std::string_view text) {
  if (const SwitchWord* entry = find_switch(text)) return entry->meaning;
  throw Error(fmt::format("{} is not on, off or auto", quote(text)));
}

bool is_switch(std::string_view text) {
  const std::vector<std::string_view> items = split(text, ',');
  return std::all_of(items.begin(), items.end(), find_switch);
}

}  // namespace candor::cli
