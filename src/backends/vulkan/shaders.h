#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/device.h"

namespace candor::vulkan {

// One for each file in shaders/.
enum class Kernel {
  activate,
  attention,
  attention_merge,
  combine,
  convolution,
  delta_scan,
  embed,
  group,
  matmul,
  matvec,
  norm,
  read,
  rope_store,
  route,
  select_rows
};

struct Shader {
  Kernel kernel;
  Variant variant;
  bool needs_subgroups;
  std::span<const std::uint32_t> spirv;
};

// Those that a device can run; a kernel's from best to plainest.
std::vector<const Shader*> runnable_shaders(bool has_subgroups);

}  // namespace candor::vulkan
