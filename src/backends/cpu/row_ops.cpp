#include <algorithm>
#include <functional>

#include "backends/cpu/packing.h"
#include "backends/cpu/stage.h"
#include "quant/decode.h"

// The ops that make one pass over each row.
namespace candor::cpu {

void CpuStage::compute(const op::Embed& op, const Step& step) const {
  const Weight& table = plan().weights[op.table];
  const std::size_t row_bytes = table.tensor.row_bytes();
  workers_.for_each_row(step.tokens.size(), [&](std::size_t row, unsigned thread) {
    const std::size_t index = table_row(op.lookup, step, row);
    std::span<const std::byte> encoded(bytes(op.table) + index * row_bytes, row_bytes);
    if (table.use == WeightUse::matrix) {
      const std::span<std::byte> restored(workers_.scratch + thread * row_bytes, row_bytes);
      unpack_row(table.tensor, bytes(op.table), index, restored);
      encoded = restored;
    }
    const std::span<float> out(row_of(op.out, row), width(op.out));
    decode(table.tensor.type, encoded, out);
    for (float& value : out) value *= op.factor;
    if (op.residual) std::transform(out.begin(), out.end(), row_of(*op.residual, row), out.begin(), std::plus());
  });
}

void CpuStage::compute(const op::Norm& op, const Step& step) const {
  const std::size_t part_width = plan().weights[op.scale].columns();
  workers_.for_each_row(rows(op.in, step), [&](std::size_t row, unsigned /*thread*/) {
    NormRun run{.count = part_width,
                .epsilon = op.epsilon,
                .scale = floats(op.scale),
                .centred = op.centred,
                .bias = floats_or_null(op.bias),
                .factor = op.factor};
    for (std::size_t first = 0; first < width(op.in); first += part_width) {
      if (op.residual) run.residual = row_of(*op.residual, row) + first;
      workers_.kernels.norm(run, row_of(op.in, row) + first, row_of(op.out, row) + first);
    }
  });
}

// In pieces, because one row of logits is work for several threads.
void CpuStage::compute(const op::Activate& op, const Step& step) const {
  constexpr std::size_t piece_columns = 4096;
  const std::size_t pieces = divide_up(width(op.out), piece_columns);
  workers_.for_each_row(rows(op.out, step) * pieces, [&](std::size_t index, unsigned /*thread*/) {
    const std::size_t row = index / pieces;
    const std::size_t first = index % pieces * piece_columns;
    const std::size_t count = std::min(piece_columns, width(op.out) - first);
    float* out = row_of(op.out, row) + first;
    if (op.in.count == 1) std::fill_n(out, count, *row_of(op.in, row));
    workers_.kernels.activate({op.activation, op.in.count == 1 ? out : row_of(op.in, row) + first,
                               op.gated ? row_of(*op.gated, row) + first : nullptr, count, out, op.stretch});
  });
}

void CpuStage::compute(const op::SelectRows& op, const Step& step) const {
  workers_.for_each_row(step.output_rows.size(), [&](std::size_t index, unsigned /*thread*/) {
    const std::size_t last = step.output_rows[index];
    const std::size_t first = op.pooling == Pooling::last ? last : run_of(step, last).first_row;
    const std::span<float> out(row_of(op.out, index), width(op.out));
    std::copy_n(row_of(op.in, first), out.size(), out.begin());
    if (op.pooling != Pooling::mean) return;
    for (std::size_t row = first + 1; row <= last; ++row)
      std::transform(out.begin(), out.end(), row_of(op.in, row), out.begin(), std::plus());
    for (float& value : out) value /= static_cast<float>(last + 1 - first);
  });
}

}  // namespace candor::cpu
