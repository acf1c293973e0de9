#pragma once

#include <functional>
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

// May correct what the driver says of a GPU's memory.
using Amend = std::function<void(DeviceInfo&)>;

// Looks afresh, and opens no device. A machine without a loader or a driver has a problem, which is not an error.
Discovery discover(const Amend& amend = {});

std::shared_ptr<Device> make_device(Gpu gpu, std::string id, const Amend& amend = {});

// A discrete card that is not there, with RADV's limits. A model can be laid out on it, and no more.
std::shared_ptr<Device> imagine_card(std::uint64_t free_bytes);

}  // namespace candor::vulkan
