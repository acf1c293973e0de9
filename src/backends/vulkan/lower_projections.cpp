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

// A kernel's shape: its constants after the five that projection.glsl declares, and what one workgroup computes.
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

Tiling matmul_tiling(std::uint32_t tile_tokens, bool gated) {
  return {Kernel::matmul, {tile_tokens / 16}, tile_tokens, gated ? panel_rows : 2 * panel_rows};
}

}  // namespace

// Takes as many slices at once as a dispatch has room for: usually all of Q, K and V.
void Lowering::lower(const op::MatMul& op) {
  Product product{.bindings = {.in = region(op.in), .out = region(op.out), .residual = region_or_none(op.residual)},
                  .tokens = rows(op.out),
                  .output_width = width(op.out)};
  std::set<WeightType> types;
  std::uint32_t first_output = 0;
  for (const Projection& segment : op.segments) {
    const WeightType type = plan_.weights[segment.matrix].tensor.type;
    for (const Slice& slice : layout_.weights[segment.matrix]) {
      if (product.parts.size() == Bindings::max_parts || (types.size() == 2 && !types.contains(type))) {
        multiply(product);
        product.parts.clear();
        types.clear();
      }
      product.parts.push_back({segment.matrix, &slice, first_output, segment.bias, {}, segment.factor});
      types.insert(type);
      first_output += slice.count;
    }
  }
  multiply(product);
}

void Lowering::lower(const op::GatedMatMul& op) {
  for (std::size_t index = 0; index < layout_.weights[op.gate.matrix].size(); ++index) {
    const auto part = [&](const Projection& projection) {
      const Slice& slice = layout_.weights[projection.matrix][index];
      return Part{projection.matrix, &slice, slice.first, projection.bias, {}, projection.factor};
    };
    multiply({.bindings = {.in = region(op.in), .out = region(op.out)},
              .parts = {part(op.gate), part(op.up)},
              .tokens = rows(op.out),
              .output_width = width(op.out),
              .activation = op.activation});
  }
}

void Lowering::multiply(const Product& product) {
  const auto& [bindings, parts, tokens, output_width, activation, routing] = product;
  const Weight& first = plan_.weights[parts.front().matrix];
  const bool gated = activation.has_value();
  const std::uint32_t tile_tokens = routing ? routing->tile_choices : tokens <= 8 ? 0 : tokens <= 32 ? 32 : 64;
  const Tiling tiling = tile_tokens != 0 ? matmul_tiling(tile_tokens, gated)
                                         : matvec_tiling(routing ? 1 : tokens, first.columns(), gated, limits_);
  const std::uint32_t experts = routing ? parts.front().slice->count / first.expert_rows() : 1;

  Dispatch dispatch{.bindings = bindings,
                    .arguments = {tokens, output_width, word(bindings.residual.bytes > 0),
                                  parts.front().slice->first / first.expert_rows(), experts,
                                  routing ? routing->choices_per_input : 1},
                    .width = routing && tile_tokens != 0 ? routing->tiles : divide_up(tokens, tiling.tokens),
                    .height = 0};
  std::uint32_t& parts_with_factors = dispatch.arguments[6];
  auto next_argument = dispatch.arguments.begin() + 7;
  std::fill(next_argument, dispatch.arguments.end(), absent);
  WeightType second_type = first.tensor.type;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Part& part = parts[index];
    const WeightType type = plan_.weights[part.matrix].tensor.type;
    const std::uint32_t part_rows = part.slice->count / experts;
    const std::uint32_t first_bias = !part.bias ? absent : routing ? 0 : part.slice->first;
    if (type != first.tensor.type) second_type = type;
    dispatch.bindings.matrices.at(index) = part.slice->region;
    dispatch.bindings.vectors.at(index) = region_or_none(part.bias);
    if (part.factors) {
      dispatch.bindings.vectors.at(2 + index) = region(*part.factors);
      parts_with_factors |= 1U << index;
    }
    const std::array fields = {dispatch.height,   part_rows,  word(type),
                               part.first_output, first_bias, word(part.factor)};
    next_argument = std::ranges::copy(fields, next_argument).out;
    if (!gated || index == 0) dispatch.height += divide_up(part_rows, tiling.rows);
    const double bytes_read = static_cast<double>(part.slice->region.bytes) / experts * (routing ? dispatch.width : 1);
    dispatch.cost +=
        1.0 * part_rows * first.columns() * dispatch.width * tiling.tokens + Dispatch::byte_cost * bytes_read;
  }
  const auto [a, b, c] = tiling.constants;
  dispatch.specialization = {tiling.kernel,
                             {word(first.tensor.type), word(second_type), gated ? word(*activation) : absent,
                              first.columns(), word(routing.has_value()), a, b, c}};
  dispatches_.push_back(dispatch);
}

}  // namespace candor::vulkan
