#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/device.h"

namespace candor::vulkan {

// One for each file in shaders/.
enum class Kernel { attention, attention_merge, embed, matmul, matvec, norm, read, rope_store, select_rows };

struct Shader {
  Kernel kernel;
  Variant variant;
  bool needs_subgroups;
  std::span<const std::uint32_t> spirv;
};

// Those that a device can run; a kernel's from best to plainest.
std::vector<const Shader*> runnable_shaders(bool has_subgroups);

}  // namespace candor::vulkan
