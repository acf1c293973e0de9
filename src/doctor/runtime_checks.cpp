#include <fmt/core.h>

#include <algorithm>

#include "base/strings.h"
#include "doctor/checks.h"

namespace candor::doctor {
namespace {

using enum Severity;

struct Runtime {
  Api api;
  std::optional<system::Vendor> vendor;  // Whose GPUs it is for, if not anyone's.
  const char* install;
};

Remarks judge(const Machine& machine, const Runtime& runtime) {
  const std::string name = name_of(runtime.api);
  const auto view = machine.runtimes.find(name);
  if (view == machine.runtimes.end()) return {{unknown, "the folder does not say which runtimes its machine has"}};
  const auto& [gpus, problems, crashed] = view->second;
  if (crashed) return {{warning, name + " crashed or hung while it listed its devices", runtime.install}};

  // It is no loss while Vulkan, or another runtime, has a GPU.
  const bool is_needed = std::ranges::all_of(machine.vulkan.gpus, &VulkanGpu::software) &&
                         !machine.runtime_with_gpu() &&
                         (machine.why_gpus_are_hidden || std::ranges::any_of(machine.gpus, [&](const system::Gpu& gpu) {
                            return gpu.vendor == runtime.vendor.value_or(gpu.vendor);
                          }));
  Remarks remarks;
  for (const RuntimeGpu& gpu : gpus)
    remarks.push_back({ok, fmt::format("{} is {} ({})", gpu.id, gpu.name, gpu.driver)});
  for (const std::string& problem : problems) {
    const std::vector<std::string_view> lines = split(problem, '\n');
    std::vector<std::string> fix;
    for (const std::string_view line : std::span(lines).subspan(1)) fix.push_back(fmt::format("# {}", trim(line)));
    remarks.push_back({is_needed ? warning : note, std::string(lines.front()), join(fix, "\n")});
  }
  if (!remarks.empty()) return remarks;
  if (is_needed && runtime.vendor && !machine.gpus.empty())
    return {{note, name + " is not installed; it can serve some GPUs that Vulkan cannot", runtime.install}};
  return {{ok, name + " is not installed, and Candor does not need it"}};
}

}  // namespace

Remarks hip_runtime(const Machine& machine) {
  return judge(machine, {Api::hip, system::Vendor::amd,
                         "sudo apt install --reinstall hip-runtime-amd   # of ROCm 6 or 7, from AMD's repository"});
}

Remarks cuda_runtime(const Machine& machine) {
  return judge(machine, {Api::cuda, system::Vendor::nvidia, "sudo apt install --reinstall libcuda1 libnvrtc12"});
}

Remarks opencl_runtime(const Machine& machine) {
  return judge(machine, {Api::opencl, std::nullopt,
                         "ls /etc/OpenCL/vendors   # each file names a driver: reinstall or remove them"});
}

}  // namespace candor::doctor
