#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "gpu/lowering.h"

namespace candor::gpu {
namespace {

constexpr std::uint32_t chunk_width = 4096;  // CHUNK of top_k.comp.

// How many numbers a pass leaves of `width`.
std::uint32_t survivors(std::uint32_t width, std::uint32_t count) {
  return width / chunk_width * count + std::min(width % chunk_width, count);
}

// Passes write to the two halves of the scratch space in turn.
std::uint64_t half_bytes(std::uint32_t width, std::uint32_t rows) {
  constexpr std::uint64_t alignment = 256;  // The most that Vulkan lets a driver ask for.
  return round_up(2 * sizeof(float) * rows * survivors(width, op::TopK::max_count), alignment);
}

}  // namespace

std::uint64_t top_k_scratch_bytes(const Plan& plan, const op::TopK& op, const Capacity& capacity) {
  const std::uint32_t width = plan.values[op.in].width;
  return width <= chunk_width ? 0 : 2 * half_bytes(width, capacity.output_rows);
}

void Lowering::lower(const op::TopK& op) {
  const std::uint64_t half = half_bytes(width(op.in), rows(op.out));
  Region from = region(op.in);
  for (std::uint32_t pass = 0, left = width(op.in);; ++pass) {
    const bool is_last = left <= chunk_width;
    const std::uint32_t kept = is_last ? op::TopK::max_count : survivors(left, shape_.best);
    const Region to =
        is_last ? region(op.out) : Region{layout_.scratch.arena, layout_.scratch.offset + pass % 2 * half, half};
    dispatches_.push_back({.specialization = {Kernel::top_k},
                           .bindings = {.in = std::exchange(from, to), .out = to},
                           .arguments = {left, word(pass > 0), shape_.best, kept},
                           .width = divide_up(left, chunk_width),
                           .height = rows(op.out),
                           .cost = 8 * Dispatch::byte_cost * rows(op.out) * left});
    if (is_last) return;
    left = kept;
  }
}

}  // namespace candor::gpu
