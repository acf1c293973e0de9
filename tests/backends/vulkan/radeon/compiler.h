#pragma once

#include <map>
#include <string>

#include "backends/vulkan/pipelines.h"

namespace candor::vulkan {

using gpu::Specialization;

// Compiles pipelines for a Radeon that is not there. RADV does that when RADV_FORCE_FAMILY names a chip.
class RadeonCompiler {
 public:
  enum class Keep { statistics, assembly };

  RadeonCompiler(const std::string& family, Keep keep);

  const Gpu& gpu() const { return gpu_; }
  // By the driver's names: "VGPRs", "Subgroups per SIMD".
  std::map<std::string, std::uint64_t> statistics(const Specialization& specialization);
  std::uint32_t wave_size(const Specialization& specialization);
  std::string assembly(const Specialization& specialization);

 private:
  VkPipelineExecutableInfoKHR executable(const Specialization& specialization);

  Gpu gpu_;
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR features_;
  Context context_;
  Pipelines pipelines_;
};

}  // namespace candor::vulkan
