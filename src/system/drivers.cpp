#include "system/drivers.h"

namespace candor::system {

std::string install_driver(Platform platform, Vendor vendor) {
  if (platform == Platform::macos) return "brew install molten-vk";
  if (platform == Platform::windows) {
    const char* const page = vendor == Vendor::nvidia  ? "https://www.nvidia.com/drivers"
                             : vendor == Vendor::intel ? "https://www.intel.com/support/detect"
                                                       : "https://www.amd.com/support";
    return "# Install the latest driver of the GPU's maker; one from Windows Update may lack Vulkan:\nstart " +
           std::string(page);
  }
  if (vendor == Vendor::nvidia)
    return "sudo apt install libvulkan1 nvidia-vulkan-icd   # on Ubuntu: sudo ubuntu-drivers install";
  return "sudo apt install libvulkan1 mesa-vulkan-drivers\n"
         "unset VK_ICD_FILENAMES VK_DRIVER_FILES   # if they are set, they hide the other drivers";
}

}  // namespace candor::system
