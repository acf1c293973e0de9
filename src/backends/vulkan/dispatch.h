#pragma once

#include <array>
#include <compare>
#include <cstdint>

#include "backends/vulkan/shaders.h"
#include "device/layout.h"

// A launch of a kernel as plain data, so that choosing, ordering and pacing launches needs no driver.
namespace candor::vulkan {

// A kernel and its specialization constants, from constant_id 1 on.
struct Specialization {
  Kernel kernel{};
  std::array<std::uint32_t, 7> constants{};

  auto operator<=>(const Specialization&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

// The buffers of prelude.glsl, after the step table. An empty region is one that the kernel does not touch.
struct Bindings {
  static constexpr std::uint32_t max_parts = 3;
  static constexpr std::array<std::uint32_t, 7> array_sizes = {1, 1, 1, 1, 1, max_parts, max_parts};
  static constexpr std::uint32_t count = 5 + 2 * max_parts;

  Region in, out, residual, cache;
  std::array<Region, max_parts> matrices, vectors;
};

struct Dispatch {
  Specialization specialization;
  Bindings bindings;
  std::array<std::uint32_t, 18> arguments{};  // The shader's push constants.
  // Workgroups (0, first_y) to (width - 1, first_y + height - 1). Any run of y can be launched by itself.
  std::uint32_t width = 1;
  std::uint32_t height = 1;
  std::uint32_t first_y = 0;
  // Roughly in proportion to its time: multiplications, plus byte_cost for each byte read from memory.
  double cost = 0;

  static constexpr double byte_cost = 16;
};

}  // namespace candor::vulkan
