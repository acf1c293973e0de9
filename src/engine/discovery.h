#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/devices.h"

// Finding out which devices there are. Each call looks afresh.
namespace candor {

// Through every API. `threads` is for the CPU; without it, every usable core.
DeviceList discover_devices(std::optional<unsigned> threads = {});

// Only through the APIs that the request needs, so that no other costs it time or can stop it.
DeviceList discover_devices_for(const DeviceRequest& request);

// The CPU, and a discrete card that is not there, on which a model can be laid out but not loaded.
DeviceList imagine_devices(std::uint64_t vram_bytes, std::optional<unsigned> threads);

}  // namespace candor
