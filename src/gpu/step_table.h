#pragma once

#include <cstdint>
#include <span>

#include "device/step.h"

// A step in two parts: the table that shaders/step.glsl reads, and the shape that its commands depend on. Steps of one
// shape replay the same commands.
namespace candor::gpu {

std::uint64_t step_table_bytes(const Capacity& capacity);
void write_step_table(const Step& step, const Capacity& capacity, std::span<std::uint32_t> table);

struct StepShape {
  std::uint32_t rows = 0;
  std::uint32_t output_rows = 0;
  std::uint32_t sequences = 0;
  std::uint32_t pages = 0;  // Of the longest sequence.
  std::uint32_t best = 0;   // Step::best

  bool operator==(const StepShape&) const = default;
};

StepShape shape_of(const Step& step);

}  // namespace candor::gpu
