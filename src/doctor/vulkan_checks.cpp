#include <fmt/core.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <tuple>

#include "base/strings.h"
#include "doctor/checks.h"
#include "doctor/version.h"
#include "system/drivers.h"
#include "system/last_used.h"

namespace candor::doctor {
namespace {

using enum Severity;

constexpr const char* update_mesa =
    "sudo apt install -t \"$(. /etc/os-release; echo $VERSION_CODENAME)-backports\" mesa-vulkan-drivers   # Debian\n"
    "sudo apt update && sudo apt install mesa-vulkan-drivers   # Ubuntu";

constexpr const char* avoid_crash =
    "VK_LOADER_DEBUG=driver vulkaninfo --summary   # the last driver that it names is at fault: reinstall or remove "
    "it\n"
    "export VK_DRIVER_FILES=\"$(ls /usr/share/vulkan/icd.d/radeon_icd*.json | paste -sd:)\"   # or use only RADV";

std::string install_driver(const Machine& machine, system::Vendor vendor = system::Vendor::amd) {
  return system::install_driver(machine.platform, vendor);
}

// `on_linux` there, and elsewhere the one way that there is to another driver.
std::string change_driver(const Machine& machine, const char* on_linux) {
  if (machine.platform == Platform::gnu_linux) return on_linux;
  const auto card = std::ranges::find(machine.gpus, std::optional(false), &system::Gpu::integrated);
  if (machine.gpus.empty()) return install_driver(machine);
  return install_driver(machine, (card != machine.gpus.end() ? *card : machine.gpus.front()).vendor);
}

bool lists_nothing(const VulkanView& vulkan) { return vulkan.gpus.empty() && vulkan.unusable.empty(); }

// Vulkan has no GPU for us. That is a fault only where there is one.
Remark without_gpu(const Machine& machine, const std::string& evidence) {
  if (const auto runtime = machine.runtime_with_gpu())
    return {note, fmt::format("{}, so models run through {}", evidence, *runtime),
            system::in_wsl2(machine.root) ? "" : install_driver(machine)};
  if (machine.gpus.empty() && !machine.why_gpus_are_hidden)
    return {note, evidence + "; the system lists no GPU either, so models run on the CPU",
            lists_nothing(machine.vulkan) ? install_driver(machine) : ""};
  if (system::in_wsl2(machine.root)) return {warning, evidence + ", as is usual under WSL2", leave_wsl2};
  if (machine.gpus.empty()) return {warning, evidence, install_driver(machine)};
  // The one that a model would run on.
  const system::Gpu& gpu = *std::ranges::max_element(machine.gpus, {}, [](const system::Gpu& one) {
    return std::tuple(one.driver != "vfio-pci", one.integrated != true, !one.obstacle);
  });
  return {machine.has_strong_gpu() ? error : warning,
          fmt::format("{}, though the machine has the {}{}", evidence, gpu.label(),
                      gpu.obstacle ? "; mend device-access first" : ""),
          gpu.obstacle ? gpu.obstacle->fix : install_driver(machine, gpu.vendor)};
}

bool lists_hardware(const VulkanView& vulkan) {
  return !vulkan.unusable.empty() || !std::ranges::all_of(vulkan.gpus, &VulkanGpu::software);
}
// A software driver's health says nothing of the GPU's.
bool misses_the_gpus(const Machine& machine) {
  return lists_nothing(machine.vulkan) ||
         (!lists_hardware(machine.vulkan) && (!machine.gpus.empty() || machine.why_gpus_are_hidden));
}
Remarks without_vulkan() { return {{unknown, "Vulkan lists no GPU"}}; }

std::string names_of(const VulkanView& vulkan) {
  std::vector<std::string> names;
  names.reserve(vulkan.gpus.size());
  for (const VulkanGpu& gpu : vulkan.gpus) names.push_back(gpu.name);
  return names.empty() ? "only GPUs that cannot be used" : join(names, ", ");
}

// Two cards of one model differ only in their addresses, which not every driver tells.
bool same_gpu(const VulkanGpu& listed, const system::Gpu& gpu) {
  if (gpu.pci_address && listed.identity.find(':') != std::string::npos) return listed.identity == gpu.pci_address;
  // Apple's own has no id.
  return listed.vendor_id == gpu.vendor_id &&
         (listed.device_id == gpu.device_id || gpu.vendor == system::Vendor::apple);
}

// Those that can be opened, but for which Vulkan has no usable device.
std::vector<system::Gpu> unserved_gpus(const Machine& machine) {
  std::vector<system::Gpu> gpus = machine.gpus;
  std::erase_if(gpus, [&](const system::Gpu& gpu) {
    return gpu.obstacle ||
           std::ranges::any_of(machine.vulkan.gpus, [&](const VulkanGpu& listed) { return same_gpu(listed, gpu); });
  });
  return gpus;
}

Version version_of(const VulkanGpu& gpu) {
  const std::uint32_t bits = gpu.driver_version;
  if (gpu.driver_id == VK_DRIVER_ID_MOLTENVK && bits < 1U << 22) return {bits / 10000, bits / 100 % 100, bits % 100};
  if (gpu.driver_id == VK_DRIVER_ID_NVIDIA_PROPRIETARY) return {bits >> 22, bits >> 14 & 0xff, bits >> 6 & 0xff};
  return {bits >> 22, bits >> 12 & 0x3ff, bits & 0xfff};
}

// The oldest release with which Candor's shaders are compiled for the chip.
Version oldest_mesa(const Machine& machine, const VulkanGpu& listed) {
  for (const system::Gpu& gpu : machine.gpus) {
    const std::string target = gpu.gfx_target.value_or("");
    if (same_gpu(listed, gpu) && (target.starts_with("gfx115") || target.starts_with("gfx12"))) return {25, 0, 0};
  }
  return {22, 3, 0};
}

Remark judge_driver(const Machine& machine, const VulkanGpu& gpu) {
  const Version version = version_of(gpu);
  const auto has = [&](std::string_view driver) {
    return fmt::format("{} has {} {}", gpu.name, driver, to_text(version));
  };
  switch (gpu.driver_id) {
    case 0:
      return {unknown, fmt::format("the driver of {} does not say what it is", gpu.name)};
    case VK_DRIVER_ID_MOLTENVK:
      if (version >= Version{1, 3, 0}) return {ok, has("MoltenVK")};
      return {warning, has("MoltenVK") + ", which is older than 1.3", "brew upgrade molten-vk"};
    case VK_DRIVER_ID_AMD_OPEN_SOURCE:
    case VK_DRIVER_ID_AMD_PROPRIETARY:
      if (machine.platform == Platform::windows) return {ok, fmt::format("{} has {}", gpu.name, gpu.driver)};
      return {note, has("AMD's own driver") + ", which allows only 2 GiB in one allocation; Mesa's RADV is preferred",
              "sudo apt install mesa-vulkan-drivers"};
    case VK_DRIVER_ID_MESA_RADV:
    case VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA: {
      const Version oldest = oldest_mesa(machine, gpu);
      if (version >= oldest) return {ok, has("Mesa")};
      return {warning, fmt::format("{}; Candor is tested from {} on", has("Mesa"), to_text(oldest)), update_mesa};
    }
    default:
      if (gpu.software) return {ok, fmt::format("{} has {}", gpu.name, gpu.driver)};
      return {ok, has("driver") + ", for which no minimum is known"};
  }
}

}  // namespace

Remarks no_vulkan_driver(const Machine& machine) {
  const VulkanView& vulkan = machine.vulkan;
  if (vulkan.crashed) return {{error, vulkan.failure, change_driver(machine, avoid_crash)}};
  if (lists_nothing(vulkan))
    return {without_gpu(machine, vulkan.failure.empty() ? "no Vulkan driver lists a device" : vulkan.failure)};
  Remarks remarks{{ok, "Vulkan lists " + names_of(vulkan)}};
  if (!lists_hardware(vulkan) || !vulkan.unusable.empty()) return remarks;  // Those are other findings.
  if (vulkan.of_another_machine) return remarks;
  for (const system::Gpu& gpu : unserved_gpus(machine)) {
    const bool is_served = std::ranges::count(machine.gpus_of_every_api(), gpu.pci_address, &RuntimeGpu::identity) > 0;
    remarks.push_back({gpu.integrated == true || is_served ? note : error,
                       fmt::format("no Vulkan driver lists the {}", gpu.label()), install_driver(machine, gpu.vendor)});
  }
  return remarks;
}

Remarks software_only(const Machine& machine) {
  if (lists_nothing(machine.vulkan)) return without_vulkan();
  if (lists_hardware(machine.vulkan)) return {{ok, "Vulkan lists a real GPU"}};
  const std::string evidence = "Vulkan lists only software on the CPU: " + names_of(machine.vulkan);
  if (machine.vulkan.of_another_machine)
    return {{note, evidence + "; that is this machine's Vulkan, as the folder has none", install_driver(machine)}};
  return {without_gpu(machine, evidence)};
}

Remarks moltenvk(const Machine& machine) {
  return {{note, fmt::format("Vulkan runs on Metal through {}, where Candor keeps to its plain kernels",
                             machine.vulkan.moltenvk)}};
}

Remarks old_driver(const Machine& machine) {
  if (misses_the_gpus(machine)) return without_vulkan();
  // An old processor's graphics, or a second driver for a card, is no loss beside one that works.
  const bool harmless = !std::ranges::all_of(machine.vulkan.gpus, &VulkanGpu::software) &&
                        std::ranges::all_of(unserved_gpus(machine),
                                            [](const system::Gpu& gpu) { return gpu.integrated.value_or(false); });
  Remarks remarks;
  for (const std::string& problem : machine.vulkan.unusable)
    remarks.push_back({harmless ? note : error, problem, change_driver(machine, update_mesa)});
  for (const VulkanGpu& gpu : machine.vulkan.gpus) remarks.push_back(judge_driver(machine, gpu));
  for (const system::Gpu& gpu : machine.gpus) {
    if (gpu.driver_version)
      remarks.push_back({ok, fmt::format("the system's driver for the {} is {}", gpu.label(), *gpu.driver_version)});
  }
  return remarks;
}

Remarks driver_changed(const Machine& machine) {
  Remarks remarks;
  for (const RuntimeGpu& gpu : machine.gpus_of_every_api()) {
    const auto before = machine.last_used.find(gpu.lasting_name);
    if (before == machine.last_used.end()) continue;
    const system::Versions now = system::current_versions(machine.root, gpu.identity, gpu.driver);
    remarks.push_back({ok, fmt::format("nothing has changed since a model last ran on {}", gpu.name)});
    for (const auto& [part, version] : before->second) {
      if (!now.contains(part)) {
        remarks.push_back({unknown, fmt::format("{}: the version of the {} cannot be read", gpu.name, part)});
      } else if (now.at(part) != version) {
        remarks.push_back({note,
                           fmt::format("{}: since a model last ran on it, the {} went from {} to {}", gpu.name, part,
                                       version, now.at(part)),
                           "candor verify"});
      }
    }
  }
  if (remarks.empty() && (machine.vulkan.gpus.empty() || misses_the_gpus(machine))) return without_vulkan();
  if (remarks.empty())
    return {{ok, "no model is known to have run on these GPUs, so there is nothing to compare with"}};
  return remarks;
}

Remarks missing_variants(const Machine& machine) {
  const VulkanView& vulkan = machine.vulkan;
  if (vulkan.gpus.empty() || misses_the_gpus(machine)) return without_vulkan();
  Remarks remarks{{ok, "this build has every kind of kernel that the GPUs can run"}};
  for (const VulkanGpu& gpu : vulkan.gpus) {
    for (const std::string& rung : gpu.rungs_offered) {
      if (gpu.software || vulkan.rungs_built.contains(rung)) continue;
      remarks.push_back(
          {note,
           fmt::format("this build has no {} kernels, which {} could run; that costs speed, not correctness", rung,
                       gpu.name),
           "scripts/package   # in the checkout: its packages have every kernel"});
    }
  }
  return remarks;
}

}  // namespace candor::doctor
