#include "device/device.h"

#include "base/strings.h"

namespace candor {

std::string name_of(Api api) {
  constexpr std::array names = {"Vulkan", "HIP", "CUDA", "OpenCL"};
  return names.at(static_cast<std::size_t>(api));
}

std::string DeviceInfo::lasting_name() const {
  return api == Api::vulkan || identity() == id ? identity() : to_lower(name_of(api)) + ":" + identity();
}

bool is_same_card(const DeviceInfo& a, const DeviceInfo& b) {
  if (a.api == b.api) return false;
  if (!a.pci_address.empty() && !b.pci_address.empty()) return a.pci_address == b.pci_address;
  return !a.uuid.empty() && a.uuid == b.uuid;
}

}  // namespace candor
