#include "backends/cpu/stage.h"

#include <algorithm>

#include "backends/cpu/attention.h"
#include "backends/cpu/matmul.h"
#include "backends/cpu/packing.h"
#include "base/arithmetic.h"
#include "device/host_stage.h"
#include "quant/decode.h"

namespace candor::cpu {
namespace {

class CpuStage final : public HostStage {
 public:
  CpuStage(const Plan& plan, const StageLayout& layout, const Kernels& kernels, ThreadPool& pool)
      : HostStage(plan, layout), workers_{kernels, pool, address(layout.scratch)} {}

  std::vector<Variant> variants() const override { return {variant_of(workers_.kernels)}; }

  void upload(WeightId id) override {
    const Weight& weight = plan().weights[id];
    if (weight.use != WeightUse::matrix) return HostStage::upload(id);
    std::byte* panels = address(layout().weights[id].front().region);
    const std::size_t panel_bytes = panel_rows * weight.tensor.row_bytes();
    const std::size_t count = divide_up<std::size_t>(weight.rows(), panel_rows);
    // Long runs, so that the threads do not queue for the same huge page while the kernel clears it.
    const std::size_t tasks = workers_.pool.threads();
    workers_.pool.for_each(tasks, [&](std::size_t task, unsigned /*thread*/) {
      for (std::size_t index = count * task / tasks; index < count * (task + 1) / tasks; ++index) {
        pack_panel(weight.tensor, index, panels + index * panel_bytes);
      }
    });
  }

 private:
  void run(const Op& op, const Step& step) override {
    std::visit([&](const auto& kind) { compute(kind, step); }, op);
  }

  template <class Task>
  void for_each_row(std::size_t count, const Task& task) const {
    constexpr std::size_t task_rows = 8;
    workers_.pool.for_each(divide_up(count, task_rows), [&](std::size_t index, unsigned thread) {
      for (std::size_t row = index * task_rows; row < std::min(count, (index + 1) * task_rows); ++row)
        task(row, thread);
    });
  }

  float* row_of(ValueId value, std::size_t row) const { return floats(value) + row * width(value); }

  PackedProjection packed(const Projection& projection) const {
    return {&plan().weights[projection.matrix].tensor, bytes(projection.matrix),
            projection.bias ? floats(*projection.bias) : nullptr};
  }

  PagedCache paged(CacheId cache) const {
    return {plan().caches[cache], layout().capacity.pages, reinterpret_cast<std::uint16_t*>(bytes(cache))};
  }

  void compute(const op::Embed& op, const Step& step) const {
    const Weight& table = plan().weights[op.table];
    const std::size_t row_bytes = table.tensor.row_bytes();
    for_each_row(step.tokens.size(), [&](std::size_t row, unsigned thread) {
      std::span<const std::byte> encoded(bytes(op.table) + step.tokens[row] * row_bytes, row_bytes);
      if (table.use == WeightUse::matrix) {
        const std::span<std::byte> restored(workers_.scratch + thread * row_bytes, row_bytes);
        unpack_row(table.tensor, bytes(op.table), step.tokens[row], restored);
        encoded = restored;
      }
      decode(table.tensor.type, encoded, {row_of(op.out, row), width(op.out)});
    });
  }

  void compute(const op::SelectRows& op, const Step& step) const {
    for_each_row(step.output_rows.size(), [&](std::size_t row, unsigned /*thread*/) {
      std::copy_n(row_of(op.in, step.output_rows[row]), width(op.in), row_of(op.out, row));
    });
  }

  void compute(const op::RmsNorm& op, const Step& step) const {
    for_each_row(rows(op.in, step), [&](std::size_t row, unsigned /*thread*/) {
      workers_.kernels.rms_norm(row_of(op.in, row), floats(op.scale), op.epsilon, width(op.in), row_of(op.out, row));
    });
  }

  void compute(const op::MatMul& op, const Step& step) {
    segments_.clear();
    for (const Projection& segment : op.segments) segments_.push_back(packed(segment));
    matmul(workers_, floats(op.in), rows(op.in, step), segments_, op.residual ? floats(*op.residual) : nullptr,
           floats(op.out));
  }

  void compute(const op::GatedMatMul& op, const Step& step) const {
    gated_matmul(workers_, floats(op.in), rows(op.in, step), packed(op.gate), packed(op.up), op.activation,
                 floats(op.out));
  }

  void compute(const op::RopeStore& op, const Step& step) const {
    const PagedCache cache = paged(op.cache);
    rope_store(workers_, step, cache,
               {.op = op,
                .heads = width(op.out) / cache.shape.head_width,
                .frequencies = floats(op.rope.frequencies),
                .query_scale = op.norm ? floats(op.norm->query_scale) : nullptr,
                .key_scale = op.norm ? floats(op.norm->key_scale) : nullptr,
                .in = floats(op.in),
                .out = floats(op.out)});
  }

  void compute(const op::Attention& op, const Step& step) const {
    const PagedCache cache = paged(op.cache);
    attention(workers_, step, cache, width(op.in) / cache.shape.head_width, op.scale, floats(op.in), floats(op.out));
  }

  Workers workers_;
  std::vector<PackedProjection> segments_;
};

struct ScratchBytes {
  std::uint64_t operator()(const op::Embed& op) const { return threads * plan.weights[op.table].tensor.row_bytes(); }
  std::uint64_t operator()(const op::MatMul& op) const { return multiplying(op.in); }
  std::uint64_t operator()(const op::GatedMatMul& op) const { return multiplying(op.in); }
  std::uint64_t operator()(const op::Attention& op) const {
    return attention_scratch_bytes(plan.caches[op.cache], threads);
  }
  std::uint64_t operator()(const op::RmsNorm& /*op*/) const { return 0; }
  std::uint64_t operator()(const op::RopeStore& /*op*/) const { return 0; }
  std::uint64_t operator()(const op::SelectRows& /*op*/) const { return 0; }

  std::uint64_t multiplying(ValueId in) const {
    return matmul_scratch_bytes(row_count(plan.values[in], capacity), plan.values[in].width, threads);
  }

  const Plan& plan;
  const Capacity& capacity;
  unsigned threads;
};

}  // namespace

Variant variant_of(const Kernels& kernels) { return {"simd", std::string(kernels.name)}; }

std::uint64_t op_scratch_bytes(const Plan& plan, const Op& op, const Capacity& capacity, unsigned threads) {
  return std::visit(ScratchBytes{plan, capacity, threads}, op);
}

std::unique_ptr<Stage> make_stage(const Plan& plan, const StageLayout& layout, const Kernels& kernels,
                                  ThreadPool& pool) {
  return std::make_unique<CpuStage>(plan, layout, kernels, pool);
}

}  // namespace candor::cpu
