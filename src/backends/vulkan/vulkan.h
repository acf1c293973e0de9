#pragma once

#include <memory>
#include <string>

#include "gpu/gpu_device.h"

namespace candor::vulkan {

struct Gpu;

// Looks afresh, and opens no device. A machine without a loader or a driver has a problem, which is not an error.
gpu::Discovery discover(const gpu::Amend& amend = {});

std::shared_ptr<Device> make_device(Gpu gpu, std::string id, const gpu::Amend& amend = {});

// A discrete card that is not there, with RADV's limits. A model can be laid out on it, and no more.
std::shared_ptr<Device> imagine_card(std::uint64_t free_bytes);

}  // namespace candor::vulkan
