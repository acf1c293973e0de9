// Ordering, pacing and packing, none of which needs a driver.
#include <gtest/gtest.h>

#include "gpu/hazards.h"
#include "gpu/pacing.h"
#include "gpu/packing.h"

namespace candor::gpu {
namespace {

using namespace std::chrono_literals;

TEST(Hazards, FollowBytes) {
  const Region a{0, 0, 100};
  const Region b{0, 100, 100};
  const Region c{1, 0, 100};
  const Region across{0, 99, 2};
  const auto second_waits = [](const Bindings& first, const Bindings& second) {
    Hazards hazards;
    EXPECT_FALSE(hazards.needs_barrier({.bindings = first}));
    return hazards.needs_barrier({.bindings = second});
  };
  EXPECT_FALSE(second_waits({.in = a, .out = b}, {.in = a, .out = c}));
  EXPECT_TRUE(second_waits({.out = a}, {.in = across, .out = c}));
  EXPECT_TRUE(second_waits({.out = a}, {.out = c, .residual = a}));
  EXPECT_TRUE(second_waits({.in = a, .out = c}, {.out = a}));
  EXPECT_TRUE(second_waits({.out = b}, {.out = across}));
  EXPECT_FALSE(second_waits({.out = a, .cache = c}, {.out = b, .cache = c}));
  EXPECT_TRUE(second_waits({.out = a, .cache = c, .writes_cache = true}, {.out = b, .cache = c}));
  EXPECT_TRUE(second_waits({.out = a}, {.out = b, .vectors = {c, a}}));
}

TEST(Pacing, KeepsEverySubmissionWithinTheBudgetAndLosesNoWork) {
  std::vector<Dispatch> dispatches(40, {.height = 7, .cost = 3e8});
  dispatches[20] = {.height = 1000, .cost = 2.5e10};
  std::size_t index = 0;
  std::uint32_t next_y = 0;
  const std::vector<Submission> submissions = cut_into_submissions(dispatches, 1e9);
  for (const Submission& submission : submissions) {
    EXPECT_LE(cost_of(submission), 1.01e9);
    for (const Dispatch& piece : submission) {
      EXPECT_EQ(piece.first_y, next_y);
      next_y = (next_y + piece.height) % dispatches.at(index).height;
      index += next_y == 0 ? 1 : 0;
    }
  }
  EXPECT_EQ(index, dispatches.size());
  EXPECT_LE(submissions.size(), 40);
}

TEST(Pacing, SettlesNearTheTargetAndSlowsAtOnce) {
  Pace pace(1e10);
  const auto seconds_at = [&](double speed) { return pace.cost_budget() / speed; };
  pace.observe(1e13, 1s);
  EXPECT_LT(seconds_at(1e13), 0.002);
  for (int step = 0; step < 5; ++step) pace.observe(1e13, 1s);
  EXPECT_NEAR(seconds_at(1e13), 0.21, 0.075);
  pace.observe(1e11, 1s);
  EXPECT_NEAR(seconds_at(1e11), 0.21, 0.075);
  pace.observe(1e11, 0s);
  EXPECT_NEAR(seconds_at(1e11), 0.21, 0.075);
}

TEST(Packing, IsAtMostAHundredthLargerThanTheFile) {
  for (const WeightTraits& type : weight_types()) {
    const Tensor matrix{.type = type.type, .shape = {4096, panel_rows}};
    EXPECT_LE(panel_bytes(matrix), matrix.row_bytes() * panel_rows * 101 / 100) << type.name;
  }
}

}  // namespace
}  // namespace candor::gpu
