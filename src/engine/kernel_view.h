#pragma once

#include <span>

#include "base/platform.h"
#include "engine/devices.h"
#include "system/gpus.h"

// What the kernel knows of the GPUs and their drivers do not say.
namespace candor {

// Of a device of HIP, CUDA or OpenCL. ROCm takes for free what the desktop and Vulkan's programs hold, and before 6.2
// it calls every GPU discrete.
void correct_runtime(DeviceInfo& device, std::span<const system::Gpu> present);

// Gives an APU the budget of its two pools: what is free of its carve-out, and what it may borrow through the GTT of
// the system's `available_bytes`. Other devices, and APUs whose pools cannot be read, keep their driver's budget.
void budget_apu(DeviceInfo& device, std::span<const system::Gpu> present, std::optional<std::uint64_t> available_bytes);

// On Windows and macOS, a driver's budget leaves out much of what other programs hold in a card's memory.
void budget_card(DeviceInfo& device, std::span<const system::Gpu> present);

// There, too, an integrated GPU's budget takes no notice of how much of the system's memory is available. On a Mac,
// all that it has is the system's.
void budget_unified_memory(DeviceInfo& device, std::span<const system::Gpu> present,
                           std::optional<std::uint64_t> available_bytes);

// The AMD, NVIDIA and Apple GPUs of `present` that are not among `devices`.
std::vector<UnusableGpu> find_unusable(std::span<const system::Gpu> present,
                                       std::span<const std::shared_ptr<Device>> devices,
                                       Platform platform = this_platform);

}  // namespace candor
