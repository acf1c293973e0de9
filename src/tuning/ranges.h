#pragma once

#include <optional>
#include <span>
#include <vector>

namespace candor::tuning {

// Of a figure that was measured in several rounds.
struct Range {
  double lowest = 0, median = 0, highest = 0;
};

// Nothing without samples.
std::optional<Range> range_of(std::vector<double> samples);

// The one whose lowest is above the highest of every other, if there are others and all are known.
std::optional<std::size_t> clear_winner(std::span<const std::optional<Range>> ranges);

}  // namespace candor::tuning
