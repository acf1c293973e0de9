#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace candor::gpu {

// A subgroup multiplies [m, k] by [k, n] at once. Each is 8 or 16, and k may be 32.
struct MatrixShape {
  std::uint32_t m = 0, n = 0, k = 0;
};

// The ways to multiply that only some GPUs have.
struct Multipliers {
  bool integer_dot = false;                  // Of four signed bytes with four.
  std::optional<MatrixShape> f16_matrices;   // With fp32 sums.
  std::optional<MatrixShape> int8_matrices;  // With int32 sums.
  bool fused_multiply_add = false;           // Known to round only once.
};

// What decides the shapes of the kernels.
struct ShaderLimits {
  static constexpr std::uint32_t least_threads = 256;
  static constexpr std::uint32_t least_shared_bytes = 32 * 1024;

  std::uint32_t threads = 0;  // In a workgroup.
  std::uint32_t shared_bytes = 0;
  std::optional<std::uint32_t> subgroup_size;  // None where the subgroup rung cannot run or cannot be trusted.
  std::uint32_t band_threads = 32;             // Threads that read neighbouring rows together: whole subgroups.
  std::optional<std::uint32_t> compute_units;  // Not every driver says.
  Multipliers multipliers;
};

// All that is known of a GPU's queue before it is opened.
struct Abilities {
  ShaderLimits shaders;
  std::array<std::uint32_t, 2> max_workgroups{};  // In x and y.
  bool has_clock = false;
  double assumed_cost_per_second = 0;  // See Dispatch::cost. It paces the first step, before any was timed.
};

// A fifth or less of the peak of the slowest Radeons of each kind.
constexpr double assume_cost_per_second(bool is_discrete) { return is_discrete ? 1e11 : 3e10; }

}  // namespace candor::gpu
