#include "engine/discovery.h"

#include <algorithm>

#include "backends/cpu/cpu.h"
#include "backends/jit/jit.h"
#include "backends/reference/reference.h"
#include "backends/vulkan/vulkan.h"
#include "base/processor.h"
#include "base/strings.h"
#include "engine/kernel_view.h"

namespace candor {
namespace {

DeviceList with_host_devices(DeviceList list, std::optional<unsigned> threads) {
  list.devices.push_back(cpu::make_device(threads ? *threads : usable_cores()));
  list.devices.push_back(reference::make_device());
  return list;
}

// An id says its API, and so does an identity after "hip:". A bare identity could be any API's.
bool is_of(Api api, const std::string& name) { return name.starts_with(to_lower(name_of(api))); }

bool could_be_of(Api api, const std::string& name) {
  return is_of(api, name) || std::ranges::none_of(apis, [&](Api some) { return is_of(some, name); });
}

class Search {
 public:
  // With `is_the_only_one`, what is sought is of no other API but Vulkan.
  void ask(Api api, bool is_the_only_one = false) {
    if (std::ranges::count(asked_, api) > 0) return;
    asked_.push_back(api);
    const gpu::Amend amend = [&](DeviceInfo& info) {
      for (const std::shared_ptr<Device>& known : list_.devices) {
        if (info.pci_address.empty() && is_same_card(info, known->info())) info.pci_address = known->info().pci_address;
      }
      if (api != Api::vulkan) correct_runtime(info, present_);
      if (this_platform == Platform::gnu_linux) return budget_apu(info, present_, available_memory_bytes());
      budget_card(info, present_);
      budget_unified_memory(info, present_, available_memory_bytes());
    };
    gpu::Discovery found = api == Api::vulkan ? vulkan::discover(amend) : jit::discover(api, amend, is_the_only_one);
    std::ranges::move(found.devices, std::back_inserter(list_.devices));
    std::ranges::move(found.problems, std::back_inserter(list_.problems));
    list_.unusable = find_unusable(present_, list_.devices);
  }

  void ask_all() {
    for (const Api api : apis) ask(api);
  }

  void find(const std::string& name, bool is_alone) {
    for (const Api api : apis) {
      if (find_device(list_, name) == nullptr && could_be_of(api, name)) ask(api, is_alone && is_of(api, name));
    }
    if (find_device(list_, name) == nullptr) ask_all();  // So that the refusal can say what there is.
  }

  // OpenCL starts slowly and is often there for the processor alone, so it is asked only where there may be a GPU.
  void find_best() {
    for (const Api api : apis) {
      const bool lacks_a_card = std::ranges::count(list_.unusable, DeviceKind::discrete_gpu, &UnusableGpu::kind) > 0;
      if (has(DeviceKind::discrete_gpu) || (has(DeviceKind::integrated_gpu) && !lacks_a_card)) return;
      if (api != Api::opencl || may_have_a_gpu()) ask(api);
    }
  }

  DeviceList finish(std::optional<unsigned> threads) && { return with_host_devices(std::move(list_), threads); }

 private:
  bool may_have_a_gpu() const {
    return !list_.unusable.empty() || system::in_wsl2() ||
           std::ranges::any_of(present_, [](const system::Gpu& gpu) { return gpu.render_node.has_value(); });
  }

  bool has(DeviceKind kind) const {
    return std::ranges::any_of(list_.devices, [&](const auto& device) { return device->info().kind == kind; });
  }

  std::vector<system::Gpu> present_ = system::find_gpus({}, AdapterDetail::memory);
  std::vector<Api> asked_;
  DeviceList list_;
};

}  // namespace

DeviceList discover_devices(std::optional<unsigned> threads) {
  Search search;
  search.ask_all();
  return std::move(search).finish(threads);
}

DeviceList discover_devices_for(const DeviceRequest& request) {
  const std::vector<std::string> names = device_names(request.id.value_or(request.gpu_layers == 0U ? "cpu" : ""));
  if (names.size() == 1 && (names[0] == "cpu" || names[0] == "reference"))
    return with_host_devices({}, request.threads);
  Search search;
  if (request.id) {
    for (const std::string& name : names) search.find(name, names.size() == 1);
  } else if (request.api) {
    search.ask(Api::vulkan);  // So that a card that the other has lost is missed.
    search.ask(*request.api, true);
  } else {
    search.find_best();
  }
  return std::move(search).finish(request.threads);
}

DeviceList imagine_devices(std::uint64_t vram_bytes, std::optional<unsigned> threads) {
  return with_host_devices({.devices = {vulkan::imagine_card(vram_bytes)}}, threads);
}

}  // namespace candor
