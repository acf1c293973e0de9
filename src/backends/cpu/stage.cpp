#include "backends/cpu/stage.h"

#include "backends/cpu/packing.h"

namespace candor::cpu {
namespace {

bool is_in_panels(const Weight& weight) { return weight.use == WeightUse::matrix || weight.use == WeightUse::experts; }

struct ScratchBytes {
  std::uint64_t operator()(const op::Embed& op) const { return threads * plan.weights[op.table].tensor.row_bytes(); }
  std::uint64_t operator()(const op::MatMul& op) const { return multiplying(op.in); }
  std::uint64_t operator()(const op::GatedMatMul& op) const { return multiplying(op.in); }
  std::uint64_t operator()(const op::Experts& op) const {
    return experts_scratch_bytes(plan, op, rows(op.in), threads);
  }
  std::uint64_t operator()(const op::Adapter& op) const {
    return adapter_scratch_bytes(plan, op, rows(op.in), threads);
  }
  std::uint64_t operator()(const op::Attention& op) const {
    return attention_scratch_bytes(plan.caches[op.cache], threads);
  }
  std::uint64_t operator()(const op::DeltaScan& op) const { return scan_scratch_bytes(op, capacity.rows); }
  std::uint64_t operator()(const auto& /*op*/) const { return 0; }

  std::uint32_t rows(ValueId value) const { return row_count(plan.values[value], capacity); }
  std::uint64_t multiplying(ValueId in) const { return matmul_scratch_bytes(rows(in), plan.values[in].width, threads); }

  const Plan& plan;
  const Capacity& capacity;
  unsigned threads;
};

}  // namespace

Variant variant_of(const Kernels& kernels) { return {"simd", std::string(kernels.name)}; }

Packing packing_of(const Weight& weight) {
  if (!is_in_panels(weight)) return unchanged_rows(weight);
  const std::uint32_t rows = weight.use == WeightUse::experts ? weight.expert_rows() : strip_rows;
  return {.group_rows = rows, .group_bytes = round_up<std::uint64_t>(rows, strip_rows) * weight.tensor.row_bytes()};
}

std::uint64_t op_scratch_bytes(const Plan& plan, const Op& op, const Capacity& capacity, unsigned threads) {
  return std::visit(ScratchBytes{plan, capacity, threads}, op);
}

void CpuStage::upload(WeightId id) {
  const Weight& weight = plan().weights[id];
  if (!is_in_panels(weight)) return HostStage::upload(id);
  std::byte* start = address(layout().weights[id].front().region);
  const std::size_t matrix_panels = divide_up<std::size_t>(weight.expert_rows(), panel_rows);
  const std::size_t panels = weight.rows() / weight.expert_rows() * matrix_panels;
  const std::size_t matrix_stride = packing_of(weight).group_bytes;
  // Long runs, so that the threads do not queue for the same huge page while the kernel clears it.
  const std::size_t tasks = workers_.pool.threads();
  workers_.pool.for_each(tasks, [&](std::size_t task, unsigned /*thread*/) {
    for (std::size_t index = panels * task / tasks; index < panels * (task + 1) / tasks; ++index) {
      const std::size_t matrix = index / matrix_panels;
      const std::size_t panel = index % matrix_panels;
      pack_panel(weight.tensor.matrix(matrix), panel,
                 start + matrix * matrix_stride + panel * panel_rows * weight.tensor.row_bytes());
    }
  });
}

void CpuStage::run(const Op& op, const Step& step) {
  std::visit(
      [&]<class Kind>(const Kind& kind) {
        this->compute(kind, step);
        // Gates are a pass of their own, in place: here a pass costs no more than its arithmetic.
        if constexpr (requires { kind.gates; }) {
          if (!kind.gates) return;
          const Activation activation = std::is_same_v<Kind, op::Norm> ? Activation::silu : Activation::sigmoid;
          this->compute(op::Activate{*kind.gates, Columns{kind.out, 0, kind.gates->count}, activation, 1, kind.out},
                        step);
        }
      },
      op);
}

PackedProjection CpuStage::packed(const Projection& projection) const {
  const Tensor& matrix = plan().weights[projection.matrix].tensor;
  return {
      matrix.type,      matrix.rows(), matrix.row_bytes(), bytes(projection.matrix), floats_or_null(projection.bias),
      projection.factor};
}

PagedCache CpuStage::paged(CacheId cache) const {
  return {page_format(plan().caches[cache]), page_count(plan().caches[cache], layout().capacity), bytes(cache)};
}

void CpuStage::compute(const op::MatMul& op, const Step& step) {
  const std::size_t tokens = rows(op.in, step);
  jobs_.clear();
  std::size_t column = 0;
  for (const Projection& segment : op.segments) {
    jobs_.push_back({.projection = packed(segment), .tokens = tokens, .first_column = column});
    column += jobs_.back().projection.rows;
  }
  multiply(workers_, {floats(op.in), tokens, width(op.in), floats(op.out), width(op.out), floats_or_null(op.residual)},
           jobs_);
}

void CpuStage::compute(const op::GatedMatMul& op, const Step& step) {
  const std::size_t tokens = rows(op.in, step);
  jobs_ = {{.projection = packed(op.gate), .gated = packed(op.up), .tokens = tokens}};
  multiply(workers_, {floats(op.in), tokens, width(op.in), floats(op.out), width(op.out), nullptr, op.activation},
           jobs_);
}

}  // namespace candor::cpu
