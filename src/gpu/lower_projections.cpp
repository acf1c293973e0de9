#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/codebooks.h"
#include "gpu/hazards.h"
#include "gpu/lowering.h"
#include "gpu/packing.h"

namespace candor::gpu {
namespace {

constexpr std::uint32_t absent = ~0U;

// A kernel's shape: its constants after the five that projection.glsl declares, and what one workgroup computes.
struct Tiling {
  std::array<std::uint32_t, 5> constants;
  std::uint32_t tokens;
  std::uint32_t rows;
};

Tiling matvec_tiling(const Method& method, std::uint32_t columns, bool gated, const ShaderLimits& limits) {
  constexpr std::uint32_t most_band_sums = 4096;  // More would leave room for too few workgroups at once.
  const std::uint32_t units = divide_up(columns, unit_columns);
  const std::uint32_t rows = limits.band_threads;
  const std::uint32_t band_sums = (gated ? 2 : 1) * rows;  // For each token.
  // More bands keep more loads in flight, until a band has too little to do beside joining its sums.
  const std::uint32_t wanted_bands = !method.usual_bands ? 8 : gated ? 4 : 16;
  const std::uint32_t most_bands =
      std::min({limits.threads / rows, wanted_bands, most_band_sums / band_sums / method.tokens});
  const std::uint32_t bands = divide_up(units, std::max(divide_up(units, most_bands), 2U));
  const bool sums_activations = method.precision() == Precision::fp32 && method.tokens <= 4;
  const std::uint32_t token_bytes = sizeof(float) * ((sums_activations ? 2 * units : 0) + bands * band_sums);
  const std::uint32_t shared_bytes = limits.shared_bytes - shared_levels_bytes;
  if (token_bytes > shared_bytes) {
    throw Error(fmt::format("a matrix of {} columns is too wide for this GPU's shared memory", columns),
                "pass --device cpu");
  }
  const std::uint32_t together = std::min(method.tokens, std::bit_floor(shared_bytes / token_bytes));
  return {{together, rows, bands * rows}, together, rows};
}

Tiling matmul_tiling(const Method& method, bool gated, const ShaderLimits& limits) {
  Tiling tiling{{method.tokens}, method.tokens, gated ? panel_rows : 2 * panel_rows};
  if (method.rung == Rung::cooperative_matrix || method.rung == Rung::cooperative_int8) {
    const MatrixShape& shape = matrix_shape(method.rung, limits);
    tiling.constants = {method.tokens, shape.m, shape.n, shape.k, row_subgroups(shape, method.tokens, limits).value()};
  }
  return tiling;
}

}  // namespace

// As shaders/quantized.glsl lays out fp16, for whole workgroups of matvec.
std::uint64_t quantized_bytes(const Weight& matrix, std::uint64_t rows) {
  return round_up<std::uint64_t>(rows, most_matvec_tokens) * 2 * unit_columns *
         (divide_up(matrix.columns(), unit_columns) + 1);
}

void Lowering::lower(const op::MatMul& op) {
  Workload quantized{.form = Workload::Form::sum, .tokens = rows(op.out)};
  Workload floats = quantized;
  for (const Projection& segment : op.segments) {
    const Weight& matrix = plan_.weights[segment.matrix];
    (traits(matrix.tensor.type).quantized() ? quantized : floats).matrices.push_back(&matrix);
  }
  // Matrices of floats go along with the quantized ones, unless those are multiplied in int8.
  const Method method = choose_method(quantized.matrices.empty() ? floats : quantized, limits_, choices_);
  const bool apart = method.precision() == Precision::int8 && !floats.matrices.empty();
  const Method float_method = apart ? choose_method(floats, limits_, choices_) : method;

  multiply_segments({.method = method,
                     .bindings = {.in = region(op.in), .out = region(op.out), .residual = region_or_none(op.residual)},
                     .tokens = rows(op.out),
                     .output_width = width(op.out),
                     .spare = layout_.scratch},
                    op.segments, float_method);
}

// Takes as many slices at once as a dispatch has room for: usually all of Q, K and V.
void Lowering::multiply_segments(Product product, const std::vector<Projection>& segments, const Method& float_method) {
  const Method method = product.method;
  std::set<WeightType> types;
  std::uint32_t first_output = 0;
  for (const Projection& segment : segments) {
    const WeightType type = plan_.weights[segment.matrix].tensor.type;
    const Method& own = traits(type).quantized() ? method : float_method;
    for (const Slice& slice : layout_.weights[segment.matrix]) {
      if (product.parts.size() == Bindings::max_parts || (types.size() == 2 && !types.contains(type)) ||
          (!types.empty() && own.rung != product.method.rung)) {
        multiply(product);
        product.parts.clear();
        types.clear();
      }
      product.method = own;
      product.parts.push_back({segment.matrix, &slice, first_output, segment.bias, {}, segment.factor});
      types.insert(type);
      first_output += slice.count;
    }
  }
  multiply(product);
}

void Lowering::lower(const op::GatedMatMul& op) {
  const Method method = choose_method({.form = Workload::Form::gated,
                                       .matrices = {&plan_.weights[op.gate.matrix], &plan_.weights[op.up.matrix]},
                                       .tokens = rows(op.out)},
                                      limits_, choices_);
  for (std::size_t index = 0; index < layout_.weights[op.gate.matrix].size(); ++index) {
    const auto part = [&](const Projection& projection) {
      const Slice& slice = layout_.weights[projection.matrix][index];
      return Part{projection.matrix, &slice, slice.first, projection.bias, {}, projection.factor};
    };
    multiply({.method = method,
              .bindings = {.in = region(op.in), .out = region(op.out)},
              .parts = {part(op.gate), part(op.up)},
              .tokens = rows(op.out),
              .output_width = width(op.out),
              .activation = op.activation,
              .spare = layout_.scratch});
  }
}

// Does nothing if an earlier matrix had the same input, and nothing has written over either form of it since.
void Lowering::quantize(const Region& in, const Region& out, std::uint32_t in_rows, std::uint32_t columns,
                        Precision precision) {
  constexpr std::uint32_t workgroup_columns = 128 * 32;
  const bool to_int8 = precision == Precision::int8;
  const Dispatch dispatch{
      .specialization = {Kernel::quantize, {word(to_int8), word(columns % unit_columns == 0)}, Rung::plain},
      .bindings = {.in = in, .out = out},
      .arguments = {columns},
      .width = in_rows,
      .height = to_int8 ? divide_up(columns, workgroup_columns) : 1,
      .cost = 6 * Dispatch::byte_cost * in_rows * columns};
  const auto last = std::find_if(dispatches_.rbegin(), dispatches_.rend(), [&](const Dispatch& earlier) {
    return writes_to(earlier, in) || writes_to(earlier, out);
  });
  const auto job = [](const Dispatch& some) {
    const Bindings& bound = some.bindings;
    return std::tie(some.specialization, some.arguments, some.width, bound.in.arena, bound.in.offset, bound.out.arena,
                    bound.out.offset);
  };
  if (last == dispatches_.rend() || job(*last) != job(dispatch)) dispatches_.push_back(dispatch);
}

void Lowering::multiply(const Product& product) {
  const auto& [method, bindings, parts, tokens, output_width, activation, routing, spare] = product;
  const Weight& first = plan_.weights[parts.front().matrix];
  const bool gated = activation.has_value();
  const bool tiled = method.kernel == Kernel::matmul;
  const Tiling tiling =
      tiled ? matmul_tiling(method, gated, limits_) : matvec_tiling(method, first.columns(), gated, limits_);
  const std::uint32_t experts = routing ? parts.front().slice->count / first.expert_rows() : 1;

  Dispatch dispatch{.bindings = bindings,
                    .arguments = {tokens, output_width, word(bindings.residual.bytes > 0),
                                  parts.front().slice->first / first.expert_rows(), experts,
                                  routing ? routing->choices_per_input : 1},
                    .width = routing && tiled ? routing->tiles : divide_up(tokens, tiling.tokens),
                    .height = 0};
  if (method.precision() != Precision::fp32) {
    const std::uint32_t in_rows = routing ? tokens / routing->choices_per_input : tokens;
    dispatch.bindings.in = {spare.arena, spare.offset, quantized_bytes(first, in_rows)};
    quantize(bindings.in, dispatch.bindings.in, in_rows, first.columns(), method.precision());
  }
  const double product_cost = method.precision() == Precision::fp32 ? 1 : 0.5;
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
        product_cost * part_rows * first.columns() * dispatch.width * tiling.tokens + Dispatch::byte_cost * bytes_read;
  }
  const auto [a, b, c, d, e] = tiling.constants;
  // In shaders/integers.glsl. It saves an instruction for each token and costs one, so it needs several.
  const bool from_origin =
      method.rung == Rung::integer_dot && limits_.multipliers.fused_multiply_add && tiling.tokens >= 4;
  dispatch.specialization = {method.kernel,
                             {word(first.tensor.type), word(second_type), gated ? word(*activation) : absent,
                              first.columns(), word(routing.has_value()), a, b, c, d, e, word(from_origin)},
                             method.rung};
  dispatches_.push_back(dispatch);
}

}  // namespace candor::gpu
