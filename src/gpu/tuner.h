#pragma once

#include "device/tuner.h"
#include "gpu/limits.h"

namespace candor::gpu {

// Learns an op's problems by lowering it.
class LoweringTuner final : public Tuner {
 public:
  LoweringTuner(const ShaderLimits& limits, bool is_hardware) : limits_(limits), is_hardware_(is_hardware) {}

  bool is_hardware() const override { return is_hardware_; }
  std::vector<OpRun> describe(const Plan& plan, const StageLayout& layout, std::span<const Variant> excluded,
                              const Winners& winners, std::size_t op_index, std::span<const Step> steps) const override;

 private:
  ShaderLimits limits_;
  bool is_hardware_;
};

}  // namespace candor::gpu
