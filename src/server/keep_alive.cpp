#include "server/keep_alive.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/from_chars.h"
#include "base/strings.h"

namespace candor::server {

std::chrono::duration<double> parse_keep_alive(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  constexpr std::array<Unit, 8> units{{{"ns", 1e-9},
                                       {"us", 1e-6},
                                       {"\u00b5s", 1e-6},
                                       {"\u03bcs", 1e-6},
                                       {"ms", 1e-3},
                                       {"s", 1},
                                       {"m", 60},
                                       {"h", 3600}}};
  // Longer ones would overflow a clock that counts nanoseconds.
  constexpr double century_seconds = 100 * 365.25 * 24 * 3600;
  const auto refusal = [&] {
    return Error(fmt::format("{} is not a duration", quote(text)),
                 "write seconds, or a time such as 30s, 10m or 1h30m; 0 unloads at once and -1 never does");
  };

  const std::string lower = to_lower(trim(text));
  std::string_view rest = lower;
  const bool is_negative = rest.starts_with('-');
  if (is_negative || rest.starts_with('+')) rest.remove_prefix(1);
  double seconds = 0;
  bool is_first = true;
  do {
    double count = 0;
    const auto [end, error] = from_chars(rest.data(), rest.data() + rest.size(), count);
    if (error != std::errc() || !std::isfinite(count) || std::signbit(count)) throw refusal();
    rest.remove_prefix(end - rest.data());
    const std::string_view name = rest.substr(0, rest.find_first_of("0123456789."));
    const auto* unit = std::ranges::find(units, is_first && rest.empty() ? "s" : name, &Unit::first);
    if (unit == units.end()) throw refusal();
    seconds += count * unit->second;
    rest.remove_prefix(name.size());
    is_first = false;
  } while (!rest.empty());
  seconds = std::min(seconds, century_seconds);
  return std::chrono::duration<double>(is_negative ? -seconds : seconds);
}

}  // namespace candor::server
