#include "gpu/lowering.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace candor::gpu {

Region take_words(Region& space, std::uint64_t words) {
  constexpr std::uint64_t alignment = 256;  // The most that Vulkan lets a driver ask for.
  const std::uint64_t bytes = round_up(4 * words, alignment);
  return {space.arena, std::exchange(space.offset, space.offset + bytes), bytes};
}

Lowering::Lowering(const Plan& plan, const StageLayout& layout, const ShaderLimits& limits, Choices& choices)
    : plan_(plan), layout_(layout), limits_(limits), choices_(choices) {}

std::vector<Rung> Lowering::rungs(Kernel kernel) const {
  std::vector<Rung> allowed = choices_.rungs(kernel);
  if (allowed.empty()) throw Error("every variant of a kernel is excluded on this GPU", "choose another device");
  return allowed;
}

std::vector<Dispatch> Lowering::dispatches(const StepShape& shape, std::size_t first_op, std::size_t end_op) {
  shape_ = shape;
  for (std::size_t index = first_op; index < end_op; ++index) {
    const std::size_t earlier = dispatches_.size();
    const bool takes_two = index + 1 < end_op && lower_together(plan_.ops[index], plan_.ops[index + 1]);
    std::visit(
        [&](const auto& op) {
          if (!takes_two && rows(op.out) > 0) lower(op);
        },
        plan_.ops[index]);
    for (Dispatch& dispatch : std::span(dispatches_).subspan(earlier)) dispatch.op_index = index;
    if (takes_two) ++index;
  }
  for (Dispatch& dispatch : dispatches_) {
    Specialization& specialization = dispatch.specialization;
    if (!specialization.rung) specialization.rung = rungs(specialization.kernel).front();
  }
  return std::exchange(dispatches_, {});
}

std::set<Specialization> Lowering::specializations() {
  const Capacity& capacity = layout_.capacity;
  std::set<std::uint32_t> row_counts = {1, capacity.rows};
  for (std::uint32_t count = 2; count < capacity.rows; count *= 2) row_counts.insert({count, count + 1});
  std::set<Specialization> all;
  for (const std::uint32_t count : row_counts) {
    for (const Dispatch& dispatch : dispatches({count, std::min(count, capacity.output_rows), 1, capacity.pages, 1})) {
      all.insert(dispatch.specialization);
    }
  }
  return all;
}

}  // namespace candor::gpu
