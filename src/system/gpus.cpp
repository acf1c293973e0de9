#include "system/gpus.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "system/access.h"
#include "system/amd_chips.h"
#include "system/clients.h"
#include "system/drivers.h"
#include "system/fields.h"
#include "system/report.h"

namespace candor::system {
namespace {

bool is_numbered(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) && parse_number(name.substr(prefix.size()));
}

std::pair<Vendor, std::string_view> vendor_of(std::uint16_t id) {
  if (id == 0x1002) return {Vendor::amd, "AMD GPU"};
  if (id == 0x10de) return {Vendor::nvidia, "NVIDIA GPU"};
  if (id == 0x8086) return {Vendor::intel, "Intel GPU"};
  if (id == 0x106b) return {Vendor::apple, "Apple GPU"};
  return {Vendor::other, "display adapter"};
}

// Nothing for what is not on PCI, such as the boot framebuffer.
std::optional<Gpu> identify(const Root& root, const std::string& folder) {
  const auto vendor_id = root.number(folder + "/vendor");
  if (!vendor_id) return std::nullopt;
  Gpu gpu{.vendor = vendor_of(*vendor_id).first,
          .vendor_id = static_cast<std::uint16_t>(*vendor_id),
          .device_id = root.number(folder + "/device"),
          .folder = folder};
  const std::string uevent = root.read(folder + "/uevent").text.value_or("");
  const auto address = field(uevent, "PCI_SLOT_NAME", '=');
  const auto driver = field(uevent, "DRIVER", '=');
  gpu.pci_address = address ? to_lower(*address) : root.link_name(folder);
  gpu.driver = driver ? to_lower(*driver) : root.link_name(folder + "/driver");
  return gpu;
}

bool same_gpu(const Gpu& a, const Gpu& b) {
  if (a.pci_address && b.pci_address) return a.pci_address == b.pci_address;
  return a.vendor_id == b.vendor_id && a.device_id == b.device_id;
}

// DRM lists a GPU once for each of its nodes. The bus also has those that no driver took.
std::vector<Gpu> list_gpus(const Root& root) {
  std::vector<Gpu> gpus;
  const auto add = [&](const std::string& folder) -> Gpu* {
    auto gpu = identify(root, folder);
    if (!gpu) return nullptr;
    const auto known = std::ranges::find_if(gpus, [&](const Gpu& other) { return same_gpu(*gpu, other); });
    return known != gpus.end() ? &*known : &gpus.emplace_back(std::move(*gpu));
  };
  const auto nodes = root.list("/sys/class/drm");
  for (const std::string& node : nodes) {
    if (!is_numbered(node, "card") && !is_numbered(node, "renderD")) continue;
    Gpu* gpu = add(fmt::format("/sys/class/drm/{}/device", node));
    if (gpu != nullptr && node.starts_with("renderD")) gpu->render_node = "/dev/dri/" + node;
    if (gpu != nullptr && node.starts_with("card")) gpu->drm_card = parse_number(node.substr(4));
  }
  for (const std::string& address : root.list("/sys/bus/pci/devices")) {
    const std::string folder = "/sys/bus/pci/devices/" + address;
    const auto only_displays = [](std::string_view code) { return std::string(code.starts_with("0x03") ? code : ""); };
    if (!root.read_excerpt(folder + "/class", only_displays).text.value_or("").empty()) add(folder);
  }
  for (Gpu& gpu : gpus) {
    if (gpu.render_node) continue;
    for (const std::string& node : root.list(gpu.folder + "/drm")) {
      if (is_numbered(node, "renderD") && root.exists(gpu.folder + "/drm/" + node))
        gpu.render_node = "/dev/dri/" + node;
    }
  }
  return gpus;
}

// ROCm's view of the machine. A node's properties name its render node, and its target as a decimal MMmmss.
void read_kfd(const Root& root, std::vector<Gpu>& gpus) {
  const std::string folder = "/sys/class/kfd/kfd/topology/nodes";
  const auto without_serials = [](std::string_view text) {
    std::string kept;
    for (const std::string_view line : lines(text)) {
      if (!line.starts_with("unique_id") && !line.starts_with("hive_id")) kept += fmt::format("{}\n", line);
    }
    return kept;
  };
  for (const std::string& node : root.list(folder)) {
    const std::string text =
        root.read_excerpt(fmt::format("{}/{}/properties", folder, node), without_serials).text.value_or("");
    const auto property = [&](std::string_view key) { return parse_number(field(text, key, ' ').value_or("")); };
    const std::string render_node = fmt::format("/dev/dri/renderD{}", property("drm_render_minor").value_or(0));
    auto gpu = std::ranges::find(gpus, render_node, &Gpu::render_node);
    if (gpu == gpus.end() && property("drm_render_minor") > 0U) {
      gpu = std::ranges::find_if(gpus,
                                 [&](const Gpu& g) { return !g.render_node && g.device_id == property("device_id"); });
    }
    if (gpu == gpus.end()) continue;
    gpu->render_node = render_node;
    gpu->kfd_node = parse_number(node);
    if (const auto version = property("gfx_target_version").value_or(0))
      gpu->gfx_target = fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100);
  }
}

// For a copy of sysfs that has only the cards. amdgpu always makes a render node, and takes the lowest free number.
void infer_render_nodes(std::vector<Gpu>& gpus) {
  for (Gpu& gpu : gpus) {
    if (!gpu.drm_card || gpu.driver.value_or("amdgpu") != "amdgpu") continue;
    for (unsigned minor = 128; !gpu.render_node; ++minor) {
      const std::string node = fmt::format("/dev/dri/renderD{}", minor);
      if (std::ranges::find(gpus, node, &Gpu::render_node) == gpus.end()) gpu.render_node = node;
    }
  }
}

// What its ids and its address tell.
void describe(Gpu& gpu) {
  gpu.name = vendor_of(gpu.vendor_id).second;
  if (gpu.device_id) gpu.name += fmt::format(" {:04x}:{:04x}", gpu.vendor_id, *gpu.device_id);
  if (gpu.vendor == Vendor::nvidia || gpu.vendor == Vendor::apple) gpu.integrated = gpu.vendor == Vendor::apple;
  // Intel's processors always have their graphics at this address.
  if (gpu.vendor == Vendor::intel && gpu.pci_address) gpu.integrated = gpu.pci_address == "0000:00:02.0";
  if (gpu.vendor != Vendor::amd) return;
  if (const auto chip = find_amd_chip(gpu.device_id.value_or(0))) {
    gpu.name = chip->name;
    if (!gpu.gfx_target) gpu.gfx_target = chip->gfx_target;
  }
  gpu.integrated = is_amd_apu(gpu.device_id.value_or(0));
}

void read_amdgpu(const Root& root, Gpu& gpu) {
  // Only a card's memory has a maker, though older cards name none.
  if (!gpu.integrated && root.exists(gpu.folder + "/mem_info_vram_vendor")) gpu.integrated = false;

  update_memory(root, gpu);
  for (const std::string& file : root.list(gpu.folder + "/fw_version")) {
    const auto version = root.read(fmt::format("{}/fw_version/{}", gpu.folder, file)).text;
    // Zero marks a block that the chip lacks.
    if (version && parse_number(*version) != 0U) gpu.firmware[file.substr(0, file.find("_fw_version"))] = *version;
  }
  if (const auto version = root.read(gpu.folder + "/vbios_version").text) gpu.firmware["vbios"] = *version;
}

}  // namespace

std::string Gpu::label() const { return pci_address ? fmt::format("{} at {}", name, *pci_address) : name; }

Gpu to_gpu(const Adapter& adapter) {
  Gpu gpu{.pci_address = adapter.pci_address,
          .vendor = vendor_of(adapter.vendor_id).first,
          .vendor_id = adapter.vendor_id,
          .device_id = adapter.device_id,
          .driver = adapter.driver,
          .driver_version = adapter.driver_version,
          .vram = {adapter.vram_bytes, adapter.vram_used_bytes},
          .gtt = {.used_bytes = adapter.shared_used_bytes}};
  describe(gpu);
  // This is what Windows gives a card until its maker's driver is installed.
  const bool lacks_driver = equal_ignoring_case(adapter.driver.value_or(""), "BasicDisplay");
  if (!adapter.name.empty() && !lacks_driver) gpu.name = adapter.name;
  const std::string install = install_driver(Platform::windows, gpu.vendor);
  constexpr std::uint32_t disabled = 22;
  if (adapter.problem == disabled) {
    gpu.obstacle = {"it is disabled in Device Manager", "devmgmt.msc   # under Display adapters, choose Enable device"};
  } else if (adapter.problem) {
    gpu.obstacle = {fmt::format("Device Manager reports problem code {} for it", *adapter.problem), install};
  } else if (lacks_driver) {
    gpu.obstacle = {"it has only Microsoft's basic display driver", install};
  }
  return gpu;
}

std::vector<Gpu> find_gpus(const Root& root, AdapterDetail detail) {
  if (const std::optional<Report> report = read_report(root, detail)) {
    std::vector<Gpu> gpus;
    std::ranges::transform(report->adapters.value_or(std::vector<Adapter>()), std::back_inserter(gpus), to_gpu);
    return gpus;
  }
  std::vector<Gpu> gpus = find_gpus_unopened(root);
  for (Gpu& gpu : gpus) gpu.obstacle = find_obstacle(root, gpu);
  return gpus;
}

std::vector<Gpu> find_gpus_unopened(const Root& root) {
  std::vector<Gpu> gpus = list_gpus(root);
  read_kfd(root, gpus);
  infer_render_nodes(gpus);
  for (Gpu& gpu : gpus) {
    describe(gpu);
    if (gpu.vendor == Vendor::amd) read_amdgpu(root, gpu);
  }
  std::ranges::stable_sort(gpus, {}, [](const Gpu& gpu) { return std::pair(!gpu.render_node, gpu.render_node); });
  return gpus;
}

void update_memory(const Root& root, Gpu& gpu) {
  const auto pool = [&](std::string_view name) {
    const std::string stem = fmt::format("{}/mem_info_{}", gpu.folder, name);
    return Pool{.total_bytes = root.number(stem + "_total"), .used_bytes = root.number(stem + "_used")};
  };
  gpu.vram = pool("vram");
  gpu.visible_vram = pool("vis_vram");
  gpu.gtt = pool("gtt");
}

std::optional<std::string> kernel_release(const Root& root) {
  if (auto release = reported_release(root)) return release;
  if (auto release = root.read("/proc/sys/kernel/osrelease").text) return release;
  // "Linux version 6.8.0 (user@host) ..."
  const auto first_words = [](std::string_view text) {
    const auto words = split(text, ' ');
    return words.size() < 3 ? "" : fmt::format("Linux version {}", words[2]);
  };
  const std::string version = root.read_excerpt("/proc/version", first_words).text.value_or("");
  if (version.empty()) return std::nullopt;
  return version.substr(version.rfind(' ') + 1);
}

bool in_container(const Root& root) {
  for (const char* marker : {"/.dockerenv", "/run/.containerenv", "/run/systemd/container"}) {
    if (root.exists(marker)) return true;
  }
  const auto runtime_in = [](std::string_view cgroups) {
    for (const char* runtime : {"docker", "libpod", "kubepods", "lxc"}) {
      if (cgroups.find(runtime) != std::string_view::npos) return std::string(runtime);
    }
    return std::string();
  };
  return root.exists("/run/secrets/kubernetes.io") ||
         !root.read_excerpt("/proc/1/cgroup", runtime_in).text.value_or("").empty();
}

bool in_wsl2(const Root& root) {
  return root.exists("/dev/dxg") ||
         to_lower(kernel_release(root).value_or("")).find("microsoft-standard") != std::string::npos;
}

std::optional<std::uint64_t> evicted_vram_bytes(std::string_view pci_address, const Root& root,
                                                const std::string& process) {
  for (const Holding& holding : holdings_of(root, process).value_or(std::vector<Holding>{})) {
    if (equal_ignoring_case(holding.pci_address, pci_address)) return holding.evicted_bytes;
  }
  return std::nullopt;
}

}  // namespace candor::system
