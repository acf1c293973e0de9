#pragma once

#include "backends/vulkan/api.h"
#include "gpu/limits.h"

// Which of gpu::Multipliers a driver offers.
namespace candor::vulkan {

using gpu::MatrixShape;
using gpu::Multipliers;

struct Gpu;

// A driver may offer what it has no hardware for. That is slower than floats, and good only for tests.
enum class Emulated { ignored, used };

// Sets gpu.shaders.multipliers, and adds to the extensions to enable.
void find_multipliers(Gpu& gpu, Emulated emulated = Emulated::ignored);

// The features behind Multipliers, to ask for or to enable. A chain points into the object.
class MultiplierFeatures {
 public:
  // Those that are wanted, set, in front of `next`.
  void* chain(const Multipliers& wanted, void* next);

 private:
  friend void find_multipliers(Gpu& gpu, Emulated emulated);

  // VkPhysicalDeviceCooperativeMatrixFeaturesKHR, which is newer than Debian 12's headers.
  struct Matrices {
    VkStructureType type = static_cast<VkStructureType>(1000506000);
    void* pNext = nullptr;  // NOLINT(readability-identifier-naming): as in its neighbours.
    VkBool32 matrices = VK_TRUE;
    VkBool32 robust_access = VK_FALSE;
  };

  VkPhysicalDeviceShaderIntegerDotProductFeatures dot_{};
  VkPhysicalDeviceShaderFloat16Int8Features narrow_types_{};
  VkPhysicalDeviceVulkanMemoryModelFeatures memory_model_{};
  Matrices matrices_;
};

}  // namespace candor::vulkan
