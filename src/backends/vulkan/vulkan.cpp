#include "backends/vulkan/vulkan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backends/vulkan/buffer.h"
#include "backends/vulkan/commands.h"
#include "backends/vulkan/pipelines.h"

namespace candor::vulkan {
namespace {

using gpu::max_buffer_bytes;

// For the driver's own needs: shaders, commands, descriptors and rounding. An allowance, not a measurement.
constexpr std::uint64_t reserve_bytes = 192 * MiB;

DeviceKind kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return DeviceKind::software_gpu;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? DeviceKind::discrete_gpu : DeviceKind::integrated_gpu;
}

class VulkanQueue final : public gpu::Queue {
 public:
  explicit VulkanQueue(const Gpu& gpu) : context_(gpu), pipelines_(context_, pipeline_cache_file(gpu)) {}

  gpu::Buffer allocate(std::uint64_t bytes, MemoryUse use) override { return make_buffer(context_, bytes, use); }

  std::unique_ptr<gpu::Commands> make_commands() override { return std::make_unique<Commands>(context_, pipelines_); }

  std::map<gpu::Specialization, Error> compile(const std::set<gpu::Specialization>& specializations) override {
    auto failures = pipelines_.programs().compile(specializations);
    pipelines_.save_cache();
    return failures;
  }

 private:
  Context context_;
  Pipelines pipelines_;
};

}  // namespace

std::shared_ptr<Device> make_device(Gpu gpu, std::string id, const gpu::Amend& amend) {
  const VkPhysicalDeviceLimits& limits = gpu.properties.limits;
  DeviceInfo info{.id = std::move(id),
                  .kind = kind_of(gpu.properties.deviceType),
                  .api = Api::vulkan,
                  .name = gpu.properties.deviceName,
                  .detail = gpu.driver,
                  .pci_address = gpu.pci_address,
                  .uuid = gpu.uuid,
                  .compiler = fmt::format("{:02x}", fmt::join(gpu.properties.pipelineCacheUUID, "")),
                  .free_bytes = gpu.free_bytes,
                  .total_bytes = gpu.total_bytes,
                  .reserve_bytes = reserve_bytes,
                  .max_arena_bytes = std::min(gpu.max_allocation_bytes, max_buffer_bytes),
                  .max_region_bytes = std::min<std::uint64_t>(limits.maxStorageBufferRange, max_buffer_bytes),
                  .region_alignment = std::max<std::uint64_t>(limits.minStorageBufferOffsetAlignment, 256)};
  if (amend) amend(info);
  const gpu::Abilities abilities{
      .shaders = gpu.shaders,
      .max_workgroups = {limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1]},
      .has_clock = gpu.timestamp_bits > 0,
      .assumed_cost_per_second = gpu.assumed_cost_per_second};
  return gpu::make_device(std::move(info), abilities, [gpu = std::move(gpu)] {
    if (gpu.handle == VK_NULL_HANDLE) throw Error("this card is not there");
    return std::make_unique<VulkanQueue>(gpu);
  });
}

std::shared_ptr<Device> imagine_card(std::uint64_t free_bytes) {
  Gpu gpu{.free_bytes = free_bytes, .total_bytes = free_bytes, .max_allocation_bytes = max_buffer_bytes};
  gpu.properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  gpu.properties.limits.maxStorageBufferRange = max_buffer_bytes;
  return make_device(std::move(gpu), "card", [](DeviceInfo& info) { info.name = "an imagined card"; });
}

gpu::Discovery discover(const gpu::Amend& amend) {
  gpu::Discovery found;
  try {
    for (Gpu& gpu : find_gpus(found.problems))
      found.devices.push_back(make_device(std::move(gpu), fmt::format("vulkan{}", found.devices.size()), amend));
  } catch (const Error& error) {
    found.problems.emplace_back(error.what());
  }
  return found;
}

}  // namespace candor::vulkan
