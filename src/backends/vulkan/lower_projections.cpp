#include <algorithm>
#include <bit>

#include "backends/vulkan/codebooks.h"
#include "backends/vulkan/lowering.h"
#include "backends/vulkan/packing.h"
#include "base/arithmetic.h"
#include "base/error.h"

namespace candor::vulkan {
namespace {

constexpr std::uint32_t absent = ~0U;

// A kernel's shape: its constants after the four that projection.glsl declares, and what one workgroup computes.
struct Tiling {
  Kernel kernel;
  std::array<std::uint32_t, 3> constants;
  std::uint32_t tokens;
  std::uint32_t rows;
};

Tiling matvec_tiling(std::uint32_t tokens, std::uint32_t columns, bool gated, const ShaderLimits& limits) {
  const std::uint32_t units = divide_up(columns, unit_columns);
  const std::uint32_t rows = limits.band_threads;
  // More bands keep more loads in flight, until a band has too little to do beside joining its sums. Gated matrices
  // are tall enough to fill a GPU with fewer.
  const std::uint32_t most_bands = std::min(limits.threads / rows, gated ? 4U : 16U);
  const std::uint32_t bands = divide_up(units, std::max(divide_up(units, most_bands), 2U));
  const std::uint32_t token_bytes = sizeof(float) * (2 * units + (gated ? 2 : 1) * bands * rows);
  const std::uint32_t shared_bytes = limits.shared_bytes - shared_levels_bytes;
  if (token_bytes > shared_bytes) {
    throw Error(fmt::format("a matrix of {} columns is too wide for this GPU's shared memory", columns),
                "pass --device cpu");
  }
  const std::uint32_t together = std::min({std::bit_ceil(tokens), std::bit_floor(shared_bytes / token_bytes), 4U});
  return {Kernel::matvec, {together, rows, bands * rows}, together, rows};
}

Tiling choose_tiling(std::uint32_t tokens, std::uint32_t columns, bool gated, const ShaderLimits& limits) {
  const auto [one, two, most_for_matvec, most_for_half_tile] = projection_row_thresholds;
  if (tokens <= most_for_matvec) return matvec_tiling(tokens, columns, gated, limits);
  const std::uint32_t thread_tokens = tokens <= most_for_half_tile ? 2 : 4;
  return {Kernel::matmul, {thread_tokens}, 16 * thread_tokens, gated ? panel_rows : 2 * panel_rows};
}

}  // namespace

struct Lowering::Part {
  const Projection* projection;
  const Slice* slice;
  WeightType type;
  std::uint32_t first_output;
};

// Takes as many slices at once as a dispatch has room for: usually all of Q, K and V.
void Lowering::lower(const op::MatMul& op) {
  const Bindings bindings{
      .in = region(op.in), .out = region(op.out), .residual = op.residual ? region(*op.residual) : Region()};
  std::vector<Part> parts;
  std::set<WeightType> types;
  std::uint32_t first_output = 0;
  for (const Projection& segment : op.segments) {
    const WeightType type = plan_.weights[segment.matrix].tensor.type;
    for (const Slice& slice : layout_.weights[segment.matrix]) {
      if (parts.size() == Bindings::max_parts || (types.size() == 2 && !types.contains(type))) {
        project(bindings, std::exchange(parts, {}), false, op.out);
        types.clear();
      }
      parts.push_back({&segment, &slice, type, first_output});
      types.insert(type);
      first_output += slice.count;
    }
  }
  project(bindings, parts, false, op.out);
}

void Lowering::lower(const op::GatedMatMul& op) {
  for (std::size_t index = 0; index < layout_.weights[op.gate.matrix].size(); ++index) {
    const auto part = [&](const Projection& projection) {
      const Slice& slice = layout_.weights[projection.matrix][index];
      return Part{&projection, &slice, plan_.weights[projection.matrix].tensor.type, slice.first};
    };
    project({.in = region(op.in), .out = region(op.out)}, std::array{part(op.gate), part(op.up)}, true, op.out);
  }
}

void Lowering::project(Bindings bindings, std::span<const Part> parts, bool gated, ValueId out) {
  const std::uint32_t tokens = rows(out);
  const std::uint32_t columns = plan_.weights[parts.front().projection->matrix].columns();
  const Tiling tiling = choose_tiling(tokens, columns, gated, limits_);
  const auto first_type = static_cast<std::uint32_t>(parts.front().type);
  std::uint32_t second_type = first_type;

  Dispatch dispatch{.width = divide_up(tokens, tiling.tokens), .height = 0};
  dispatch.arguments.fill(absent);
  auto push = [next = dispatch.arguments.begin()](std::initializer_list<std::uint32_t> values) mutable {
    next = std::ranges::copy(values, next).out;
  };
  push({tokens, width(out), bindings.residual.bytes > 0 ? 1U : 0U});
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const auto& [projection, slice, weight_type, first_output] = parts[index];
    const auto type = static_cast<std::uint32_t>(weight_type);
    if (type != first_type) second_type = type;
    bindings.matrices.at(index) = slice->region;
    if (projection->bias) bindings.vectors.at(index) = region(*projection->bias);
    push({dispatch.height, slice->count, type, first_output, projection->bias ? slice->first : absent});
    if (!gated || index == 0) dispatch.height += divide_up(slice->count, tiling.rows);
    dispatch.cost += 1.0 * slice->count * columns * dispatch.width * tiling.tokens +
                     Dispatch::byte_cost * static_cast<double>(slice->region.bytes);
  }
  const auto [a, b, c] = tiling.constants;
  dispatch.specialization = {tiling.kernel, {first_type, second_type, gated ? 1U : 0U, columns, a, b, c}};
  dispatch.bindings = bindings;
  dispatches_.push_back(dispatch);
}

}  // namespace candor::vulkan
