#pragma once

#include <chrono>
#include <vector>

#include "gpu/dispatch.h"

// The kernel resets a GPU that spends too long on one submission: 2 seconds on recent Linux and on Windows. So a step
// is cut into submissions of about a tenth of that, at the speed that earlier steps showed.
namespace candor::gpu {

using Submission = std::vector<Dispatch>;

// The same work in the same order. A dispatch that is over the budget by itself is cut along its grid's y.
std::vector<Submission> cut_into_submissions(const std::vector<Dispatch>& dispatches, double cost_budget);

// With what the launches themselves cost.
double cost_of(const Submission& submission);

class Pace {
 public:
  static constexpr std::chrono::duration<double> target = std::chrono::milliseconds(200);

  explicit Pace(double cost_per_second) : cost_per_second_(cost_per_second) {}

  // Moves in steps of two, so that recorded commands stay valid while the speed wavers.
  double cost_budget() const;
  void observe(double cost, std::chrono::duration<double> elapsed);

 private:
  double cost_per_second_;
};

}  // namespace candor::gpu
