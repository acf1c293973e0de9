#pragma once

#include <memory>

#include "backends/vulkan/gpu.h"

namespace candor::vulkan {

// An optional extension and its features, for tools that look into the driver.
struct Extension {
  const char* name = nullptr;
  void* features = nullptr;
};

// An open GPU: a logical device, its one queue, and the layout that all kernels share. For one thread at a time.
class Context {
 public:
  explicit Context(const Gpu& gpu, const Extension& extension = {});

  const Gpu& gpu() const { return gpu_; }
  VkDevice device() const { return device_.get(); }
  VkQueue queue() const { return queue_; }
  const VkDescriptorSetLayout& set_layout() const { return *set_layout_; }
  VkPipelineLayout pipeline_layout() const { return *pipeline_layout_; }

 private:
  struct Close {
    void operator()(VkDevice device) const { vkDestroyDevice(device, nullptr); }
  };

  const Gpu& gpu_;
  std::unique_ptr<VkDevice_T, Close> device_;
  VkQueue queue_ = VK_NULL_HANDLE;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> pipeline_layout_;
};

}  // namespace candor::vulkan
