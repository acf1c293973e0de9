#include "tuning/ranges.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace candor::tuning {
namespace {

std::optional<std::size_t> winner(const std::vector<std::vector<double>>& samples) {
  std::vector<std::optional<Range>> ranges(samples.size());
  std::ranges::transform(samples, ranges.begin(), range_of);
  return clear_winner(ranges);
}

TEST(Ranges, HaveTheMedianOfAnyCount) {
  EXPECT_EQ(range_of({9, 1, 2}).value().median, 2);
  EXPECT_EQ(range_of({9, 1, 2, 4}).value().median, 3);
}

TEST(Ranges, GiveAWinnerOnlyIfItOverlapsNoOther) {
  EXPECT_EQ(winner({{1, 3}, {5, 4}, {2, 3}}), 1);
  EXPECT_EQ(winner({{1, 4}, {5, 4}}), std::nullopt);
  EXPECT_EQ(winner({{1, 1, 7}, {6, 6, 6}}), std::nullopt);
  EXPECT_EQ(winner({{}, {6}}), std::nullopt);
  EXPECT_EQ(winner({{6}}), std::nullopt);
}

}  // namespace
}  // namespace candor::tuning
