#include "engine/devices.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/strings.h"
#include "engine/discovery.h"

namespace candor {
namespace {

using Devices = std::vector<std::shared_ptr<Device>>;

// llama.cpp's `--device none` means the CPU.
std::string normalized_id(std::string_view id) {
  const std::string lower = to_lower(trim(id));
  return lower == "none" ? "cpu" : lower;
}

std::string with_problems(const DeviceList& list, const std::string& remedy) {
  std::vector<std::string> lines = list.problems;
  for (const UnusableGpu& gpu : list.unusable) lines.emplace_back(gpu.why.what());
  lines.push_back(remedy);
  return join(lines, "\n");
}

Error no_such_device(const DeviceList& list, const std::string& name) {
  std::vector<std::string> known;
  known.reserve(list.devices.size());
  for (const std::shared_ptr<Device>& device : list.devices) known.push_back(device->info().id);
  return Error(fmt::format("there is no device {}", quote(name)),
               with_problems(list, fmt::format("--device takes {}; `candor devices` describes them\n"
                                               "if it is a stored one, `candor config --device auto` drops it",
                                               join(known, ", "))));
}

// Those of the best kind and of one API, in the order of their ids. An integrated GPU shares a model with no other.
Devices best_gpus(const DeviceList& list, std::optional<Api> only) {
  for (const DeviceKind kind : {DeviceKind::discrete_gpu, DeviceKind::integrated_gpu}) {
    for (const Api api : apis) {
      Devices gpus = list.devices;
      std::erase_if(gpus, [&](const auto& device) { return device->info().kind != kind || device->info().api != api; });
      if (!gpus.empty() && api == only.value_or(api)) return gpus;
    }
  }
  return {};
}

class Chooser {
 public:
  Chooser(const DeviceList& list, const DeviceRequest& request)
      : list_(list), request_(request), allowed_(request.allowed.value_or(Allowed{})) {}

  DeviceChoice choose() && {
    choice_.cpu = find_device(list_, "cpu");
    if (request_.id) {
      take_named();
    } else if (request_.gpu_layers != 0U) {
      take_best();
    }
    if (choice_.devices.empty()) choice_.devices = {choice_.cpu};
    if (!choice_.devices.front()->info().is_gpu()) {
      mention_gpu_flags();
    } else if (request_.one_gpu) {
      keep_one_gpu();
    } else if (!request_.proportions.empty()) {
      take_proportions();
    }
    return std::move(choice_);
  }

 private:
  void take_named() {
    for (const std::string& name : device_names(*request_.id)) {
      if (find_device(list_, name) == nullptr && allowed_.cpu) return refuse(no_such_device(list_, name));
    }
    choice_.devices = named_devices(list_, *request_.id);
    for (const std::string& name : device_names(*request_.id)) {
      const DeviceInfo& info = find_device(list_, name)->info();
      if (name != info.id && name != info.lasting_name()) mention_api(info);
    }
  }

  void mention_api(const DeviceInfo& info) {
    if (info.api == Api::vulkan) return;
    choice_.notices.push_back(
        fmt::format("Vulkan does not see {}, so the model runs through {}", info.name, name_of(info.api)));
  }

  void take_best() {
    Devices gpus = best_gpus(list_, request_.api);
    // -ts counts the cards in the order in which `candor devices` lists them.
    if (request_.proportions.empty() || request_.one_gpu) {
      std::ranges::sort(gpus, [](const auto& a, const auto& b) {
        const auto size = [](const DeviceInfo& info) { return info.free_bytes ? info.free_bytes : info.total_bytes; };
        return std::tuple(size(b->info()), a->info().identity()) < std::tuple(size(a->info()), b->info().identity());
      });
    }
    if (!gpus.empty()) choice_.devices = {gpus.front()};
    if (gpus.size() > 1 && gpus.front()->info().kind == DeviceKind::discrete_gpu)
      choice_.spares.assign(gpus.begin() + 1, gpus.end());

    if (const std::optional<Error> loss = find_loss()) {
      refuse(*loss);
    } else if (gpus.empty()) {
      choice_.notices.push_back("no usable GPU was found, so the model runs on the CPU" +
                                (list_.problems.empty() ? "" : "\n  " + join(list_.problems, "\n  ")));
    }
    if (!gpus.empty() && !request_.api) mention_api(gpus.front()->info());
  }

  // Why what was chosen is less than the user has reason to expect.
  std::optional<Error> find_loss() const {
    const DeviceInfo& best = (choice_.devices.empty() ? choice_.cpu : choice_.devices.front())->info();
    const std::string settle = fmt::format("--device {0} runs on {1}; `candor config --device {0}` makes that lasting",
                                           best.id, best.is_gpu() ? best.name : "the CPU");
    const Devices of_any_api = best_gpus(list_, std::nullopt);
    if (request_.api && (!best.is_gpu() || best.kind != of_any_api.front()->info().kind)) {
      std::vector<std::string> lines = list_.problems;
      lines.emplace_back("`candor doctor` looks for the cause\n`candor config --device auto` drops that choice");
      return Error(fmt::format("{} has no {}GPU, and it is the back end that `candor tune` chose",
                               name_of(*request_.api), best.is_gpu() ? "discrete " : ""),
                   join(lines, "\n"));
    }
    for (const UnusableGpu& gpu : list_.unusable) {
      if (best.is_gpu() && (best.kind == DeviceKind::discrete_gpu || gpu.kind != DeviceKind::discrete_gpu)) continue;
      std::vector<std::string> lines = list_.problems;
      lines.insert(lines.end(), {gpu.why.remedy(), settle});
      return Error(gpu.why.cause(), join(lines, "\n"));
    }
    for (const KnownGpu& gpu : request_.used_before) {
      if (find_device(list_, gpu.identity) != nullptr) continue;
      return Error(fmt::format("{} ({}), which was used last time, is gone", gpu.name, gpu.identity),
                   with_problems(list_,
                                 "`candor doctor` looks for the cause\n"
                                 "if the card was replaced or removed, `candor devices --forget` accepts that\n" +
                                     settle));
    }
    if (best.is_gpu() || !request_.gpu_layers) return std::nullopt;
    return Error("-ngl asks for a GPU, but no usable one was found",
                 with_problems(list_,
                               "`candor doctor` looks for the cause\n"
                               "--allow cpu runs on the CPU; `candor config --allow " +
                                   allowed_.with("cpu") + "` makes that lasting"));
  }

  // Whoever accepts the CPU accepts a lesser GPU too.
  void refuse(const Error& loss) {
    if (!allowed_.cpu) throw Error(loss);
    choice_.is_substitute = true;
    choice_.notices.push_back(fmt::format("{}; as allowed, the model runs on {}", loss.cause(),
                                          choice_.devices.empty() ? "the CPU" : choice_.devices.front()->info().name));
  }

  void mention_gpu_flags() {
    const std::string& id = choice_.devices.front()->info().id;
    if (request_.gpu_layers.value_or(0) > 0 && choice_.notices.empty())
      choice_.notices.push_back(fmt::format("-ngl has no effect with --device {}", id));
    if (!request_.proportions.empty()) choice_.notices.emplace_back("-ts has no effect without a GPU");
  }

  void keep_one_gpu() {
    if (choice_.devices.size() > 1 || !request_.proportions.empty()) {
      choice_.notices.push_back(fmt::format("with -sm none, only {} is used", choice_.devices.front()->info().id));
    }
    choice_.devices.resize(1);
    choice_.spares.clear();
  }

  void take_proportions() {
    Devices gpus = std::exchange(choice_.devices, {});
    gpus.insert(gpus.end(), choice_.spares.begin(), choice_.spares.end());
    choice_.spares.clear();
    for (std::size_t index = 0; index < request_.proportions.size(); ++index) {
      if (request_.proportions[index] == 0) continue;
      if (index >= gpus.size()) {
        throw Error(
            fmt::format("-ts gives a share to GPU number {}, but only {} would be used", index + 1, gpus.size()),
            "name the GPUs with --device, as in --device vulkan0,vulkan1");
      }
      choice_.devices.push_back(gpus[index]);
      choice_.proportions.push_back(request_.proportions[index]);
    }
    if (choice_.devices.empty()) throw Error("-ts gives no GPU a share", "pass a number above 0, or --device cpu");
  }

  const DeviceList& list_;
  const DeviceRequest& request_;
  Allowed allowed_;
  DeviceChoice choice_;
};

}  // namespace

std::shared_ptr<Device> find_device(const DeviceList& list, const std::string& name) {
  const auto found = std::ranges::find_if(list.devices, [&](const std::shared_ptr<Device>& device) {
    const DeviceInfo& info = device->info();
    return !name.empty() &&
           (name == info.id || name == info.pci_address || name == info.uuid || name == info.lasting_name());
  });
  return found == list.devices.end() ? nullptr : *found;
}

std::vector<std::string> device_names(std::string_view text) {
  std::string commas(text);
  std::ranges::replace(commas, '/', ',');
  std::vector<std::string> names;
  for (const std::string_view name : split(commas, ',')) names.push_back(normalized_id(name));
  return names;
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

void Allowed::add(std::string_view name) {
  const std::string lower = to_lower(trim(name));
  if (lower == "cpu") {
    cpu = true;
  } else if (lower == "split") {
    split = true;
  } else if (lower == "smaller-context") {
    smaller_context = true;
  } else if (lower == "none") {
    *this = {};
  } else {
    throw Error(fmt::format("{} is not cpu, split, smaller-context or none", quote(name)));
  }
}

std::vector<std::string> Allowed::names() const {
  std::vector<std::string> all;
  if (cpu) all.emplace_back("cpu");
  if (split) all.emplace_back("split");
  if (smaller_context) all.emplace_back("smaller-context");
  return all;
}

std::string Allowed::with(std::string_view name) const {
  Allowed more = *this;
  more.add(name);
  return join(more.names(), ",");
}

Devices named_devices(const DeviceList& list, std::string_view names) {
  Devices devices;
  for (const std::string& name : device_names(names)) {
    const std::shared_ptr<Device> device = find_device(list, name);
    if (device == nullptr) throw no_such_device(list, name);
    if (std::ranges::count(devices, device) != 0)
      throw Error(fmt::format("--device names {} twice", device->info().id), "name each device once");
    for (const std::shared_ptr<Device>& other : devices) {
      if (is_same_card(other->info(), device->info()))
        throw Error(fmt::format("{} and {} are one card", other->info().id, device->info().id), "name each card once");
    }
    devices.push_back(device);
  }
  if (devices.size() > 1 && !std::ranges::all_of(devices, [](const auto& one) { return one->info().is_gpu(); })) {
    throw Error("only GPUs can be listed together in --device", "to give the CPU a part, use -ngl or --n-cpu-moe");
  }
  return devices;
}

DeviceChoice choose_devices(const DeviceRequest& request) {
  return choose_devices(discover_devices_for(request), request);
}

DeviceChoice choose_devices(const DeviceList& list, const DeviceRequest& request) {
  return Chooser(list, request).choose();
}

}  // namespace candor
