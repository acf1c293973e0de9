#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/vulkan/api.h"
#include "backends/vulkan/multipliers.h"
#include "gpu/queue.h"

namespace candor::vulkan {

using gpu::MemoryUse;

// A physical device, and what it said of itself when it was found.
struct Gpu {
  std::shared_ptr<VkInstance_T> instance;
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::string driver;
  std::optional<VkDriverId> driver_id;
  std::string pci_address, uuid;  // As in DeviceInfo.
  std::optional<std::uint64_t> free_bytes, total_bytes;
  std::uint64_t max_allocation_bytes = 0;

  std::uint32_t queue_family = 0;
  std::uint32_t timestamp_bits = 0;
  double assumed_cost_per_second = 0;  // As in gpu::Abilities.
  gpu::ShaderLimits shaders;
  bool chooses_subgroup_size = false;   // Else it has only one.
  std::vector<const char*> extensions;  // Those to enable.
};

// Throws if there is no loader or no driver. A GPU that Candor cannot use adds to `problems` instead.
std::vector<Gpu> find_gpus(std::vector<std::string>& problems);

// Of a card that several drivers list, keeps the entry of the best driver.
std::vector<Gpu> one_for_each_card(std::vector<Gpu> gpus);

// The best of the memory types whose bits are set in `allowed`.
std::optional<std::uint32_t> choose_memory_type(const VkPhysicalDeviceMemoryProperties& memory, MemoryUse use,
                                                std::uint32_t allowed = ~0U);

}  // namespace candor::vulkan
