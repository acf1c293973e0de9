#include <fmt/core.h>

#include <algorithm>

#include "base/strings.h"
#include "doctor/checks.h"
#include "doctor/version.h"
#include "system/access.h"
#include "system/fields.h"

namespace candor::doctor {
namespace {

using enum Severity;
using system::Gpu;

bool has_stand_in(const Machine& machine, const Gpu& blocked) {
  return std::ranges::any_of(machine.gpus, [&](const Gpu& gpu) {
    return !gpu.obstacle && (gpu.integrated == false || blocked.integrated == true);
  });
}

// The GPU with the lowest place in some order, if there is a discrete one behind it.
template <class Place>
const Gpu* ahead_of_a_card(const Machine& machine, std::optional<Place> Gpu::*place) {
  const Gpu* first = nullptr;
  bool has_card = false;
  for (const Gpu& gpu : machine.gpus) {
    if (!(gpu.*place)) continue;
    if (first == nullptr || gpu.*place < first->*place) first = &gpu;
    has_card = has_card || gpu.integrated == false;
  }
  return has_card && first->integrated == true ? first : nullptr;
}

std::string choose_card(const Machine& machine, const Gpu& card) {
  std::string fix = fmt::format("export MESA_VK_DEVICE_SELECT='{:04x}:{:04x}!'   # for other Vulkan programs",
                                card.vendor_id, card.device_id.value_or(0));
  if (!card.kfd_node) return fix;
  const auto index =
      std::ranges::count_if(machine.gpus, [&](const Gpu& gpu) { return gpu.kfd_node && gpu.kfd_node < card.kfd_node; });
  return fmt::format("{}\nexport ROCR_VISIBLE_DEVICES={}   # for ROCm", fix, index);
}

// lockup_timeout is one value for all queues, or "GFX,Compute,SDMA,Video". Zero is the default and below it no limit.
Remark judge_watchdog(const Machine& machine, const std::string& fix) {
  const std::string path = "/sys/module/amdgpu/parameters/lockup_timeout";
  const bool short_default = parse_version(machine.kernel_release.value_or("")) >= Version{6, 19, 0};
  const system::Reading setting = machine.root.read(path);
  if (!setting.text && short_default)
    return {unknown, fmt::format("{} cannot be read: {}", path, setting.error.message())};
  const std::string text = setting.text.value_or("");
  const auto values = split(text, ',');
  const std::string_view value = trim(values[values.size() > 1 ? 1 : 0]);
  const auto limit_ms = short_default && (value.empty() || value == "0") ? 2000 : system::parse_number(value);
  if (!limit_ms || *limit_ms == 0 || *limit_ms > 2000) return {};
  return {note,
          fmt::format("amdgpu stops a compute job after {} ms; Candor keeps its jobs short, but a long prompt "
                      "in another program can reset the GPU",
                      *limit_ms),
          fix};
}

}  // namespace

Remarks device_access(const Machine& machine) {
  Remarks remarks;
  for (const Gpu& gpu : machine.gpus) {
    if (!gpu.obstacle) {
      remarks.push_back({ok, fmt::format("the {} can be opened", gpu.label())});
      continue;
    }
    const bool needed = gpu.vendor != system::Vendor::intel && !has_stand_in(machine, gpu);
    const Severity severity = gpu.driver == "vfio-pci" ? note : needed ? error : warning;
    remarks.push_back({severity, fmt::format("{}: {}", gpu.label(), gpu.obstacle->cause), gpu.obstacle->fix});
  }
  if (std::ranges::any_of(machine.gpus, [](const Gpu& gpu) { return gpu.kfd_node.has_value(); })) {
    if (const auto obstacle = system::node_obstacle(machine.root, "/dev/kfd"))
      remarks.push_back({note, obstacle->cause + "; ROCm needs it, Candor does not", obstacle->fix});
  }
  if (machine.gpus.empty() && system::in_container(machine.root) && !system::in_wsl2(machine.root) &&
      !machine.root.exists("/dev/dri") && !machine.root.exists("/dev/nvidiactl")) {
    remarks.push_back({note, "this container has no /dev/dri, so no GPU was passed into it",
                       "docker run --device /dev/dri ...   # if the host has one"});
  }
  return remarks;
}

Remarks igpu_first(const Machine& machine) {
  if (machine.gpus.empty()) return {};
  Remarks remarks{{ok, "no integrated GPU comes before a discrete one"}};
  for (const Gpu& gpu : machine.gpus) {
    if (!gpu.integrated && machine.gpus.size() > 1)
      remarks.push_back({unknown, fmt::format("whether the {} is integrated cannot be told", gpu.label())});
  }
  const auto card = std::ranges::find(machine.gpus, std::optional(false), &Gpu::integrated);
  const auto remark_on = [&](const Gpu* first, std::string_view order) {
    if (first == nullptr) return;
    remarks.push_back({note,
                       fmt::format("in {} order the integrated {} comes before the {}; Candor chooses by kind, but "
                                   "other programs may take the first",
                                   order, first->label(), card->label()),
                       choose_card(machine, *card)});
  };
  remark_on(ahead_of_a_card(machine, &Gpu::render_node), "DRM");
  remark_on(ahead_of_a_card(machine, &Gpu::drm_card), "DRM");
  remark_on(ahead_of_a_card(machine, &Gpu::kfd_node), "KFD");
  return remarks;
}

Remarks wsl2(const Machine& machine) {
  if (!system::in_wsl2(machine.root)) {
    if (!machine.kernel_release) return {{unknown, "/proc/sys/kernel/osrelease cannot be read"}};
    return {{ok, "this is not WSL2"}};
  }
  if (const auto runtime = machine.runtime_with_gpu())
    return {{ok, fmt::format("this is WSL2, and {} has the GPU", *runtime)}};
  return {{warning,
           fmt::format("this is WSL2, {}; the GPU's own Vulkan driver runs only on Windows",
                       machine.root.exists("/dev/dxg") ? "which offers the GPU only as /dev/dxg" : "without /dev/dxg"),
           leave_wsl2}};
}

Remarks old_kernel(const Machine& machine) {
  const auto version = parse_version(machine.kernel_release.value_or(""));
  if (!machine.kernel_release || !version) return {{unknown, "/proc/sys/kernel/osrelease gives no version"}};
  if (machine.why_gpus_are_hidden) return {};
  Remarks remarks{{ok, "Linux " + *machine.kernel_release}};
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.gfx_target != "gfx1151" || *version >= Version{6, 16, 0}) continue;
    remarks.push_back(
        {warning,
         fmt::format("the {} needs Linux 6.16 or later to use all its memory; this is {}", gpu.label(),
                     *machine.kernel_release),
         "sudo apt install -t \"$(. /etc/os-release; echo $VERSION_CODENAME)-backports\" linux-image-amd64   # Debian\n"
         "sudo apt install linux-generic-hwe-24.04   # Ubuntu 24.04"});
  }
  return remarks;
}

Remarks gpu_timeout(const Machine& machine) {
  if (machine.gpus.empty()) return {};
  const bool has_amd = std::ranges::find(machine.gpus, system::Vendor::amd, &Gpu::vendor) != machine.gpus.end();
  const std::string longer = has_amd ? system::boot_with("gpu-timeout", "amdgpu.lockup_timeout=10000,60000,10000,10000")
                                     : "journalctl -k -b   # the lines around it say more";
  Remarks remarks;
  if (!machine.hangs.text) {
    remarks.push_back({unknown,
                       fmt::format("the kernel's log, /dev/kmsg, cannot be read: {}", machine.hangs.error.message()),
                       "sudo candor doctor"});
  } else if (const auto hangs = system::lines(*machine.hangs.text); hangs.empty()) {
    remarks.push_back({ok, "the kernel's log tells of no stopped GPU job"});
  } else {
    remarks.push_back(
        {warning,
         fmt::format("the kernel stopped GPU jobs, which can garble a reply without any error; the last of "
                     "{} in its log: {}",
                     hangs.size(), hangs.back()),
         longer});
  }
  if (has_amd) remarks.push_back(judge_watchdog(machine, longer));
  return remarks;
}

}  // namespace candor::doctor
