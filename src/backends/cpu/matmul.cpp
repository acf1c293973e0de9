#include "backends/cpu/matmul.h"

#include <algorithm>
#include <functional>

#include "backends/cpu/packing.h"
#include "base/arithmetic.h"

namespace candor::cpu {
namespace {

// A task's sums and one chunk of its activations, about 480 KiB, fit the L2 cache together.
constexpr std::size_t max_task_rows = 4 * strip_rows;
constexpr std::size_t max_task_tokens = 43 * token_padding;
// Enough that the threads finish together even if one is slower.
constexpr std::size_t tasks_per_thread = 8;

std::size_t sums_floats(std::size_t tokens) {
  return std::min(round_up(tokens, token_padding), max_task_tokens) * max_task_rows;
}

// One input, and the tasks that multiply it by `total_rows` rows of weights. The scratch space holds two arrays of
// sums for each thread, then the input rounded to int8.
class Multiplication {
 public:
  struct Task {
    std::size_t first_row, rows, first_token, tokens;
  };

  Multiplication(const Workers& workers, const float* in, std::size_t tokens,
                 std::span<const PackedProjection> projections, std::size_t total_rows)
      : workers_(workers),
        in_(in),
        tokens_(tokens),
        columns_(projections.front().matrix->columns()),
        chunk_stride_(round_up(tokens, token_padding) * chunk_groups),
        sums_(reinterpret_cast<float*>(workers.scratch)),
        quantized_(reinterpret_cast<ActivationGroup*>(sums_ + 2 * sums_floats(tokens) * workers.pool.threads())),
        token_blocks_(divide_up(tokens, max_task_tokens)),
        task_rows_(std::clamp(
            total_rows * token_blocks_ / (tasks_per_thread * workers.pool.threads()) / strip_rows * strip_rows,
            strip_rows, max_task_rows)) {
    const auto is_quantized = [](const PackedProjection& p) { return traits(p.matrix->type).quantized(); };
    if (std::ranges::any_of(projections, is_quantized)) quantize();
  }

  std::size_t task_count(const PackedProjection& projection) const {
    return divide_up<std::size_t>(projection.matrix->rows(), task_rows_) * token_blocks_;
  }

  Task task(const PackedProjection& projection, std::size_t index) const {
    const std::size_t first_row = index / token_blocks_ * task_rows_;
    const std::size_t first_token = index % token_blocks_ * max_task_tokens;
    return {first_row, std::min<std::size_t>(task_rows_, projection.matrix->rows() - first_row), first_token,
            std::min(max_task_tokens, tokens_ - first_token)};
  }

  static std::size_t sums_stride(const Task& task) { return round_up(task.rows, strip_rows); }

  // The task's results with their bias, [tokens][sums_stride], in array `which` of the thread's two.
  const float* project(const PackedProjection& projection, const Task& task, unsigned thread, unsigned which) const {
    float* sums = sums_ + (2 * thread + which) * sums_floats(tokens_);
    const std::size_t row_bytes = projection.matrix->row_bytes();
    workers_.kernels.multiply({.type = projection.matrix->type,
                               .panels = projection.panels + task.first_row * row_bytes,
                               .panel_bytes = panel_rows * row_bytes,
                               .rows = sums_stride(task),
                               .columns = columns_,
                               .tokens = task.tokens,
                               .in = in_ + task.first_token * columns_,
                               .quantized = quantized_ + task.first_token * chunk_groups,
                               .chunk_stride = chunk_stride_,
                               .out = sums});
    for (std::size_t token = 0; projection.bias != nullptr && token < task.tokens; ++token) {
      float* row = sums + token * sums_stride(task);
      std::transform(row, row + task.rows, projection.bias + task.first_row, row, std::plus());
    }
    return sums;
  }

 private:
  void quantize() const {
    workers_.pool.for_each(divide_up(tokens_, token_padding), [&](std::size_t index, unsigned /*thread*/) {
      for (std::size_t token = index * token_padding; token < (index + 1) * token_padding; ++token) {
        ActivationGroup* groups = quantized_ + token * chunk_groups;
        if (token < tokens_) {
          workers_.kernels.quantize(in_ + token * columns_, columns_, groups, chunk_stride_);
        } else if (tokens_ > 1) {
          // The padding's results are dropped, but leftovers that read as denormals would be slow.
          for (std::size_t chunk = 0; chunk * chunk_columns < columns_; ++chunk) {
            std::fill_n(groups + chunk * chunk_stride_, chunk_groups, ActivationGroup{});
          }
        }
      }
    });
  }

  const Workers& workers_;
  const float* in_;
  std::size_t tokens_;
  std::size_t columns_;
  std::size_t chunk_stride_;
  float* sums_;
  ActivationGroup* quantized_;
  std::size_t token_blocks_;
  std::size_t task_rows_;
};

}  // namespace

std::uint64_t matmul_scratch_bytes(std::size_t tokens, std::size_t columns, unsigned threads) {
  return 2 * sums_floats(tokens) * threads * sizeof(float) +
         divide_up(columns, chunk_columns) * round_up(tokens, token_padding) * chunk_groups * sizeof(ActivationGroup);
}

void matmul(const Workers& workers, const float* in, std::size_t tokens, std::span<const PackedProjection> segments,
            const float* residual, float* out) {
  std::size_t width = 0;
  for (const PackedProjection& segment : segments) width += segment.matrix->rows();
  const Multiplication multiplication(workers, in, tokens, segments, width);
  std::size_t tasks = 0;
  for (const PackedProjection& segment : segments) tasks += multiplication.task_count(segment);

  workers.pool.for_each(tasks, [&](std::size_t index, unsigned thread) {
    const PackedProjection* segment = segments.data();
    std::size_t first_column = 0;
    for (; index >= multiplication.task_count(*segment); ++segment) {
      index -= multiplication.task_count(*segment);
      first_column += segment->matrix->rows();
    }
    const Multiplication::Task task = multiplication.task(*segment, index);
    const float* sums = multiplication.project(*segment, task, thread, 0);
    for (std::size_t token = 0; token < task.tokens; ++token, sums += Multiplication::sums_stride(task)) {
      const std::size_t offset = (task.first_token + token) * width + first_column + task.first_row;
      if (residual == nullptr) {
        std::copy_n(sums, task.rows, out + offset);
      } else {
        std::transform(sums, sums + task.rows, residual + offset, out + offset, std::plus());
      }
    }
  });
}

void gated_matmul(const Workers& workers, const float* in, std::size_t tokens, const PackedProjection& gate,
                  const PackedProjection& up, Activation activation, float* out) {
  const std::size_t width = gate.matrix->rows();
  const Multiplication multiplication(workers, in, tokens, std::array{gate, up}, width);
  workers.pool.for_each(multiplication.task_count(gate), [&](std::size_t index, unsigned thread) {
    const Multiplication::Task task = multiplication.task(gate, index);
    const float* gates = multiplication.project(gate, task, thread, 0);
    const float* ups = multiplication.project(up, task, thread, 1);
    for (std::size_t token = 0; token < task.tokens; ++token) {
      const std::size_t from = token * Multiplication::sums_stride(task);
      float* row = out + (task.first_token + token) * width + task.first_row;
      switch (activation) {
        case Activation::silu:
          workers.kernels.silu_gate(gates + from, ups + from, task.rows, row);
          break;
      }
    }
  });
}

}  // namespace candor::cpu
