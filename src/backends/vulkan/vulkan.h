#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/device.h"

namespace candor::vulkan {

struct Gpu;

struct Discovery {
  std::vector<std::shared_ptr<Device>> devices;  // "vulkan0", "vulkan1" and so on, in the loader's order.
  std::vector<std::string> problems;             // Why a driver or a GPU is not among them.
};

// Looks afresh, and opens no device. A machine without a loader or a driver has a problem, which is not an error.
Discovery discover();

std::shared_ptr<Device> make_device(Gpu gpu, std::string id);

}  // namespace candor::vulkan
