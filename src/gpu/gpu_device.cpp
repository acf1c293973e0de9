#include "gpu/gpu_device.h"

#include "base/arithmetic.h"
#include "gpu/bandwidth.h"
#include "gpu/cache_layout.h"
#include "gpu/codebooks.h"
#include "gpu/lowering.h"
#include "gpu/packing.h"
#include "gpu/stage.h"
#include "gpu/step_table.h"
#include "gpu/tuner.h"

namespace candor::gpu {
namespace {

class GpuDevice final : public Device {
 public:
  GpuDevice(DeviceInfo info, const Abilities& abilities, std::function<std::unique_ptr<Queue>()> open)
      : info_(std::move(info)),
        open_(std::move(open)),
        gpu_{info_.name, abilities},
        tuner_(abilities.shaders, info_.kind != DeviceKind::software_gpu) {}

  const DeviceInfo& info() const override { return info_; }

  Packing packing(const Weight& weight) const override {
    if (weight.use == WeightUse::vector) return {.group_bytes = weight.tensor.row_bytes()};
    const std::uint32_t group_rows = weight.use == WeightUse::experts ? weight.expert_rows() : panel_rows;
    return {.group_rows = group_rows, .group_bytes = divide_up(group_rows, panel_rows) * panel_bytes(weight.tensor)};
  }

  std::uint64_t page_bytes(const KvCache& cache) const override { return cache_page_bytes(cache); }

  std::uint64_t scratch_bytes(const Plan& plan, const Op& op, const Capacity& capacity) const override {
    if (const auto* attention = std::get_if<op::Attention>(&op))
      return attention_scratch_bytes(plan, *attention, capacity);
    if (const auto* scan = std::get_if<op::DeltaScan>(&op)) return scan_scratch_bytes(*scan, capacity);
    if (const auto* top_k = std::get_if<op::TopK>(&op)) return top_k_scratch_bytes(plan, *top_k, capacity);
    if (const auto* experts = std::get_if<op::Experts>(&op)) return expert_scratch_bytes(plan, *experts, capacity);
    if (const auto* adapter = std::get_if<op::Adapter>(&op)) return adapter_scratch_bytes(plan, *adapter, capacity);
    if (const auto* product = std::get_if<op::MatMul>(&op))
      return quantized_bytes(plan.weights[product->segments.front().matrix],
                             row_count(plan.values[product->in], capacity));
    if (const auto* gated = std::get_if<op::GatedMatMul>(&op))
      return quantized_bytes(plan.weights[gated->gate.matrix], row_count(plan.values[gated->in], capacity));
    return 0;
  }

  std::uint64_t table_bytes(const Capacity& capacity) const override {
    return step_table_bytes(capacity) + codebook_bytes();
  }

  std::vector<Variant> variants() const override {
    std::vector<Variant> all;
    for (const Shader* shader : runnable_shaders(gpu_.abilities.shaders)) {
      if (shader->kernel != Kernel::read) all.push_back(shader->variant);
    }
    return all;
  }

  std::unique_ptr<Stage> load(const Plan& plan, const StageLayout& layout, std::span<const Variant> excluded) override {
    return make_stage(opened(), plan, layout, excluded);
  }

  double measure_read_bytes_per_second() override { return time_reading(*opened().queue); }

  const Tuner* tuner() const override { return gpu_.abilities.has_clock ? &tuner_ : nullptr; }

 private:
  OpenGpu& opened() {
    if (gpu_.queue == nullptr) gpu_.queue = open_();
    return gpu_;
  }

  DeviceInfo info_;
  std::function<std::unique_ptr<Queue>()> open_;  // It may own what the queue refers to.
  OpenGpu gpu_;
  LoweringTuner tuner_;
};

}  // namespace

std::shared_ptr<Device> make_device(DeviceInfo info, const Abilities& abilities,
                                    std::function<std::unique_ptr<Queue>()> open) {
  return std::make_shared<GpuDevice>(std::move(info), abilities, std::move(open));
}

}  // namespace candor::gpu
