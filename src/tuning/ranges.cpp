#include "tuning/ranges.h"

#include <algorithm>

namespace candor::tuning {

std::optional<Range> range_of(std::vector<double> samples) {
  if (samples.empty()) return std::nullopt;
  std::ranges::sort(samples);
  return Range{samples.front(), (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2, samples.back()};
}

std::optional<std::size_t> clear_winner(std::span<const std::optional<Range>> ranges) {
  for (std::size_t index = 0; index < ranges.size() && ranges.size() > 1; ++index) {
    const std::optional<Range>& own = ranges[index];
    const auto is_below = [&](const std::optional<Range>& other) {
      return own && other && other->highest < own->lowest;
    };
    if (std::ranges::count_if(ranges, is_below) + 1 == std::ssize(ranges)) return index;
  }
  return std::nullopt;
}

}  // namespace candor::tuning
