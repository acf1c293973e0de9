#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/device.h"

namespace candor {

struct DeviceList {
  std::vector<std::shared_ptr<Device>> devices;  // GPUs, then "cpu" and "reference".
  std::vector<std::string> problems;             // Why a driver or a GPU is not among them.
};

// Looks afresh. `threads` is for the CPU; without it, every usable core.
DeviceList discover_devices(std::optional<unsigned> threads = {});

// "discrete GPU", "CPU", and so on.
std::string describe(DeviceKind kind);

struct DeviceRequest {
  std::optional<std::string> id;            // --device, in any letter case
  std::optional<std::uint32_t> gpu_layers;  // -ngl; more than the model has means all
  std::optional<unsigned> threads;          // -t
};

// A device and how many consecutive layers it runs.
struct DeviceShare {
  std::shared_ptr<Device> device;
  std::uint32_t layers = 0;
};

// Decides where a model's layers run, in order. Unless one is named, that is a discrete GPU, else an integrated one,
// else the CPU; never a software GPU. Throws when the request cannot be met as it stands.
std::vector<DeviceShare> choose_devices(const DeviceRequest& request, std::uint32_t layers);
// The same among devices that are already known.
std::vector<DeviceShare> choose_devices(const DeviceList& list, const DeviceRequest& request, std::uint32_t layers);

}  // namespace candor
