#include "backends/vulkan/api.h"

#include "backends/vulkan/loader.h"
#include "base/system_log.h"
#include "device/device_fault.h"

namespace candor::vulkan {

void check(VkResult result, std::string_view action) {
  const auto failure = [&](std::string_view reason, const std::string& remedy) {
    return Error(fmt::format("the Vulkan driver cannot {}: {}", action, reason), remedy);
  };
  switch (result) {
    case VK_SUCCESS:
      return;
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      throw failure("the GPU is out of memory",
                    "close other programs that use the GPU\npass a smaller context with -c, or fewer layers with -ngl");
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      throw failure("the computer is out of memory", "close other programs");
    case VK_ERROR_DEVICE_LOST:
      throw DeviceFault(failure("the GPU was reset or removed", "").cause(),
                        "`candor doctor` and " + system_log() + " may say why");
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      throw failure("no driver is installed", how_to_get_a_driver());
    case VK_ERROR_INITIALIZATION_FAILED:
      throw failure("it failed to start",
                    this_platform == Platform::gnu_linux
                        ? "check that you may open /dev/dri/renderD*, usually through the group render"
                        : how_to_get_a_driver());
    default:
      throw failure(fmt::format("it returned VkResult {}", static_cast<int>(result)), "update the GPU's driver");
  }
}

}  // namespace candor::vulkan
