#pragma once

#include <vector>

#include "backends/cpu/matmul.h"
#include "backends/cpu/paged_cache.h"
#include "device/host_stage.h"

namespace candor::cpu {

Variant variant_of(const Kernels& kernels);
Packing packing_of(const Weight& weight);

inline PageFormat page_format(const KvCache& cache) {
  static_assert(KvCache::max_head_width <= max_cache_groups * cache_group_width);
  return {page_tokens, cache.head_width, cache.key_type, cache.value_type};
}

class CpuStage final : public HostStage {
 public:
  CpuStage(const Plan& plan, const StageLayout& layout, const Kernels& kernels, ThreadPool& pool)
      : HostStage(plan, layout), workers_{kernels, pool, address(layout.scratch)} {}

  std::vector<Variant> variants() const override { return {variant_of(workers_.kernels)}; }
  void upload(WeightId id) override;

 private:
  void run(const Op& op, const Step& step) override;

  void compute(const op::MatMul& op, const Step& step);
  void compute(const op::GatedMatMul& op, const Step& step);
  PackedProjection packed(const Projection& projection) const;
  PagedCache paged(CacheId cache) const;

  // In row_ops.cpp.
  void compute(const op::Embed& op, const Step& step) const;
  void compute(const op::Norm& op, const Step& step) const;
  void compute(const op::Activate& op, const Step& step) const;
  void compute(const op::SelectRows& op, const Step& step) const;

  // In top_k.cpp.
  void compute(const op::TopK& op, const Step& step) const;

  // In experts.cpp.
  void compute(const op::Experts& op, const Step& step);
  PackedProjection packed(const ExpertProjection& projection, std::size_t expert) const;

  // In adapter.cpp.
  void compute(const op::Adapter& op, const Step& step);

  // In rope_store.cpp and attention.cpp.
  void compute(const op::RopeStore& op, const Step& step) const;
  void store_row(const op::RopeStore& op, const SequenceRun& run, std::size_t row) const;
  void compute(const op::Attention& op, const Step& step) const;

  // In recurrence.cpp.
  void compute(const op::CausalConvolution& op, const Step& step) const;
  void compute(const op::DeltaScan& op, const Step& step) const;

  Workers workers_;
  std::vector<MatmulJob> jobs_;
};

std::uint64_t op_scratch_bytes(const Plan& plan, const Op& op, const Capacity& capacity, unsigned threads);
std::uint64_t attention_scratch_bytes(const KvCache& shape, unsigned threads);
std::uint64_t experts_scratch_bytes(const Plan& plan, const op::Experts& op, std::size_t rows, unsigned threads);
std::uint64_t adapter_scratch_bytes(const Plan& plan, const op::Adapter& op, std::size_t rows, unsigned threads);
std::uint64_t scan_scratch_bytes(const op::DeltaScan& op, std::size_t rows);

}  // namespace candor::cpu
