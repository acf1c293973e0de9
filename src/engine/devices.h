#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "device/device.h"

namespace candor {

// An AMD, NVIDIA or Apple GPU that the system lists and that no API serves.
struct UnusableGpu {
  DeviceKind kind = DeviceKind::discrete_gpu;
  Error why;
};

struct DeviceList {
  std::vector<std::shared_ptr<Device>> devices;  // GPUs, then "cpu" and "reference".
  std::vector<std::string> problems;             // Why a driver or a GPU is not among them.
  std::vector<UnusableGpu> unusable;
};

// "discrete GPU", "CPU", and so on.
std::string describe(DeviceKind kind);

// What may be done in place of a refusal.
struct Allowed {
  bool cpu = false;
  bool split = false;
  bool smaller_context = false;

  // From a name that --allow takes, in any letter case. "none" withdraws all.
  void add(std::string_view name);
  std::vector<std::string> names() const;
  // As --allow takes it: these and `name`.
  std::string with(std::string_view name) const;
};

struct KnownGpu {
  std::string identity;
  std::string name;

  bool operator==(const KnownGpu&) const = default;
};

struct DeviceRequest {
  std::optional<std::string> id;  // --device: ids or identities, between commas or slashes
  std::optional<Api> api;         // Without `id`, the only one to look through: what `candor tune` has recorded.
  std::optional<std::uint32_t> gpu_layers;  // -ngl; more than the model has means all
  std::optional<unsigned> threads;          // -t
  std::uint32_t cpu_expert_layers = 0;      // --n-cpu-moe
  std::vector<float> proportions;           // -ts
  bool one_gpu = false;                     // -sm none
  bool ignores_stored_device = false;       // --device auto
  std::optional<Allowed> allowed;           // --allow
  std::vector<KnownGpu> used_before;        // Unless `id` is given, each must still be there.
};

// A device and how many consecutive layers it runs. One with none runs only the experts of another's layer.
struct DeviceShare {
  std::shared_ptr<Device> device;
  std::uint32_t layers = 0;
};

struct DeviceChoice {
  std::vector<std::shared_ptr<Device>> devices;  // In the order of their layers. GPUs, or one device of the host.
  std::vector<float> proportions;                // One for each of them; if empty, their free memory decides.
  std::vector<std::shared_ptr<Device>> spares;   // Further discrete cards, for a model that needs them.
  std::shared_ptr<Device> cpu;
  bool is_substitute = false;  // For one that is gone or cannot be used.
  std::vector<std::string> notices;
};

// The names in a value of --device, in lower case.
std::vector<std::string> device_names(std::string_view text);
// The first that has the name, or null.
std::shared_ptr<Device> find_device(const DeviceList& list, const std::string& name);
// Those that a value of --device names. Throws if one is not there, or if they cannot share a model.
std::vector<std::shared_ptr<Device>> named_devices(const DeviceList& list, std::string_view names);

// Unless some are named, that is a discrete GPU, else an integrated one, else the CPU; never a software GPU. Of
// the APIs that have such a GPU, the first serves. Throws rather than settle for less than the machine has, or had.
DeviceChoice choose_devices(const DeviceRequest& request);
// The same among devices that are already known.
DeviceChoice choose_devices(const DeviceList& list, const DeviceRequest& request);

}  // namespace candor
