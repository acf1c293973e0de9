#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/units.h"
#include "gpu/limits.h"
#include "gpu/queue.h"

namespace candor::gpu {

// Some drivers treat offsets into a buffer as signed 32-bit numbers.
inline constexpr std::uint64_t max_buffer_bytes = 2 * GiB - MiB;

// A device that runs this folder's kernels on the queue that `open` makes when it is first asked to compute.
std::shared_ptr<Device> make_device(DeviceInfo info, const Abilities& abilities,
                                    std::function<std::unique_ptr<Queue>()> open);

// What one API knows of the machine.
struct Discovery {
  std::vector<std::shared_ptr<Device>> devices;  // Numbered from 0, in the API's order.
  std::vector<std::string> problems;             // Why a driver or a GPU is not among them.
};

// May correct what the driver says of a GPU.
using Amend = std::function<void(DeviceInfo&)>;

}  // namespace candor::gpu
