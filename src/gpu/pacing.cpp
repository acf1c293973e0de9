#include "gpu/pacing.h"

#include <algorithm>
#include <cmath>

namespace candor::gpu {
namespace {

// A launch and its barrier take a few microseconds, in which a GPU does this many multiplications.
constexpr double launch_cost = 4e6;

}  // namespace

std::vector<Submission> cut_into_submissions(const std::vector<Dispatch>& dispatches, double cost_budget) {
  std::vector<Submission> submissions(1);
  double spent = 0;
  for (const Dispatch& whole : dispatches) {
    const double cost_per_y = whole.cost / whole.height;
    const auto most = static_cast<std::uint32_t>(std::clamp<double>(cost_budget / cost_per_y, 1, whole.height));
    for (std::uint32_t y = 0; y < whole.height; y += most) {
      Dispatch piece = whole;
      piece.first_y += y;
      piece.height = std::min(most, whole.height - y);
      piece.cost = cost_per_y * piece.height;
      if (spent > 0 && spent + piece.cost > cost_budget) {
        submissions.emplace_back();
        spent = 0;
      }
      submissions.back().push_back(piece);
      spent += piece.cost + launch_cost;
    }
  }
  return submissions;
}

double cost_of(const Submission& submission) {
  double cost = 0;
  for (const Dispatch& dispatch : submission) cost += dispatch.cost + launch_cost;
  return cost;
}

double Pace::cost_budget() const { return std::exp2(std::floor(std::log2(cost_per_second_ * target.count()) + 0.5)); }

// A slow step counts in full at once; a fast one may have been luck, or have had little to do.
void Pace::observe(double cost, std::chrono::duration<double> elapsed) {
  if (cost <= 0 || elapsed.count() <= 0) return;
  cost_per_second_ = std::min(cost / elapsed.count(), 4 * cost_per_second_);
}

}  // namespace candor::gpu
