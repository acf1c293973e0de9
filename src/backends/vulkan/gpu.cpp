#include "backends/vulkan/gpu.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "backends/vulkan/loader.h"
#include "base/error.h"
#include "base/strings.h"
#include "gpu/dispatch.h"

namespace candor::vulkan {
namespace {

using Names = std::set<std::string, std::less<>>;

Names extension_names(const auto& call) {
  Names names;
  for (const auto& extension : enumerate<VkExtensionProperties>(call)) names.insert(extension.extensionName);
  return names;
}

std::shared_ptr<VkInstance_T> create_instance() {
  load_vulkan();
  if (volkGetInstanceVersion() < VK_API_VERSION_1_1) throw Error("the Vulkan loader is older than 1.1", "update it");

  // The loader hides MoltenVK unless it is asked for such drivers.
  const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  const bool portable = extension_names([](auto... out) {
                          vkEnumerateInstanceExtensionProperties(nullptr, out...);
                        }).contains(portability);
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "Candor", .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .flags = portable ? VkFlags{VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR} : 0,
                                  .pApplicationInfo = &application,
                                  .enabledExtensionCount = portable ? 1U : 0U,
                                  .ppEnabledExtensionNames = &portability};
  VkInstance instance = VK_NULL_HANDLE;
  check(vkCreateInstance(&info, nullptr, &instance), "start");
  volkLoadInstance(instance);
  return {instance, [](VkInstance owned) { vkDestroyInstance(owned, nullptr); }};
}

void expect_usable(const Gpu& gpu) {
  const VkPhysicalDeviceLimits& limits = gpu.properties.limits;
  VkPhysicalDeviceFeatures features{};
  vkGetPhysicalDeviceFeatures(gpu.handle, &features);
  const auto expect = [](bool met, std::string_view what) {
    if (!met) throw Error(fmt::format("its driver lacks {}", what), "update the driver");
  };
  expect(gpu.properties.apiVersion >= VK_API_VERSION_1_1, "Vulkan 1.1");
  expect(gpu.shaders.threads >= gpu::ShaderLimits::least_threads, "workgroups of 256 threads");
  expect(gpu.shaders.shared_bytes >= gpu::ShaderLimits::least_shared_bytes, "32 KiB of shared memory");
  expect(limits.maxPerStageDescriptorStorageBuffers >= gpu::Bindings::count,
         fmt::format("{} buffers", gpu::Bindings::count));
  expect(features.shaderStorageBufferArrayDynamicIndexing == VK_TRUE, "arrays of buffers");
}

// A queue without graphics leaves the desktop's frames free to pass long kernels.
void choose_queue(Gpu& gpu) {
  const auto families = enumerate<VkQueueFamilyProperties>(
      [&](auto... out) { vkGetPhysicalDeviceQueueFamilyProperties(gpu.handle, out...); });
  const auto best = std::ranges::max_element(families, {}, [](const VkQueueFamilyProperties& family) {
    return std::pair((family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0, (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0);
  });
  if (best == families.end() || (best->queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) throw Error("it cannot compute");
  gpu.queue_family = best - families.begin();
  gpu.timestamp_bits = best->timestampValidBits;
}

// Drivers change a subgroup's width between releases and even between shaders, so the rung runs only where the width
// can be pinned. 32 is native to RDNA and to NVIDIA; GCN has only 64.
void choose_subgroup_size(Gpu& gpu) {
  const auto subgroups =
      query<VkPhysicalDeviceSubgroupProperties>(gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  const auto sizes = query<VkPhysicalDeviceSubgroupSizeControlPropertiesEXT>(
      gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT);
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT control{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT};
  VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &control};
  vkGetPhysicalDeviceFeatures2(gpu.handle, &features);

  constexpr VkFlags operations = VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT;
  const bool choice = sizes.minSubgroupSize < sizes.maxSubgroupSize;
  const std::uint32_t size = std::clamp(32U, sizes.minSubgroupSize, sizes.maxSubgroupSize);
  if ((subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0 ||
      (subgroups.supportedOperations & operations) != operations || size > 64 ||
      control.computeFullSubgroups == VK_FALSE || control.subgroupSizeControl == VK_FALSE ||
      (choice && (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0)) {
    return;
  }
  gpu.shaders.subgroup_size = size;
  gpu.shaders.band_threads = std::max(gpu.shaders.band_threads, size);
  gpu.chooses_subgroup_size = choice;
  if (choice) gpu.shaders.threads = std::min(gpu.shaders.threads, sizes.maxComputeWorkgroupSubgroups * size);
  gpu.extensions.push_back(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
}

std::uint64_t free_bytes(VkPhysicalDevice handle, std::uint32_t heap) {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{.sType =
                                                       VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           .pNext = &budget};
  vkGetPhysicalDeviceMemoryProperties2(handle, &memory);
  return budget.heapBudget[heap] - std::min(budget.heapUsage[heap], budget.heapBudget[heap]);
}

void read_memory(Gpu& gpu, bool has_budget) {
  VkPhysicalDeviceMemoryProperties2 memory{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  vkGetPhysicalDeviceMemoryProperties2(gpu.handle, &memory);
  gpu.memory = memory.memoryProperties;
  if (const auto type = choose_memory_type(gpu.memory, MemoryUse::device)) {
    const std::uint32_t heap = gpu.memory.memoryTypes[*type].heapIndex;
    gpu.total_bytes = gpu.memory.memoryHeaps[heap].size;
    // Only where there is memory: RADV, posing as an integrated GPU that has none, crashes when asked for a budget.
    if (has_budget) gpu.free_bytes = free_bytes(gpu.handle, heap);
  }
  gpu.max_allocation_bytes = query<VkPhysicalDeviceMaintenance3Properties>(
                                 gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)
                                 .maxMemoryAllocationSize;
}

void read_identity(Gpu& gpu, bool has_pci_address) {
  const auto ids = query<VkPhysicalDeviceIDProperties>(gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
  if (std::ranges::max(ids.deviceUUID) != 0) {
    for (const std::uint8_t byte : ids.deviceUUID) gpu.uuid += fmt::format("{:02x}", byte);
  }
  if (!has_pci_address) return;
  const auto pci = query<VkPhysicalDevicePCIBusInfoPropertiesEXT>(
      gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT);
  gpu.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.pciDomain, pci.pciBus, pci.pciDevice, pci.pciFunction);
}

bool same_card(const Gpu& a, const Gpu& b) {
  if (!a.pci_address.empty() && !b.pci_address.empty()) return a.pci_address == b.pci_address;
  // MoltenVK gives both GPUs of a double card one UUID.
  if (a.driver_id == VK_DRIVER_ID_MOLTENVK && b.driver_id == VK_DRIVER_ID_MOLTENVK) return false;
  return !a.uuid.empty() && a.uuid == b.uuid;
}

// The shaders are compiled against RADV. Of the others, a card's maker knows it best.
int driver_merit(const Gpu& gpu) {
  if (gpu.driver_id == VK_DRIVER_ID_MESA_RADV) return 2;
  constexpr std::array makers = {VK_DRIVER_ID_AMD_OPEN_SOURCE, VK_DRIVER_ID_AMD_PROPRIETARY,
                                 VK_DRIVER_ID_NVIDIA_PROPRIETARY};
  return std::ranges::count(makers, gpu.driver_id) > 0 ? 1 : 0;
}

std::optional<std::uint32_t> count_compute_units(const Gpu& gpu, const Names& extensions) {
  std::uint32_t count = 0;
  if (extensions.contains(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    count = query<VkPhysicalDeviceShaderCoreProperties2AMD>(
                gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD)
                .activeComputeUnitCount;
  } else if (extensions.contains(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    count = query<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
                gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
                .shaderSMCount;
  }
  return count > 0 ? std::optional(count) : std::nullopt;
}

void describe(Gpu& gpu) {
  const VkPhysicalDeviceLimits& limits = gpu.properties.limits;
  gpu.shaders = {.threads = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
                 .shared_bytes = limits.maxComputeSharedMemorySize};
  gpu.assumed_cost_per_second =
      gpu::assume_cost_per_second(gpu.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  expect_usable(gpu);
  choose_queue(gpu);

  const Names extensions =
      extension_names([&](auto... out) { vkEnumerateDeviceExtensionProperties(gpu.handle, nullptr, out...); });
  read_memory(gpu, extensions.contains(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME));
  gpu.shaders.compute_units = count_compute_units(gpu, extensions);
  read_identity(gpu, extensions.contains(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME));
  if (extensions.contains(VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME)) {
    const auto driver =
        query<VkPhysicalDeviceDriverProperties>(gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
    gpu.driver = trim(fmt::format("{} {}", driver.driverName, driver.driverInfo));
    gpu.driver_id = driver.driverID;
  }
  // This marks MoltenVK, whose subgroup arithmetic returns wrong sums on Radeons.
  if (const char* const subset = "VK_KHR_portability_subset"; extensions.contains(subset)) {
    gpu.extensions.push_back(subset);
  } else if (extensions.contains(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    choose_subgroup_size(gpu);
  }
  if (gpu.shaders.subgroup_size) find_multipliers(gpu);
}

}  // namespace

std::vector<Gpu> find_gpus(std::vector<std::string>& problems) {
  const std::shared_ptr<VkInstance_T> instance = create_instance();
  std::vector<Gpu> gpus;
  for (VkPhysicalDevice handle : enumerate<VkPhysicalDevice>(
           [&](auto... out) { check(vkEnumeratePhysicalDevices(instance.get(), out...), "list its GPUs"); })) {
    Gpu gpu{.instance = instance, .handle = handle};
    vkGetPhysicalDeviceProperties(handle, &gpu.properties);
    try {
      describe(gpu);
      gpus.push_back(std::move(gpu));
    } catch (const Error& error) {
      problems.emplace_back(error.about(fmt::format("{} cannot be used", gpu.properties.deviceName)).what());
    }
  }
  return one_for_each_card(std::move(gpus));
}

std::vector<Gpu> one_for_each_card(std::vector<Gpu> gpus) {
  std::vector<Gpu> cards;
  for (Gpu& gpu : gpus) {
    const auto known = std::ranges::find_if(cards, [&](const Gpu& card) { return same_card(card, gpu); });
    if (known == cards.end()) {
      cards.push_back(std::move(gpu));
    } else if (driver_merit(gpu) > driver_merit(*known)) {
      *known = std::move(gpu);
    }
  }
  return cards;
}

// The part of a card's memory that the host can see is often only 256 MiB, and what overflows it is read over the bus.
// So the GPU's data avoids visible memory, and the host's avoids the card.
std::optional<std::uint32_t> choose_memory_type(const VkPhysicalDeviceMemoryProperties& memory, MemoryUse use,
                                                std::uint32_t allowed) {
  constexpr VkFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkFlags mappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  std::optional<std::uint32_t> best;
  const auto merit = [&](std::uint32_t index) {
    const auto [flags, heap] = memory.memoryTypes[index];
    const bool is_local = (flags & local) != 0;
    if (use == MemoryUse::device) return std::tuple(memory.memoryHeaps[heap].size, (flags & mappable) == 0);
    return std::tuple(VkDeviceSize{use == MemoryUse::download ? flags & cached : 0}, !is_local);
  };
  const VkFlags needed = use == MemoryUse::device ? local : mappable;
  for (std::uint32_t index = 0; index < memory.memoryTypeCount; ++index) {
    const VkFlags flags = memory.memoryTypes[index].propertyFlags;
    if ((allowed >> index & 1) == 0 || (flags & needed) != needed || (flags & ~(local | mappable | cached)) != 0)
      continue;
    if (!best || merit(index) > merit(*best)) best = index;
  }
  return best;
}

}  // namespace candor::vulkan
