// A Vulkan layer under which any driver is a discrete card, with the fault that FAULT names. FAULT_AMOUNT is how many
// submissions go well first, or the size of the small heap in MiB. It serves one instance and one device at a time.
// The fault "slow" alone serves several: see delays.h. FAULT_AMOUNT is then the nanoseconds that a workgroup takes.
// CARD_BUS gives the card a PCI address.
// CARD_IS_MOLTENVK gives it that driver's id and the portability subset, which must be enabled. Subgroup sums crash.
// ALLOCATION_LOG names a file for the bytes of unmapped memory that were allocated at the last submission.
// PIPELINE_LOG names a file that gets a hash of each pipeline that is bound. KNOWN_PIPELINES names such a file: any
// pipeline that it lacks is a newcomer, and takes half the time.
#include <vulkan/vk_layer.h>
#include <vulkan/vulkan.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "delays.h"

namespace {

bool has_fault(std::string_view name) {
  const char* const fault = std::getenv("FAULT");
  return fault != nullptr && name == fault;
}

bool is_moltenvk() { return std::getenv("CARD_IS_MOLTENVK") != nullptr; }
constexpr std::string_view subset = "VK_KHR_portability_subset";

std::uint64_t amount() { return std::stoull(std::getenv("FAULT_AMOUNT")); }

PFN_vkGetInstanceProcAddr next_instance_function;
PFN_vkGetDeviceProcAddr next_device_function;
std::map<std::string_view, PFN_vkVoidFunction> next_functions;
std::uint64_t submissions = 0;
int fences_in_flight = 0;
bool overlapped = false;
Delays delays;

#define NEXT(name) reinterpret_cast<PFN_##name>(next_functions.at(#name))

// The numbers are those of the SPIR-V specification and of its GLSL.std.450 instructions.
constexpr std::uint32_t header_words = 5;
constexpr std::uint32_t op_extended = 12, op_add = 129, op_multiply = 133, op_subgroup_add = 350, op_subgroup_max = 358;
constexpr std::uint32_t unpack_snorm = 60, unpack_half = 62;

void damage(std::uint32_t* instruction) {
  const std::uint32_t opcode = *instruction & 0xFFFF;
  if (opcode == op_subgroup_add && has_fault("subgroup-sums")) *instruction += op_subgroup_max - op_subgroup_add;
  if (opcode == op_subgroup_add && (has_fault("crash") || is_moltenvk())) std::abort();
  if (opcode == op_subgroup_add && has_fault("hang")) std::this_thread::sleep_for(std::chrono::hours(1));
  if (opcode == op_multiply && has_fault("arithmetic")) *instruction -= op_multiply - op_add;
  if (opcode == op_extended && instruction[4] == unpack_half && has_fault("unpacking")) instruction[4] = unpack_snorm;
}

std::mutex compiling;  // Guards the two maps while pipelines are compiled on several threads.
std::map<VkShaderModule, std::string> shader_code;
std::map<VkPipeline, std::size_t> pipeline_hashes;
bool newcomer_is_bound = false;

bool is_newcomer(std::size_t hash) {
  const char* const path = std::getenv("KNOWN_PIPELINES");
  if (path == nullptr) return false;
  static const std::set<std::size_t> known = [&] {
    std::ifstream file(path);
    return std::set<std::size_t>(std::istream_iterator<std::size_t>(file), {});
  }();
  return !known.contains(hash);
}

VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* allocator,
                       VkShaderModule* module) {
  std::vector<std::uint32_t> words(info->pCode, info->pCode + info->codeSize / 4);
  for (std::size_t at = header_words; at < words.size(); at += words[at] >> 16) damage(&words[at]);
  VkShaderModuleCreateInfo damaged = *info;
  damaged.pCode = words.data();
  const VkResult result = NEXT(vkCreateShaderModule)(device, &damaged, allocator, module);
  const std::scoped_lock lock(compiling);
  shader_code[*module].assign(reinterpret_cast<const char*>(info->pCode), info->codeSize);
  return result;
}

VkResult create_pipeline(VkDevice device, VkPipelineCache cache, std::uint32_t /*count*/,
                         const VkComputePipelineCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkPipeline* pipeline) {
  const VkResult result = NEXT(vkCreateComputePipelines)(device, cache, 1, info, allocator, pipeline);
  const VkSpecializationInfo& constants = *info->stage.pSpecializationInfo;
  const std::scoped_lock lock(compiling);
  pipeline_hashes[*pipeline] = std::hash<std::string>()(
      shader_code.at(info->stage.module) + std::string(static_cast<const char*>(constants.pData), constants.dataSize));
  return result;
}

// A busy machine must not make the software driver look as if a watchdog had struck, so all times are invented.
std::uint64_t recorded_ns = 0;
std::map<std::pair<VkQueryPool, std::uint32_t>, std::uint64_t> timestamps;

void write_timestamp(VkCommandBuffer commands, VkPipelineStageFlagBits stage, VkQueryPool pool, std::uint32_t query) {
  timestamps[{pool, query}] = recorded_ns;
  NEXT(vkCmdWriteTimestamp)(commands, stage, pool, query);
}

// A software driver runs dispatches in order with or without barriers. So a missing one is acted out: a dispatch that
// one barrier alone keeps ahead of the next is recorded after it. Kernels that share no data come to no harm.
using Recording = std::vector<std::function<void()>>;
Recording next_dispatch, last_dispatch;
unsigned barriers_since_dispatch = 0;

void play(Recording& recording) {
  for (const auto& command : std::exchange(recording, {})) command();
}

struct Allocation {
  VkDeviceSize bytes = 0;
  void* mapped = nullptr;
  bool receives_copies = false;
};
std::map<VkDeviceMemory, Allocation> allocations;
std::map<VkBuffer, VkDeviceMemory> memory_of;
std::set<VkCommandBuffer> downloading;
std::optional<VkFence> fence_of_flipped_bit;  // Null once the bit has flipped.

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                  VkDeviceMemory* memory) {
  const VkResult result = NEXT(vkAllocateMemory)(device, info, allocator, memory);
  if (result == VK_SUCCESS) allocations[*memory] = {info->allocationSize};
  return result;
}

void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* allocator) {
  allocations.erase(memory);
  NEXT(vkFreeMemory)(device, memory, allocator);
}

VkResult bind_memory(VkDevice device, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
  memory_of[buffer] = memory;
  return NEXT(vkBindBufferMemory)(device, buffer, memory, offset);
}

VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize bytes, VkFlags flags,
             void** data) {
  const VkResult result = NEXT(vkMapMemory)(device, memory, offset, bytes, flags, data);
  allocations.at(memory).mapped = *data;
  return result;
}

// The step table and the codebooks are shorter than what is damaged: a wrong page number would crash the driver.
void copy(VkCommandBuffer commands, VkBuffer from, VkBuffer to, std::uint32_t /*count*/, const VkBufferCopy* range) {
  play(last_dispatch);
  Allocation& target = allocations.at(memory_of.at(to));
  target.receives_copies = true;
  if (target.mapped != nullptr) downloading.insert(commands);
  VkBufferCopy done = *range;
  const bool is_part = range->size < target.bytes / 2;
  if (target.mapped != nullptr ? has_fault("short-downloads") : is_part && has_fault("short-uploads"))
    done.size = (done.size + 4) / 8 * 4;
  NEXT(vkCmdCopyBuffer)(commands, from, to, 1, &done);
}

VkResult begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
  delays.forget_work(commands);
  downloading.erase(commands);
  return NEXT(vkBeginCommandBuffer)(commands, info);
}

void bind_pipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
  newcomer_is_bound = is_newcomer(pipeline_hashes.at(pipeline));
  if (newcomer_is_bound && has_fault("crashing-newcomers")) std::abort();
  if (const char* const path = std::getenv("PIPELINE_LOG"))
    std::ofstream(path, std::ios::app) << pipeline_hashes.at(pipeline) << '\n';
  next_dispatch.emplace_back([=] { NEXT(vkCmdBindPipeline)(commands, point, pipeline); });
}

void bind_set(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipelineLayout layout, std::uint32_t first,
              std::uint32_t /*count*/, const VkDescriptorSet* sets, std::uint32_t /*offset_count*/,
              const std::uint32_t* /*offsets*/) {
  next_dispatch.emplace_back([=, set = *sets] {
    NEXT(vkCmdBindDescriptorSets)(commands, point, layout, first, 1, &set, 0, nullptr);
  });
}

void push(VkCommandBuffer commands, VkPipelineLayout layout, VkShaderStageFlags stages, std::uint32_t offset,
          std::uint32_t bytes, const void* data) {
  next_dispatch.emplace_back([=, copy = std::string(static_cast<const char*>(data), bytes)] {
    NEXT(vkCmdPushConstants)(commands, layout, stages, offset, bytes, copy.data());
  });
}

void dispatch_from(VkCommandBuffer commands, std::uint32_t first_x, std::uint32_t first_y, std::uint32_t first_z,
                   std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  delays.add_work(commands, std::uint64_t{x} * y * z);
  if (y > 256 && has_fault("large-batches")) --y;
  if (newcomer_is_bound && has_fault("idle-newcomers")) x = 0;
  recorded_ns += newcomer_is_bound ? 5'000 : 10'000;
  next_dispatch.emplace_back([=] { NEXT(vkCmdDispatchBase)(commands, first_x, first_y, first_z, x, y, z); });
  if (!has_fault("missing-barriers")) return play(next_dispatch);
  if (barriers_since_dispatch == 1 && !last_dispatch.empty()) play(next_dispatch);
  play(last_dispatch);
  last_dispatch = std::exchange(next_dispatch, {});
  barriers_since_dispatch = 0;
}

void dispatch(VkCommandBuffer commands, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  dispatch_from(commands, 0, 0, 0, x, y, z);
}

void barrier(VkCommandBuffer commands, VkPipelineStageFlags before, VkPipelineStageFlags after, VkDependencyFlags flags,
             std::uint32_t count, const VkMemoryBarrier* barriers, std::uint32_t /*buffer_count*/,
             const VkBufferMemoryBarrier* /*buffers*/, std::uint32_t /*image_count*/,
             const VkImageMemoryBarrier* /*images*/) {
  if (++barriers_since_dispatch > 1) play(last_dispatch);
  NEXT(vkCmdPipelineBarrier)(commands, before, after, flags, count, barriers, 0, nullptr, 0, nullptr);
}

void log_allocations() {
  const char* const path = std::getenv("ALLOCATION_LOG");
  if (path == nullptr) return;
  VkDeviceSize bytes = 0;
  for (const auto& [memory, allocation] : allocations) bytes += allocation.mapped == nullptr ? allocation.bytes : 0;
  std::ofstream(path) << bytes;
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* work, VkFence fence) {
  const bool dropped = has_fault("dropped-submission") && submissions == amount();
  ++submissions;
  if (has_fault("flipped-bit") && submissions > amount() && !fence_of_flipped_bit &&
      downloading.contains(*work->pCommandBuffers)) {
    fence_of_flipped_bit = fence;
  }
  fences_in_flight += fence != VK_NULL_HANDLE ? 1 : 0;
  log_allocations();
  if (has_fault("slow")) delays.submit(queue, {work, count}, fence, std::chrono::nanoseconds(amount()));
  return NEXT(vkQueueSubmit)(queue, dropped ? 0 : count, work, fence);
}

VkResult wait(VkDevice device, std::uint32_t count, const VkFence* fences, VkBool32 all, std::uint64_t timeout) {
  const VkResult result = NEXT(vkWaitForFences)(device, count, fences, all, timeout);
  if (has_fault("slow")) delays.wait(*fences);
  const bool was_second = std::exchange(overlapped, --fences_in_flight > 0);
  if ((has_fault("non-finite") && submissions > amount()) || (has_fault("second-in-flight") && was_second)) {
    for (const auto& [memory, allocation] : allocations) {
      if (allocation.receives_copies && allocation.mapped != nullptr)
        std::memset(allocation.mapped, 0xFF, allocation.bytes);
    }
  }
  if (fence_of_flipped_bit == *fences) {
    fence_of_flipped_bit = VkFence{};
    for (const auto& [memory, allocation] : allocations) {
      if (allocation.receives_copies && allocation.mapped != nullptr) *static_cast<char*>(allocation.mapped) ^= 1;
    }
  }
  if (has_fault("lost-each-time") && submissions % amount() == 0) return VK_ERROR_DEVICE_LOST;
  return has_fault("lost-device") && submissions > amount() ? VK_ERROR_DEVICE_LOST : result;
}

VkResult read_clock(VkDevice /*device*/, VkQueryPool pool, std::uint32_t /*first*/, std::uint32_t count,
                    std::size_t /*size*/, void* data, VkDeviceSize /*stride*/, VkQueryResultFlags /*flags*/) {
  const std::uint64_t each_ns = has_fault("watchdog") && submissions > amount() ? 2'100'000'000 : 1'000'000;
  const bool by_dispatch = std::getenv("KNOWN_PIPELINES") != nullptr;
  for (std::uint32_t i = 0; i < count; ++i)
    static_cast<std::uint64_t*>(data)[i] = by_dispatch ? timestamps.at({pool, i}) : i * each_ns;
  return VK_SUCCESS;
}

void get_properties(VkPhysicalDevice gpu, VkPhysicalDeviceProperties* properties) {
  NEXT(vkGetPhysicalDeviceProperties)(gpu, properties);
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

// Emulated matrices take long to compile, so the card has them only on request.
VkResult list_extensions(VkPhysicalDevice gpu, const char* layer, std::uint32_t* count, VkExtensionProperties* listed) {
  const VkResult result = NEXT(vkEnumerateDeviceExtensionProperties)(gpu, layer, count, listed);
  if (listed == nullptr || std::getenv("CARD_HAS_MATRICES") != nullptr) return result;
  auto* end = std::remove_if(listed, listed + *count, [](const VkExtensionProperties& extension) {
    return std::string_view(extension.extensionName).find("cooperative_matrix") != std::string_view::npos;
  });
  if (std::getenv("CARD_BUS") != nullptr && end != listed + *count) *end++ = {VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 2};
  if (is_moltenvk() && end != listed + *count) *end++ = {"VK_KHR_portability_subset", 1};
  *count = end - listed;
  return result;
}

// A driver that is listed twice is two cards only if their UUIDs differ.
void get_more_properties(VkPhysicalDevice gpu, VkPhysicalDeviceProperties2* properties) {
  static std::map<VkPhysicalDevice, std::uint8_t> numbers;
  NEXT(vkGetPhysicalDeviceProperties2)(gpu, properties);
  auto* pci = static_cast<VkPhysicalDevicePCIBusInfoPropertiesEXT*>(properties->pNext);
  if (pci != nullptr && pci->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)
    pci->pciBus = std::stoul(std::getenv("CARD_BUS"));
  auto* driver = static_cast<VkPhysicalDeviceDriverProperties*>(properties->pNext);
  if (driver != nullptr && driver->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES && is_moltenvk())
    driver->driverID = VK_DRIVER_ID_MOLTENVK;
  auto* ids = static_cast<VkPhysicalDeviceIDProperties*>(properties->pNext);
  if (ids != nullptr && ids->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES && has_fault("slow"))
    ids->deviceUUID[VK_UUID_SIZE - 1] += numbers.try_emplace(gpu, numbers.size()).first->second;
}

void get_memory(VkPhysicalDevice gpu, VkPhysicalDeviceMemoryProperties2* memory) {
  NEXT(vkGetPhysicalDeviceMemoryProperties2)(gpu, memory);
  if (!has_fault("small-heap")) return;
  memory->memoryProperties.memoryHeaps[0].size = amount() << 20;
  if (auto* budget = static_cast<VkPhysicalDeviceMemoryBudgetPropertiesEXT*>(memory->pNext)) {
    budget->heapBudget[0] = amount() << 20;
    budget->heapUsage[0] = 0;
  }
}

// The loader's list of the layers below this one.
template <class Link>
auto* take_next_layer(const void* chain, VkStructureType type) {
  auto* link = const_cast<Link*>(static_cast<const Link*>(chain));
  while (link->sType != type || link->function != VK_LAYER_LINK_INFO)
    link = const_cast<Link*>(static_cast<const Link*>(link->pNext));
  auto* next = link->u.pLayerInfo;
  link->u.pLayerInfo = next->pNext;
  return next;
}

using Hooks = std::map<std::string, PFN_vkVoidFunction>;

PFN_vkVoidFunction erased(auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); }

const Hooks device_hooks = {{"vkCreateShaderModule", erased(create_shader)},
                            {"vkCreateComputePipelines", erased(create_pipeline)},
                            {"vkCmdWriteTimestamp", erased(write_timestamp)},
                            {"vkAllocateMemory", erased(allocate)},
                            {"vkFreeMemory", erased(free_memory)},
                            {"vkBindBufferMemory", erased(bind_memory)},
                            {"vkMapMemory", erased(map)},
                            {"vkBeginCommandBuffer", erased(begin)},
                            {"vkCmdCopyBuffer", erased(copy)},
                            {"vkCmdBindPipeline", erased(bind_pipeline)},
                            {"vkCmdBindDescriptorSets", erased(bind_set)},
                            {"vkCmdPushConstants", erased(push)},
                            {"vkCmdDispatch", erased(dispatch)},
                            {"vkCmdDispatchBase", erased(dispatch_from)},
                            {"vkCmdPipelineBarrier", erased(barrier)},
                            {"vkQueueSubmit", erased(submit)},
                            {"vkWaitForFences", erased(wait)},
                            {"vkGetQueryPoolResults", erased(read_clock)}};

VkResult create_device(VkPhysicalDevice gpu, const VkDeviceCreateInfo* info, const VkAllocationCallbacks* allocator,
                       VkDevice* device) {
  next_device_function =
      take_next_layer<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
          ->pfnNextGetDeviceProcAddr;
  std::vector<const char*> names(info->ppEnabledExtensionNames,
                                 info->ppEnabledExtensionNames + info->enabledExtensionCount);
  if (is_moltenvk() && std::erase(names, subset) == 0) return VK_ERROR_INITIALIZATION_FAILED;
  VkDeviceCreateInfo passed_on = *info;
  passed_on.enabledExtensionCount = names.size();
  passed_on.ppEnabledExtensionNames = names.data();
  const VkResult result = NEXT(vkCreateDevice)(gpu, &passed_on, allocator, device);
  if (result != VK_SUCCESS) return result;
  for (const auto& [name, hook] : device_hooks) next_functions[name] = next_device_function(*device, name.c_str());
  return result;
}

const Hooks instance_hooks = {{"vkCreateDevice", erased(create_device)},
                              {"vkEnumerateDeviceExtensionProperties", erased(list_extensions)},
                              {"vkGetPhysicalDeviceProperties", erased(get_properties)},
                              {"vkGetPhysicalDeviceProperties2", erased(get_more_properties)},
                              {"vkGetPhysicalDeviceMemoryProperties2", erased(get_memory)}};

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkInstance* instance) {
  next_instance_function =
      take_next_layer<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          ->pfnNextGetInstanceProcAddr;
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(next_instance_function(nullptr, "vkCreateInstance"))(
      info, allocator, instance);
  if (result != VK_SUCCESS) return result;
  for (const auto& [name, hook] : instance_hooks)
    next_functions[name] = next_instance_function(*instance, name.c_str());
  return result;
}

}  // namespace

extern "C" PFN_vkVoidFunction fault_device_function(VkDevice device, const char* name) {
  if (std::string_view(name) == "vkGetDeviceProcAddr") return erased(fault_device_function);
  return device_hooks.contains(name) ? device_hooks.at(name) : next_device_function(device, name);
}

extern "C" PFN_vkVoidFunction fault_instance_function(VkInstance instance, const char* name) {
  if (std::string_view(name) == "vkCreateInstance") return erased(create_instance);
  if (std::string_view(name) == "vkGetInstanceProcAddr") return erased(fault_instance_function);
  if (instance_hooks.contains(name)) return instance_hooks.at(name);
  return next_instance_function != nullptr ? next_instance_function(instance, name) : nullptr;
}
