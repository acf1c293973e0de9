#include "quant/encode_search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace candor::encoding {
namespace {

// The width that every 64-bit processor has, so that all machines run the same search.
using Lanes = float __attribute__((vector_size(16)));
constexpr std::size_t lane_count = 4;

Lanes load(std::span<const float> group, std::size_t first) {
  Lanes lanes{};
  std::memcpy(&lanes, group.data() + first, sizeof lanes);
  return lanes;
}

float sum(Lanes lanes) { return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]); }

class Rounder {
 public:
  Rounder(Levels levels, Grid grid)
      : lowest_(Lanes{} + static_cast<float>(levels.lowest)),
        highest_(Lanes{} + static_cast<float>(levels.highest)),
        offset_(grid.offset),
        inverse_step_(std::isnormal(grid.step) ? 1 / grid.step : 0) {}

  Lanes operator()(Lanes weights) const {
    // A float of this size has no fraction, so adding it rounds.
    constexpr float whole = 0x1.8p23F;
    Lanes level = (weights - offset_) * inverse_step_;
    level = level > lowest_ ? level : lowest_;
    level = level < highest_ ? level : highest_;
    return (level + whole) - whole;
  }

 private:
  Lanes lowest_, highest_;
  float offset_, inverse_step_;
};

// Sums over a group of the levels q and the residuals r that rounding leaves. Working with residuals instead of
// weights keeps the error, which is a small difference of large sums otherwise, accurate in single precision.
struct Sums {
  float q, qq, r, rq, rr;
};

[[gnu::always_inline]] inline Sums measure(std::span<const float> group, Levels levels, Grid grid) {
  const Rounder round(levels, grid);
  Lanes q{};
  Lanes qq{};
  Lanes r{};
  Lanes rq{};
  Lanes rr{};
  for (std::size_t i = 0; i < group.size(); i += lane_count) {
    const Lanes weights = load(group, i);
    const Lanes level = round(weights);
    const Lanes residual = weights - (level * grid.step + grid.offset);
    q += level;
    qq += level * level;
    r += residual;
    rq += residual * level;
    rr += residual * residual;
  }
  return {sum(q), sum(qq), sum(r), sum(rq), sum(rr)};
}

struct Fit {
  Grid grid;
  float error = std::numeric_limits<float>::infinity();

  void consider(const Fit& other) {
    if (other.error < error) *this = other;
  }
};

// Rounds to `grid`, then moves its step to the least-squares optimum for those levels.
Fit refit_step(std::span<const float> group, Levels levels, Grid grid) {
  const Sums sums = measure(group, levels, grid);
  const float change = sums.qq > 0 ? sums.rq / sums.qq : 0;
  return {{grid.step + change, grid.offset}, sums.rr - change * sums.rq};
}

// The same for step and offset together.
Fit refit_step_and_offset(std::span<const float> group, Levels levels, Grid grid, float max_offset) {
  const Sums sums = measure(group, levels, grid);
  const auto count = static_cast<float>(group.size());
  const float spread = count * sums.qq - sums.q * sums.q;
  const float step_change = spread > 0 ? (count * sums.rq - sums.q * sums.r) / spread : 0;
  const float offset_change = (sums.r - step_change * sums.q) / count;
  if (grid.offset + offset_change > max_offset) return refit_step(group, levels, {grid.step, max_offset});
  return {{grid.step + step_change, grid.offset + offset_change},
          sums.rr - step_change * sums.rq - offset_change * sums.r};
}

}  // namespace

// The error is a jagged function of the step, with a dip wherever many weights happen to lie near levels. So the
// search starts from many places, each of which puts the largest weight near one end of the grid.
Grid fit_step(std::span<const float> group, Levels levels) {
  constexpr std::array steps_inside_lowest = {0.0F, -0.8F, -0.4F, 0.4F, 0.8F, 1.2F, 1.6F, 2.0F, 2.5F, 3.0F};
  constexpr std::array steps_inside_highest = {0.0F, -0.4F, 0.5F, 1.0F};
  float peak = 0;
  for (const float weight : group) peak = std::fabs(weight) > std::fabs(peak) ? weight : peak;

  Fit best;
  for (const float inside : steps_inside_lowest) {
    best.consider(refit_step(group, levels, {peak / (static_cast<float>(levels.lowest) + inside)}));
  }
  if (levels.highest != -levels.lowest) {
    for (const float inside : steps_inside_highest) {
      best.consider(refit_step(group, levels, {peak / (static_cast<float>(levels.highest) - inside)}));
    }
  }
  return best.grid;
}

Grid fit_step_and_offset(std::span<const float> group, Levels levels, float max_offset) {
  // How far the smallest and the largest weight may lie beyond the ends of the grid, in steps.
  constexpr std::array overhangs = {0.0F, -0.35F, 0.35F, 0.7F};
  constexpr int polishing_rounds = 2;
  const auto [smallest, largest] = std::minmax_element(group.begin(), group.end());
  const float bottom = std::min(*smallest, max_offset);

  Fit best;
  for (const float below : overhangs) {
    for (const float above : overhangs) {
      const float step = (*largest - bottom) / (static_cast<float>(levels.highest) + below + above);
      best.consider(refit_step_and_offset(group, levels, {step, bottom + below * step}, max_offset));
    }
  }
  for (int round = 0; round < polishing_rounds; ++round) {
    best.consider(refit_step_and_offset(group, levels, best.grid, max_offset));
  }
  return best.grid;
}

float squared_error(std::span<const float> group, Levels levels, Grid grid) { return measure(group, levels, grid).rr; }

void round_to_grid(std::span<const float> group, Levels levels, Grid grid, std::span<std::int8_t> rounded) {
  const Rounder round(levels, grid);
  for (std::size_t i = 0; i < group.size(); i += lane_count) {
    const Lanes level = round(load(group, i));
    for (std::size_t lane = 0; lane < lane_count; ++lane) rounded[i + lane] = static_cast<std::int8_t>(level[lane]);
  }
}

}  // namespace candor::encoding
