#include "backends/cpu/matmul.h"

#include <algorithm>
#include <functional>

#include "backends/cpu/packing.h"
#include "base/arithmetic.h"
#include "base/processor.h"

namespace candor::cpu {
namespace {

// A task's sums and one chunk of its activations, about 240 KiB, fit the smallest L2 cache together.
constexpr std::size_t max_task_rows = 4 * strip_rows;
constexpr std::size_t max_task_tokens = 22 * token_padding;
// Enough that the threads finish together even if one is slower.
constexpr std::size_t tasks_per_thread = 8;

std::size_t sums_floats(std::size_t tokens) {
  return std::min(round_up(tokens, token_padding), max_task_tokens) * max_task_rows;
}

// A job may start at any token, and its last tile reads on past its end.
std::size_t padded_tokens(std::size_t tokens) { return tokens == 1 ? 1 : tokens + token_padding - 1; }

// The scratch space holds two arrays of sums for each thread, then the input rounded to int8.
class Multiplication {
 public:
  Multiplication(const Workers& workers, const MatmulOperands& operands, std::span<MatmulJob> jobs)
      : workers_(workers),
        operands_(operands),
        jobs_(jobs),
        chunk_stride_(padded_tokens(operands.tokens) * chunk_groups),
        sums_(reinterpret_cast<float*>(workers.scratch)),
        quantized_(
            reinterpret_cast<ActivationGroup*>(sums_ + 2 * sums_floats(operands.tokens) * workers.pool.threads())) {
    std::size_t rows = 0;
    for (const MatmulJob& job : jobs) rows += job.projection.rows * token_blocks(job);
    task_rows_ = std::clamp(rows / (tasks_per_thread * workers.pool.threads()) / strip_rows * strip_rows, strip_rows,
                            max_task_rows);
    std::size_t tasks = 0;
    for (MatmulJob& job : jobs) job.end_task = tasks += divide_up(job.projection.rows, task_rows_) * token_blocks(job);
  }

  void run() const {
    const auto is_quantized = [](const MatmulJob& job) {
      return traits(job.projection.type).quantized() || (job.gated && traits(job.gated->type).quantized());
    };
    if (std::ranges::any_of(jobs_, is_quantized)) quantize();
    // A task fetches ahead past its own end, which pays only if the same thread goes on there.
    workers_.pool.for_each_in_runs(jobs_.back().end_task, [&](std::size_t index, unsigned thread) {
      const auto job = std::ranges::upper_bound(jobs_, index, {}, &MatmulJob::end_task);
      compute(*job, task_of(*job, index - (job == jobs_.begin() ? 0 : job[-1].end_task)), thread);
    });
  }

 private:
  struct Task {
    std::size_t first_row, rows, first_token, tokens;

    std::size_t sums_stride() const { return round_up(rows, strip_rows); }
  };

  static std::size_t token_blocks(const MatmulJob& job) { return divide_up(job.tokens, max_task_tokens); }

  Task task_of(const MatmulJob& job, std::size_t index) const {
    const std::size_t first_row = index / token_blocks(job) * task_rows_;
    const std::size_t tokens_before = index % token_blocks(job) * max_task_tokens;
    return {first_row, std::min(task_rows_, job.projection.rows - first_row), job.first_token + tokens_before,
            std::min(max_task_tokens, job.tokens - tokens_before)};
  }

  void compute(const MatmulJob& job, const Task& task, unsigned thread) const {
    const float* sums = project(job.projection, task, 2 * thread);
    const float* gated = job.gated ? project(*job.gated, task, 2 * thread + 1) : nullptr;
    for (std::size_t token = 0; token < task.tokens; ++token) {
      const std::size_t from = token * task.sums_stride();
      const std::size_t to = (task.first_token + token) * operands_.out_width + job.first_column + task.first_row;
      if (gated != nullptr) {
        workers_.kernels.activate({operands_.activation, sums + from, gated + from, task.rows, operands_.out + to});
      } else if (operands_.residual != nullptr) {
        std::transform(sums + from, sums + from + task.rows, operands_.residual + to, operands_.out + to, std::plus());
      } else {
        std::copy_n(sums + from, task.rows, operands_.out + to);
      }
    }
  }

  // The task's results with their factor and bias, [tokens][sums_stride], in the given array of sums.
  const float* project(const PackedProjection& projection, const Task& task, unsigned array) const {
    // Zen 5 then decodes about 4% faster. The hint means other things to other processors, so it waits for a
    // measurement on each.
    static const bool bypass_caches = processor_is_zen5();
    float* sums = sums_ + array * sums_floats(operands_.tokens);
    workers_.kernels.multiply({.type = projection.type,
                               .panels = projection.panels + task.first_row * projection.row_bytes,
                               .panel_bytes = panel_rows * projection.row_bytes,
                               .rows = task.sums_stride(),
                               .columns = operands_.in_width,
                               .tokens = task.tokens,
                               .in = operands_.in + task.first_token * operands_.in_width,
                               .quantized = quantized_ + task.first_token * chunk_groups,
                               .chunk_stride = chunk_stride_,
                               .out = sums,
                               .bypass_caches = bypass_caches});
    if (const float factor = projection.factor; factor != 1) {
      std::for_each_n(sums, task.tokens * task.sums_stride(), [=](float& sum) { sum *= factor; });
    }
    for (std::size_t token = 0; projection.bias != nullptr && token < task.tokens; ++token) {
      float* row = sums + token * task.sums_stride();
      std::transform(row, row + task.rows, projection.bias + task.first_row, row, std::plus());
    }
    return sums;
  }

  void quantize() const {
    const std::size_t tokens = padded_tokens(operands_.tokens);
    const std::size_t width = operands_.in_width;
    workers_.pool.for_each(divide_up(tokens, token_padding), [&](std::size_t index, unsigned /*thread*/) {
      for (std::size_t token = index * token_padding; token < std::min(tokens, (index + 1) * token_padding); ++token) {
        ActivationGroup* groups = quantized_ + token * chunk_groups;
        if (token < operands_.tokens) {
          workers_.kernels.quantize(operands_.in + token * width, width, groups, chunk_stride_);
          continue;
        }
        // The padding's results are dropped, but leftovers that read as denormals would be slow.
        for (std::size_t chunk = 0; chunk * chunk_columns < width; ++chunk)
          std::fill_n(groups + chunk * chunk_stride_, chunk_groups, ActivationGroup{});
      }
    });
  }

  const Workers& workers_;
  const MatmulOperands& operands_;
  std::span<const MatmulJob> jobs_;
  std::size_t chunk_stride_;
  float* sums_;
  ActivationGroup* quantized_;
  std::size_t task_rows_ = 0;
};

}  // namespace

std::uint64_t matmul_scratch_bytes(std::size_t tokens, std::size_t in_width, unsigned threads) {
  return 2 * sums_floats(tokens) * threads * sizeof(float) +
         divide_up(in_width, chunk_columns) * padded_tokens(tokens) * chunk_groups * sizeof(ActivationGroup);
}

void multiply(const Workers& workers, const MatmulOperands& operands, std::span<MatmulJob> jobs) {
  Multiplication(workers, operands, jobs).run();
}

}  // namespace candor::cpu
