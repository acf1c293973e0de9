#include "backends/vulkan/context.h"

#include "gpu/dispatch.h"

namespace candor::vulkan {
namespace {

VkDevice open(const Gpu& gpu, const Extension& extension) {
  std::vector<const char*> extensions = gpu.extensions;
  if (extension.name != nullptr) extensions.push_back(extension.name);
  MultiplierFeatures multipliers;
  const VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT,
      .pNext = multipliers.chain(gpu.shaders.multipliers, extension.features),
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = VK_TRUE};
  const VkPhysicalDeviceFeatures features{.shaderStorageBufferArrayDynamicIndexing = VK_TRUE};
  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = gpu.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = gpu.shaders.subgroup_size ? static_cast<const void*>(&subgroups) : extension.features,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
      .ppEnabledExtensionNames = extensions.data(),
      .pEnabledFeatures = &features};
  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(gpu.handle, &info, nullptr, &device), "open the GPU");
  return device;
}

}  // namespace

Context::Context(const Gpu& gpu, const Extension& extension) : gpu_(gpu), device_(open(gpu, extension)) {
  vkGetDeviceQueue(device(), gpu.queue_family, 0, &queue_);

  std::vector<VkDescriptorSetLayoutBinding> bindings;
  bindings.reserve(gpu::Bindings::array_sizes.size());
  for (const std::uint32_t buffers : gpu::Bindings::array_sizes) {
    bindings.push_back({.binding = static_cast<std::uint32_t>(bindings.size()),
                        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                        .descriptorCount = buffers,
                        .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT});
  }
  set_layout_ = create(device(), vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
                       {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                        .bindingCount = static_cast<std::uint32_t>(bindings.size()),
                        .pBindings = bindings.data()},
                       "create a descriptor layout");
  const VkPushConstantRange arguments{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                      .size = sizeof(gpu::Dispatch::arguments)};
  pipeline_layout_ = create(device(), vkCreatePipelineLayout, vkDestroyPipelineLayout,
                            {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                             .setLayoutCount = 1,
                             .pSetLayouts = &*set_layout_,
                             .pushConstantRangeCount = 1,
                             .pPushConstantRanges = &arguments},
                            "create a pipeline layout");
}

}  // namespace candor::vulkan
