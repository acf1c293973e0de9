#include "doctor/vulkan_view.h"

#include "backends/vulkan/gpu.h"
#include "backends/vulkan/loader.h"
#include "backends/vulkan/vulkan.h"
#include "base/error.h"
#include "gpu/shaders.h"

namespace candor::doctor {
namespace {

std::set<std::string> rungs_offered(const vulkan::Gpu& gpu) {
  std::set<std::string> rungs{"plain"};
  if (gpu.shaders.subgroup_size) rungs.insert("subgroup");
  for (const VkExtensionProperties& extension : vulkan::enumerate<VkExtensionProperties>(
           [&](auto... out) { vkEnumerateDeviceExtensionProperties(gpu.handle, nullptr, out...); })) {
    const std::string_view name = extension.extensionName;
    if (name == "VK_KHR_cooperative_matrix") rungs.insert("cooperative-matrix");
  }
  return rungs;
}

}  // namespace

VulkanView look_at_vulkan() {
  VulkanView view;
  for (const gpu::Shader& shader : gpu::built_shaders()) view.rungs_built.insert(shader.variant.rung);
  try {
    for (const vulkan::Gpu& gpu : vulkan::find_gpus(view.unusable)) {
      view.moltenvk = vulkan::moltenvk_in_use().value_or("");  // While its instance lives.
      const auto device = vulkan::make_device(gpu, fmt::format("vulkan{}", view.gpus.size()));
      view.gpus.push_back({.name = device->info().name,
                           .software = device->info().kind == DeviceKind::software_gpu,
                           .vendor_id = gpu.properties.vendorID,
                           .device_id = gpu.properties.deviceID,
                           .identity = device->info().identity(),
                           .driver = device->info().detail,
                           .driver_id = gpu.driver_id ? static_cast<std::uint32_t>(*gpu.driver_id) : 0,
                           .driver_version = gpu.properties.driverVersion,
                           .rungs_offered = rungs_offered(gpu)});
    }
  } catch (const Error& error) {
    view.failure = error.cause();
  }
  for (std::string& problem : view.unusable) problem = problem.substr(0, problem.find('\n'));
  return view;
}

}  // namespace candor::doctor
