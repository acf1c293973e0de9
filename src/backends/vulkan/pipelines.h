#pragma once

#include <filesystem>

#include "backends/vulkan/context.h"
#include "gpu/programs.h"

namespace candor::vulkan {

// Compiles each specialization of a shader once, and keeps the driver's results in a file for the next run.
class Pipelines {
 public:
  // An empty path keeps nothing.
  Pipelines(const Context& context, std::filesystem::path cache_file, VkPipelineCreateFlags flags = 0);

  VkPipeline get(const gpu::Specialization& specialization);
  gpu::Programs& programs() { return programs_; }
  // A failure only costs time, so it is a notice.
  void save_cache();

 private:
  Owned<VkPipeline> compile(const gpu::Specialization& specialization) const;

  const Context& context_;
  std::filesystem::path cache_file_;
  VkPipelineCreateFlags flags_;
  std::size_t saved_bytes_ = 0;
  Owned<VkPipelineCache> cache_;
  gpu::Programs programs_{[this](const gpu::Specialization& specialization) {
    return std::make_shared<Owned<VkPipeline>>(compile(specialization));
  }};
};

// One for each GPU model and driver build.
std::filesystem::path pipeline_cache_file(const Gpu& gpu);

}  // namespace candor::vulkan
