#include "doctor/machine.h"

#include <algorithm>
#include <cstdlib>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "backends/jit/jit.h"
#include "base/child_process.h"
#include "base/command_output.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/units.h"
#include "doctor/kernel_log.h"
#include "system/last_used.h"
#include "system/report.h"

namespace candor::doctor {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(VulkanGpu, name, software, vendor_id, device_id, identity, driver,
                                                driver_id, driver_version, rungs_offered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(VulkanView, failure, gpus, unusable, rungs_built, of_another_machine,
                                                crashed, moltenvk)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RuntimeGpu, id, name, driver, software, identity, lasting_name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RuntimeView, gpus, problems, crashed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(OllamaExcerpt, text, problem)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LoadedModel, name, bytes, vram_bytes, context, embeds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(OllamaServer, asked, problem, models)

namespace {

using nlohmann::json;

constexpr const char* seen_file = "/candor/seen.json";
// For the journal and for Ollama, which are asked side by side, so that all ends within two seconds.
constexpr std::chrono::milliseconds patience{1200};
// A healthy driver can take seconds to come from a cold disk, or to wake its card.
constexpr std::chrono::seconds patience_with_drivers{15};

// Some drivers crash when merely asked for their features, and that is when the doctor is needed.
VulkanView look_at_vulkan_safely() {
  ChildProcess child({std::string(vulkan_command)});
  const auto view = child.channel().wait(patience_with_drivers) ? child.channel().receive() : std::nullopt;
  if (view) return json::parse(*view);
  child.finish({});
  return {.failure = "a Vulkan driver crashed or hung while it listed its devices", .crashed = true};
}

std::map<std::string, RuntimeView> look_at_runtimes_safely() {
  std::map<std::string, RuntimeView> views;
  if constexpr (this_platform == Platform::gnu_linux) {
    for (const Api api : jit::apis) {
      const CommandOutput view = output_of_copy(
          [&] { return json(look_at_runtime(api)).dump(-1, ' ', false, json::error_handler_t::replace); },
          patience_with_drivers, MiB);
      views[name_of(api)] = view.whole ? json::parse(view.text).get<RuntimeView>() : RuntimeView{.crashed = true};
    }
  }
  return views;
}

std::optional<std::string> why_gpus_are_hidden(const system::Root& root) {
  if (const auto report = system::read_report(root, AdapterDetail::identity))
    return report->adapters ? std::nullopt : std::optional("the system's list of GPUs cannot be read");
  if (system::in_wsl2(root)) return "WSL2 does not show the GPUs to Linux";
  if (root.exists("/sys/bus/pci/devices") || root.exists("/sys/class/drm")) {
    std::error_code on_bus;
    std::error_code in_drm;
    root.list("/sys/bus/pci/devices", on_bus);
    root.list("/sys/class/drm", in_drm);
    if (!on_bus || !in_drm) return std::nullopt;
  }
  return "neither /sys/class/drm nor /sys/bus/pci/devices can be read";
}

// A device's UUID can be its serial number, a model's name can be anything, and a path can name its owner.
json without_personal_details(const Machine& machine, const OllamaExcerpt& excerpt) {
  VulkanView vulkan = machine.vulkan;
  vulkan.moltenvk = environment::with_home_hidden(vulkan.moltenvk);
  json last_used = json::object();
  for (std::size_t i = 0; i < vulkan.gpus.size(); ++i) {
    std::string& identity = vulkan.gpus[i].identity;
    const auto known = machine.last_used.find(identity);
    if (identity.find(':') == std::string::npos) identity = fmt::format("gpu{}", i);
    if (known != machine.last_used.end()) last_used[identity] = known->second;
  }
  std::map<std::string, RuntimeView> runtimes = machine.runtimes;
  for (auto& [name, runtime] : runtimes) {
    for (RuntimeGpu& gpu : runtime.gpus) {
      const auto known = machine.last_used.find(gpu.lasting_name);
      if (gpu.identity.find(':') == std::string::npos) gpu.identity = gpu.lasting_name = gpu.id;
      if (known != machine.last_used.end()) last_used[gpu.lasting_name] = known->second;
    }
    for (std::string& problem : runtime.problems) problem = environment::with_home_hidden(problem);
  }
  OllamaServer server = machine.ollama_server;
  for (std::size_t i = 0; i < server.models.size(); ++i) server.models[i].name = fmt::format("model {}", i + 1);
  return {{"vulkan", vulkan},       {"runtimes", runtimes},  {"gfx_overrides", machine.gfx_overrides},
          {"last_used", last_used}, {"ollama_log", excerpt}, {"ollama_server", server}};
}

Machine look(const system::Root& root, const Request& request) {
  const auto saved = root.is_this_machine() ? std::nullopt : root.read(seen_file).text;
  const json seen = saved ? json::parse(*saved) : json::object();
  const auto saved_or = [&]<class Look>(const char* key, Look look_here) {
    return seen.contains(key) ? seen.at(key).get<std::invoke_result_t<Look>>() : look_here();
  };

  // The drivers go before the threads start, and before the nodes are tried: NVIDIA's makes them at its first use.
  Machine machine{.root = root,
                  .platform = system::platform_of(root),
                  .kernel_release = system::kernel_release(root),
                  .vulkan = saved_or("vulkan", look_at_vulkan_safely)};
  if (root.is_this_machine() || seen.contains("runtimes"))
    machine.runtimes = saved_or("runtimes", look_at_runtimes_safely);
  machine.gpus = system::find_gpus(root, AdapterDetail::memory);
  std::erase_if(machine.gpus, [](const system::Gpu& gpu) { return gpu.vendor == system::Vendor::other; });
  if (machine.gpus.empty()) machine.why_gpus_are_hidden = why_gpus_are_hidden(root);
  const bool ollama_installed =
      std::ranges::any_of(std::initializer_list<const char*>{"/etc/systemd/system/ollama.service",
                                                             "/usr/local/bin/ollama", "/usr/bin/ollama"},
                          [&](const char* path) { return root.exists(path); });

  // Only this thread touches the root.
  auto server = std::async(std::launch::async, [&] {
    if (request.ollama_url) return ask_ollama(*request.ollama_url, patience);
    return saved_or("ollama_server", [] { return OllamaServer{}; });
  });
  auto log = std::async(std::launch::async, [&] {
    if (request.ollama_log) return read_ollama_log(*request.ollama_log);
    return saved_or("ollama_log", [&] { return find_ollama_log(ollama_installed, patience); });
  });
  if (!machine.gpus.empty() && machine.platform == Platform::gnu_linux) machine.hangs = read_gpu_hangs(root, patience);

  if (!root.is_this_machine() && !seen.contains("vulkan")) machine.vulkan.of_another_machine = true;
  machine.gfx_overrides = saved_or("gfx_overrides", environment::gfx_overrides);
  machine.last_used = saved_or("last_used", [&] {
    decltype(machine.last_used) all;
    for (const RuntimeGpu& gpu : machine.gpus_of_every_api()) {
      if (auto versions = system::last_used_versions(gpu.lasting_name)) all[gpu.lasting_name] = std::move(*versions);
    }
    return all;
  });
  machine.ollama_server = server.get();
  const OllamaExcerpt excerpt = log.get();
  machine.ollama_log = parse_ollama_log(excerpt);
  root.keep(seen_file,
            {.text = without_personal_details(machine, excerpt).dump(2, ' ', false, json::error_handler_t::replace)});
  return machine;
}

}  // namespace

bool Machine::has_strong_gpu() const {
  return std::ranges::any_of(
      gpus, [](const system::Gpu& gpu) { return gpu.vendor != system::Vendor::intel && gpu.driver != "vfio-pci"; });
}

std::optional<std::string> Machine::runtime_with_gpu() const {
  for (const Api api : jit::apis) {
    const auto view = runtimes.find(name_of(api));
    if (view != runtimes.end() && !std::ranges::all_of(view->second.gpus, &RuntimeGpu::software)) return view->first;
  }
  return std::nullopt;
}

std::vector<RuntimeGpu> Machine::gpus_of_every_api() const {
  std::vector<RuntimeGpu> all;
  all.reserve(vulkan.gpus.size());
  for (const VulkanGpu& gpu : vulkan.gpus)
    all.push_back({"", gpu.name, gpu.driver, gpu.software, gpu.identity, gpu.identity});
  for (const auto& [name, runtime] : runtimes) all.insert(all.end(), runtime.gpus.begin(), runtime.gpus.end());
  return all;
}

void report_on_vulkan() {
  Channel parent = Channel::to_parent();
  // It ends with its parent, even if a driver hangs, and without unloading any.
  std::thread watcher([&] {
    parent.receive();
    std::_Exit(0);
  });
  try {
    parent.send(json(look_at_vulkan()).dump(-1, ' ', false, json::error_handler_t::replace));
  } catch (const std::exception&) {
    std::_Exit(1);
  }
  watcher.join();
}

Machine look_at_machine(const system::Root& root, const Request& request) {
  try {
    return look(root, request);
  } catch (const json::exception& error) {
    throw Error(fmt::format("the snapshot's {} is damaged: {}", seen_file, quote(error.what())),
                "take the snapshot again with `candor doctor --snapshot DIR`");
  }
}

}  // namespace candor::doctor
