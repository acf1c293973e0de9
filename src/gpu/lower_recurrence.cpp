#include <fmt/format.h>

#include <bit>

#include "base/arithmetic.h"
#include "gpu/lowering.h"

// The two ops that carry a state along a sequence.
namespace candor::gpu {
namespace {

constexpr std::uint32_t scan_columns = 32;  // COLUMNS of delta_scan.comp.
// These are delta_chunk.glsl's.
constexpr std::uint32_t chunk_tokens = 16;
constexpr std::uint32_t chunk_columns = 32;
constexpr std::uint32_t record_floats = 2 * chunk_tokens * (chunk_tokens + 1) + 4;

bool fits_chunks(const op::DeltaScan& op) { return op.key_width <= 128; }
// A chunk costs the same however few of its tokens there are.
bool has_long_runs(std::uint32_t rows, std::uint32_t sequences) { return rows > chunk_tokens / 2 * sequences; }
std::uint32_t chunk_count(std::uint32_t rows, std::uint32_t sequences) { return rows / chunk_tokens + sequences; }

}  // namespace

std::uint64_t scan_scratch_bytes(const op::DeltaScan& op, const Capacity& capacity) {
  if (!fits_chunks(op) || !has_long_runs(capacity.rows, 1)) return 0;
  return std::uint64_t{chunk_count(capacity.rows, capacity.sequences)} * op.heads() * record_floats * sizeof(float);
}

void Lowering::lower(const op::CausalConvolution& op) {
  dispatches_.push_back({.specialization = {Kernel::convolution, {op.taps}},
                         .bindings = {.in = region(op.in.value),
                                      .out = region(op.out),
                                      .cache = layout_.states[op.state],
                                      .vectors = {region(op.filters)},
                                      .writes_cache = true},
                         .arguments = {width(op.in.value), op.in.first, op.in.count},
                         .width = divide_up(op.in.count, column_threads),
                         .height = shape_.rows,
                         .cost = pass_cost(op.out)});
}

bool Lowering::scans_by_chunks(const op::DeltaScan& op) {
  if (!fits_chunks(op) || !has_long_runs(shape_.rows, shape_.sequences)) return false;
  const std::string problem = fmt::format("delta {}/{}x{}x{} {} in {}", op.heads(), op.key_heads, op.key_width,
                                          op.value_width, std::bit_ceil(shape_.rows), std::bit_ceil(shape_.sequences));
  return choices_.pick(problem, {"chunks", "tokens"}) == 0;
}

void Lowering::lower(const op::DeltaScan& op) {
  const auto state_floats = static_cast<double>(plan_.states[op.state].floats);
  // A number of the state takes four multiplications a token, at about a quarter of a matmul's pace.
  const double number_cost = 16.0 * shape_.rows + 8 * Dispatch::byte_cost * shape_.sequences;
  Dispatch scan{.bindings = {.in = region(op.in),
                             .out = region(op.out),
                             .residual = region(op.decays.value),
                             .cache = layout_.states[op.state],
                             .vectors = {region(op.decay_biases), region(op.decay_rates), region(op.strengths.value)},
                             .writes_cache = true},
                .arguments = {op.key_heads, op.value_width, width(op.decays.value), op.decays.first, op.heads(),
                              width(op.strengths.value), op.strengths.first, op.heads(), word(op::DeltaScan::epsilon),
                              shape_.sequences},
                .height = shape_.sequences * op.heads(),
                .cost = number_cost * state_floats};
  if (!scans_by_chunks(op)) {
    scan.specialization = {Kernel::delta_scan, {op.key_width}};
    scan.width = divide_up(op.value_width, scan_columns);
    return dispatches_.push_back(scan);
  }

  scan.specialization = {Kernel::delta_chunks, {op.key_width, word(op.key_width % 4 == 0 && op.value_width % 4 == 0)}};
  scan.width = divide_up(op.value_width, chunk_columns);
  Dispatch solve = scan;
  solve.specialization.kernel = Kernel::delta_solve;
  solve.bindings = {.in = scan.bindings.in,
                    .out = layout_.scratch,
                    .residual = scan.bindings.residual,
                    .vectors = scan.bindings.vectors};
  solve.width = op.key_heads * divide_up(op.heads() / op.key_heads, chunk_tokens);
  solve.height = chunk_count(shape_.rows, shape_.sequences);
  solve.cost = pass_cost(op.in);
  scan.bindings.vectors[3] = layout_.scratch;
  dispatches_.insert(dispatches_.end(), {solve, scan});
}

}  // namespace candor::gpu
