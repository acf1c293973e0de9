#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace candor::doctor {

struct VulkanGpu {
  std::string name;
  bool software = false;
  std::uint32_t vendor_id = 0;
  std::uint32_t device_id = 0;
  std::string identity;              // As in DeviceInfo.
  std::string driver;                // "radv Mesa 25.0.7"
  std::uint32_t driver_id = 0;       // A VkDriverId, or 0.
  std::uint32_t driver_version = 0;  // Each driver packs it in its own way.
  std::set<std::string> rungs_offered;
};

// What Vulkan says, as plain data that a snapshot can keep.
struct VulkanView {
  std::string failure;   // Why it did not start.
  bool crashed = false;  // Or hung, while it was asked.
  std::vector<VulkanGpu> gpus;
  std::vector<std::string> unusable;  // What is wrong with each of the others.
  std::set<std::string> rungs_built;
  std::string moltenvk;             // The copy that was loaded.
  bool of_another_machine = false;  // It is this one's, beside a --sysroot that has none.
};

// Opens no device.
VulkanView look_at_vulkan();

}  // namespace candor::doctor
