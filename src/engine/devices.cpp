#include "engine/devices.h"

#include <algorithm>

#include "backends/cpu/cpu.h"
#include "backends/reference/reference.h"
#include "backends/vulkan/vulkan.h"
#include "base/error.h"
#include "base/log.h"
#include "base/processor.h"
#include "base/strings.h"

namespace candor {
namespace {

void add_host_devices(DeviceList& list, std::optional<unsigned> threads) {
  list.devices.push_back(cpu::make_device(threads ? *threads : usable_cores()));
  list.devices.push_back(reference::make_device());
}

// llama.cpp's `--device none` means the CPU.
std::string normalized_id(const std::string& id) {
  const std::string lower = to_lower(trim(id));
  return lower == "none" ? "cpu" : lower;
}

std::string with_problems(const DeviceList& list, const std::string& remedy) {
  std::vector<std::string> lines = list.problems;
  lines.push_back(remedy);
  return join(lines, "\n");
}

std::shared_ptr<Device> named_device(const DeviceList& list, const std::string& id) {
  std::vector<std::string> known;
  for (const std::shared_ptr<Device>& device : list.devices) {
    if (device->info().id == normalized_id(id)) return device;
    known.push_back(device->info().id);
  }
  throw Error(
      fmt::format("there is no device {}", quote(id)),
      with_problems(list, fmt::format("--device takes {}; `candor devices` describes them", join(known, ", "))));
}

std::shared_ptr<Device> best_gpu(const DeviceList& list) {
  for (const DeviceKind kind : {DeviceKind::discrete_gpu, DeviceKind::integrated_gpu}) {
    for (const std::shared_ptr<Device>& device : list.devices) {
      if (device->info().kind == kind) return device;
    }
  }
  return nullptr;
}

}  // namespace

DeviceList discover_devices(std::optional<unsigned> threads) {
  vulkan::Discovery gpus = vulkan::discover();
  DeviceList list{.devices = std::move(gpus.devices), .problems = std::move(gpus.problems)};
  add_host_devices(list, threads);
  return list;
}

std::string describe(DeviceKind kind) {
  switch (kind) {
    case DeviceKind::discrete_gpu:
      return "discrete GPU";
    case DeviceKind::integrated_gpu:
      return "integrated GPU";
    case DeviceKind::software_gpu:
      return "software GPU";
    case DeviceKind::cpu:
      return "CPU";
    case DeviceKind::reference:
      return "reference";
  }
  return "unknown";
}

std::vector<DeviceShare> choose_devices(const DeviceRequest& request, std::uint32_t layers) {
  // A run on the CPU loads no GPU driver, so a broken one cannot stop it.
  const std::string id = request.id ? normalized_id(*request.id) : request.gpu_layers == 0U ? "cpu" : "";
  if (id != "cpu" && id != "reference") return choose_devices(discover_devices(request.threads), request, layers);
  DeviceList list;
  add_host_devices(list, request.threads);
  return choose_devices(list, request, layers);
}

std::vector<DeviceShare> choose_devices(const DeviceList& list, const DeviceRequest& request, std::uint32_t layers) {
  const std::shared_ptr<Device> cpu = named_device(list, "cpu");
  const std::shared_ptr<Device> device = request.id ? named_device(list, *request.id) : best_gpu(list);
  const bool asks_for_gpu = request.gpu_layers.value_or(0) > 0;

  if (device == nullptr) {
    if (asks_for_gpu) {
      throw Error("-ngl asks for a GPU, but no usable one was found",
                  with_problems(list, "see `candor devices`, or pass --device cpu to run on the CPU"));
    }
    if (!request.gpu_layers) {
      log::notice("no usable GPU was found, so the model runs on the CPU" +
                  (list.problems.empty() ? "" : "\n  " + join(list.problems, "\n  ")));
    }
    return {{cpu, layers}};
  }
  if (!device->info().is_gpu()) {
    if (asks_for_gpu) log::notice(fmt::format("-ngl has no effect with --device {}", device->info().id));
    return {{device, layers}};
  }
  // As in llama.cpp, the GPU takes the last layers.
  const std::uint32_t gpu_layers = std::min(request.gpu_layers.value_or(layers), layers);
  std::vector<DeviceShare> shares = {{cpu, layers - gpu_layers}, {device, gpu_layers}};
  std::erase_if(shares, [](const DeviceShare& share) { return share.layers == 0; });
  return shares;
}

}  // namespace candor
