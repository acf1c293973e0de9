#include "engine/kernel_view.h"

#include <algorithm>

#include "system/drivers.h"

namespace candor {
namespace {

std::optional<std::uint64_t> free_bytes(const system::Pool& pool) {
  if (!pool.total_bytes || !pool.used_bytes) return std::nullopt;
  return *pool.total_bytes - std::min(*pool.used_bytes, *pool.total_bytes);
}

// MoltenVK tells no address, so there a GPU is known by its name, if no other has it. Metal may put its maker's
// before that.
const system::Gpu* find_present(const DeviceInfo& device, std::span<const system::Gpu> present) {
  const auto matches = [&](const system::Gpu& gpu) {
    return device.pci_address.empty() ? device.name.ends_with(gpu.name) : gpu.pci_address == device.pci_address;
  };
  return std::ranges::count_if(present, matches) == 1 ? &*std::ranges::find_if(present, matches) : nullptr;
}

Error why_unusable(const system::Gpu& gpu, Platform platform) {
  const std::string subject = gpu.label() + " is present but cannot be used";
  if (gpu.obstacle) return Error(fmt::format("{}: {}", subject, gpu.obstacle->cause), gpu.obstacle->fix);
  if (platform != Platform::gnu_linux)
    return Error(subject + ": no Vulkan driver serves it", system::install_driver(platform, gpu.vendor));
  return Error(subject + ": no Vulkan driver serves it",
               fmt::format("install {}; `candor doctor` says more", gpu.vendor == system::Vendor::amd
                                                                        ? "or update mesa-vulkan-drivers"
                                                                        : "the Vulkan part of NVIDIA's driver"));
}

}  // namespace

void correct_runtime(DeviceInfo& device, std::span<const system::Gpu> present) {
  const system::Gpu* const gpu = find_present(device, present);
  if (gpu == nullptr) return;
  if (gpu->integrated.value_or(false)) device.kind = DeviceKind::integrated_gpu;
  budget_card(device, present);
}

void budget_card(DeviceInfo& device, std::span<const system::Gpu> present) {
  const system::Gpu* const gpu = find_present(device, present);
  if (gpu == nullptr || device.kind != DeviceKind::discrete_gpu) return;
  if (const std::optional<std::uint64_t> vram = free_bytes(gpu->vram))
    device.free_bytes = std::min(*vram, device.free_bytes.value_or(*vram));
}

void budget_unified_memory(DeviceInfo& device, std::span<const system::Gpu> present,
                           std::optional<std::uint64_t> available_bytes) {
  const std::optional<std::uint64_t> offered = device.free_bytes ? device.free_bytes : device.total_bytes;
  if (device.kind != DeviceKind::integrated_gpu || !offered || !available_bytes) return;
  const system::Gpu* const gpu = find_present(device, present);
  const std::uint64_t carve_out =
      gpu != nullptr ? free_bytes(gpu->vram).value_or(gpu->vram.total_bytes.value_or(0)) : 0;
  const bool has_carve_out = gpu != nullptr && gpu->vendor == system::Vendor::amd;
  const std::uint64_t own = has_carve_out ? std::min(carve_out, *offered) : 0;
  device.shared_bytes = std::min(*offered - own, *available_bytes);
  device.free_bytes = own + device.shared_bytes;
}

void budget_apu(DeviceInfo& device, std::span<const system::Gpu> present,
                std::optional<std::uint64_t> available_bytes) {
  const system::Gpu* const gpu = find_present(device, present);
  if (device.kind != DeviceKind::integrated_gpu || gpu == nullptr) return;
  const std::optional<std::uint64_t> carve_out = free_bytes(gpu->vram);
  const std::optional<std::uint64_t> gtt = free_bytes(gpu->gtt);
  if (!carve_out || !gtt) return;

  std::uint64_t budget = *carve_out + std::min(*gtt, available_bytes.value_or(*gtt));
  // RADV's heap is a made-up two thirds of both pools, and its allocations may land in either. Another driver's heap
  // may be a real limit.
  if (!device.detail.starts_with("radv"))
    budget = std::min(budget, device.free_bytes.value_or(device.total_bytes.value_or(budget)));
  device.free_bytes = budget;
  device.total_bytes = gpu->vram.total_bytes.value_or(0) + gpu->gtt.total_bytes.value_or(0);
  device.shared_bytes = budget - std::min(budget, *carve_out);
}

std::vector<UnusableGpu> find_unusable(std::span<const system::Gpu> present,
                                       std::span<const std::shared_ptr<Device>> devices, Platform platform) {
  std::vector<UnusableGpu> unusable;
  for (const system::Gpu& gpu : present) {
    // One that is kept for a virtual machine was taken away on purpose.
    if (gpu.vendor == system::Vendor::intel || gpu.vendor == system::Vendor::other || gpu.driver == "vfio-pci")
      continue;
    const DeviceKind kind = gpu.integrated.value_or(false) ? DeviceKind::integrated_gpu : DeviceKind::discrete_gpu;
    const bool served = std::ranges::any_of(devices, [&](const std::shared_ptr<Device>& device) {
      const DeviceInfo& info = device->info();
      // Without both addresses, any GPU of its kind may be this one.
      return gpu.pci_address && !info.pci_address.empty() ? gpu.pci_address == info.pci_address : info.kind == kind;
    });
    if (!served) unusable.push_back({kind, why_unusable(gpu, platform)});
  }
  return unusable;
}

}  // namespace candor
