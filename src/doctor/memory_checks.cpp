#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "doctor/checks.h"
#include "system/access.h"
#include "system/clients.h"
#include "system/fields.h"

namespace candor::doctor {
namespace {

using enum Severity;
using system::Gpu;
using system::Vendor;

// A desktop's programs often have a few idle buffers outside VRAM.
constexpr std::uint64_t harmful_eviction_bytes = 256 * MiB;

std::optional<std::uint64_t> system_memory_bytes(const system::Root& root) {
  const auto total_only = [](std::string_view text) {
    return fmt::format("MemTotal: {}", system::field(text, "MemTotal", ':').value_or(""));
  };
  return system::bytes_field(root.read_excerpt("/proc/meminfo", total_only).text.value_or(""), "MemTotal");
}

Remark unread(const Machine& machine, const Gpu& gpu, std::string_view file) {
  const std::string path = fmt::format("{}/{}", gpu.folder, file);
  const system::Reading reading = machine.root.read(path);
  return {unknown, fmt::format("{}: {} {}", gpu.label(), path,
                               reading.text ? "holds no size" : "cannot be read: " + reading.error.message())};
}

Remark judge_apu(const Machine& machine, const Gpu& gpu) {
  if (!gpu.vram.total_bytes) return unread(machine, gpu, "mem_info_vram_total");
  if (!gpu.gtt.total_bytes) return unread(machine, gpu, "mem_info_gtt_total");
  const auto memory_bytes = system_memory_bytes(machine.root);
  Remark remark{note, fmt::format("the {} has a carve-out of {} and may borrow {} (GTT) of the system's {}",
                                  gpu.label(), format_bytes(*gpu.vram.total_bytes), format_bytes(*gpu.gtt.total_bytes),
                                  memory_bytes ? format_bytes(*memory_bytes) : "memory")};
  // Three quarters, in whole GiB, leave the system room.
  const std::uint64_t possible_bytes = memory_bytes.value_or(0) / 4 * 3 / GiB * GiB;
  if (possible_bytes > *gpu.gtt.total_bytes) {
    remark.fix =
        fmt::format("# To let it borrow {}:\n{}", format_bytes(possible_bytes),
                    system::boot_with("apu-memory", fmt::format("ttm.pages_limit={}", possible_bytes / (4 * KiB))));
  } else if (std::ranges::all_of(machine.gpus, [](const Gpu& other) { return other.integrated != false; })) {
    remark.fix = "candor fit   # lists the models that this allows";
  }
  return remark;
}

Remark judge_eviction(const system::Client& client, const Gpu& gpu) {
  const std::string who = fmt::format("{} (pid {})", client.name, client.pid);
  const auto bytes = client.holding.evicted_bytes;
  if (!bytes) return {unknown, "this kernel does not count evicted VRAM"};
  if (*bytes == 0) return {};
  // An APU's carve-out and GTT are the same chips.
  if (gpu.integrated == true)
    return {note, fmt::format("the carve-out of the {} overflows into GTT, which is about as fast", gpu.label())};
  return {*bytes >= harmful_eviction_bytes ? warning : note,
          fmt::format("{} that {} put in the VRAM of the {} is now in system memory", format_bytes(*bytes), who,
                      gpu.label()),
          "candor top   # close what else holds VRAM, then load the model again"};
}

bool drives_a_screen(const system::Root& root, const Gpu& gpu) {
  const std::string prefix = fmt::format("card{}-", gpu.drm_card.value_or(0));
  return gpu.drm_card && std::ranges::any_of(root.list("/sys/class/drm"), [&](const std::string& name) {
           return name.starts_with(prefix) &&
                  root.read(fmt::format("/sys/class/drm/{}/status", name)).text == "connected";
         });
}

// amdgpu powers down an idle card that has no screen, and first moves all that it holds to system memory. Not every
// card can do that, so this asks whether it has.
Remark judge_sleep(const system::Root& root, const Gpu& gpu) {
  if (root.read(gpu.folder + "/power/control").text != "auto" ||
      root.number(gpu.folder + "/power/runtime_suspended_time").value_or(0) == 0 || drives_a_screen(root, gpu)) {
    return {};
  }
  return {note,
          fmt::format("the {} has no screen and sleeps when idle, which moves a loaded model to system memory; that "
                      "delays the next reply, and can exhaust the memory",
                      gpu.label()),
          fmt::format("echo on | sudo tee /sys/bus/pci/devices/{}/power/control   # keeps it awake until the next "
                      "restart\n# Or for good:\n{}",
                      gpu.pci_address.value_or("ADDRESS"), system::boot_with("vram-evicted", "amdgpu.runpm=0"))};
}

}  // namespace

Remarks no_rebar(const Machine& machine) {
  Remarks remarks;
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.integrated == true) continue;
    const auto total = gpu.vram.total_bytes;
    const auto visible = gpu.visible_vram.total_bytes;
    if (gpu.vendor != Vendor::amd) {
      remarks.push_back(
          {unknown, fmt::format("the driver of the {} does not say how much VRAM is visible", gpu.label())});
    } else if (!total || !visible) {
      remarks.push_back(unread(machine, gpu, total ? "mem_info_vis_vram_total" : "mem_info_vram_total"));
    } else if (*visible >= *total / 10 * 9) {
      remarks.push_back({ok, fmt::format("the processor sees all the VRAM of the {}", gpu.label())});
    } else {
      remarks.push_back(
          {note,
           fmt::format("the processor sees {} of the {} of the {}; Candor keeps weights out of that window, "
                       "but other programs can run at a third of their speed",
                       format_bytes(*visible), format_bytes(*total), gpu.label()),
           "systemctl reboot --firmware-setup   # turn on Above 4G Decoding and Resizable BAR, and CSM off"});
    }
  }
  return remarks;
}

Remarks apu_memory(const Machine& machine) {
  Remarks remarks;
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.vendor != Vendor::amd) continue;
    if (!gpu.integrated)
      remarks.push_back({unknown, fmt::format("whether the {} is integrated cannot be told", gpu.label())});
    if (gpu.integrated == true) remarks.push_back(judge_apu(machine, gpu));
  }
  return remarks;
}

Remarks vram_in_use(const Machine& machine) {
  Remarks remarks;
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.integrated == true) continue;
    const auto [total, used] = gpu.vram;
    if (!total || !used) {
      remarks.push_back(
          {unknown, fmt::format("the system does not say how much VRAM of the {} is in use", gpu.label())});
      continue;
    }
    // A desktop and a browser alone stay below a quarter of most cards.
    const bool is_much = *used > *total / 4;
    remarks.push_back(
        {is_much ? note : ok,
         fmt::format("programs hold {} of the {} of the {}", format_bytes(*used), format_bytes(*total), gpu.label()),
         is_much ? "candor top   # close what you can before you load a large model" : ""});
  }
  return remarks;
}

Remarks vram_evicted(const Machine& machine) {
  if (machine.gpus.empty()) return {};
  Remarks remarks;
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.vendor != Vendor::amd && gpu.integrated != true)
      remarks.push_back({unknown, fmt::format("the driver of the {} does not count evicted VRAM", gpu.label())});
    if (gpu.vendor == Vendor::amd && gpu.integrated != true) remarks.push_back(judge_sleep(machine.root, gpu));
  }
  if (std::ranges::find(machine.gpus, Vendor::amd, &Gpu::vendor) == machine.gpus.end()) return remarks;

  const system::Clients clients = system::find_clients(machine.root);
  remarks.push_back({ok, fmt::format("no process {}has had VRAM evicted",
                                     system::in_container(machine.root) ? "in this container " : "")});
  if (clients.error) remarks.push_back({unknown, "/proc cannot be read: " + clients.error.message()});
  if (clients.hidden_processes > 0) {
    remarks.push_back({unknown,
                       fmt::format("other users' processes cannot be read ({} of them)", clients.hidden_processes),
                       "sudo candor doctor"});
  }
  for (const system::Client& client : clients.list) {
    const auto gpu = std::ranges::find_if(
        machine.gpus, [&](const Gpu& one) { return one.pci_address == client.holding.pci_address; });
    if (gpu != machine.gpus.end() && gpu->vendor == Vendor::amd) remarks.push_back(judge_eviction(client, *gpu));
  }
  return remarks;
}

}  // namespace candor::doctor
