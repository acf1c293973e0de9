#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "device/layout.h"
#include "gpu/shaders.h"

// A launch of a kernel as plain data, so that choosing, ordering and pacing launches needs no driver.
namespace candor::gpu {

// A kernel and its specialization constants, from constant_id 1 on.
struct Specialization {
  Kernel kernel{};
  std::array<std::uint32_t, 12> constants{};
  std::optional<Rung> rung;  // If an op leaves it open, Lowering takes the best that is allowed.

  auto operator<=>(const Specialization&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

inline const Shader& shader_of(const Specialization& specialization) {
  return shader_of(specialization.kernel, specialization.rung.value());
}

// The buffers of prelude.glsl, between the step table and the codebooks. An empty region is one that the kernel does
// not touch.
struct Bindings {
  static constexpr std::uint32_t max_parts = 3;
  static constexpr std::uint32_t max_vectors = 4;
  static constexpr std::array<std::uint32_t, 8> array_sizes = {1, 1, 1, 1, 1, max_parts, max_vectors, 1};
  static constexpr std::uint32_t count = 6 + max_parts + max_vectors;

  Region in, out, residual;
  Region cache;  // Or a recurrent state, or the routes to experts.
  std::array<Region, max_parts> matrices;
  std::array<Region, max_vectors> vectors;
  bool writes_cache = false;
};

// A push constant or a specialization constant.
template <class Number>
constexpr std::uint32_t word(Number number) {
  if constexpr (std::is_same_v<Number, float>) {
    return std::bit_cast<std::uint32_t>(number);
  } else {
    return static_cast<std::uint32_t>(number);
  }
}

struct Dispatch {
  Specialization specialization;
  Bindings bindings;
  std::array<std::uint32_t, 25> arguments{};  // The shader's push constants.
  // Workgroups (0, first_y) to (width - 1, first_y + height - 1). Any run of y can be launched by itself.
  std::uint32_t width = 1;
  std::uint32_t height = 1;
  std::uint32_t first_y = 0;
  // Roughly in proportion to its time: multiplications, plus byte_cost for each byte read from memory.
  double cost = 0;
  std::size_t op_index = 0;  // In the plan. Lowering sets it.

  static constexpr double byte_cost = 16;
};

}  // namespace candor::gpu
