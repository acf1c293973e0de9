// A Vulkan layer under which any driver is a discrete card, with the fault that FAULT names. FAULT_AMOUNT is how many
// submissions go well first, or the size of the small heap in MiB. It serves one instance and one device at a time.
#include <vulkan/vk_layer.h>
#include <vulkan/vulkan.h>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

bool has_fault(std::string_view name) {
  const char* const fault = std::getenv("FAULT");
  return fault != nullptr && name == fault;
}

std::uint64_t amount() { return std::stoull(std::getenv("FAULT_AMOUNT")); }

PFN_vkGetInstanceProcAddr next_instance_function;
PFN_vkGetDeviceProcAddr next_device_function;
std::map<std::string_view, PFN_vkVoidFunction> next_functions;
std::uint64_t submissions = 0;

#define NEXT(name) reinterpret_cast<PFN_##name>(next_functions.at(#name))

// The numbers are those of the SPIR-V specification and of its GLSL.std.450 instructions.
constexpr std::uint32_t header_words = 5;
constexpr std::uint32_t op_extended = 12, op_add = 129, op_multiply = 133, op_subgroup_add = 350, op_subgroup_max = 358;
constexpr std::uint32_t unpack_snorm = 60, unpack_half = 62;

void damage(std::uint32_t* instruction) {
  const std::uint32_t opcode = *instruction & 0xFFFF;
  if (opcode == op_subgroup_add && has_fault("subgroup-sums")) *instruction += op_subgroup_max - op_subgroup_add;
  if (opcode == op_subgroup_add && has_fault("crash")) std::abort();
  if (opcode == op_subgroup_add && has_fault("hang")) std::this_thread::sleep_for(std::chrono::hours(1));
  if (opcode == op_multiply && has_fault("arithmetic")) *instruction -= op_multiply - op_add;
  if (opcode == op_extended && instruction[4] == unpack_half && has_fault("unpacking")) instruction[4] = unpack_snorm;
}

VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* allocator,
                       VkShaderModule* module) {
  std::vector<std::uint32_t> words(info->pCode, info->pCode + info->codeSize / 4);
  for (std::size_t at = header_words; at < words.size(); at += words[at] >> 16) damage(&words[at]);
  VkShaderModuleCreateInfo damaged = *info;
  damaged.pCode = words.data();
  return NEXT(vkCreateShaderModule)(device, &damaged, allocator, module);
}

void dispatch(VkCommandBuffer commands, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  NEXT(vkCmdDispatch)(commands, x, y > 256 && has_fault("large-batches") ? y - 1 : y, z);
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* work, VkFence fence) {
  const bool dropped = has_fault("dropped-submission") && submissions == amount();
  ++submissions;
  return NEXT(vkQueueSubmit)(queue, dropped ? 0 : count, work, fence);
}

VkResult wait(VkDevice device, std::uint32_t count, const VkFence* fences, VkBool32 all, std::uint64_t timeout) {
  const VkResult result = NEXT(vkWaitForFences)(device, count, fences, all, timeout);
  return has_fault("lost-device") && submissions > amount() ? VK_ERROR_DEVICE_LOST : result;
}

// A busy machine must not make the software driver look as if a watchdog had struck, so all times are invented.
VkResult read_clock(VkDevice /*device*/, VkQueryPool /*pool*/, std::uint32_t /*first*/, std::uint32_t count,
                    std::size_t /*size*/, void* data, VkDeviceSize /*stride*/, VkQueryResultFlags /*flags*/) {
  const std::uint64_t each_ns = has_fault("watchdog") && submissions > amount() ? 2'100'000'000 : 1'000'000;
  for (std::uint32_t i = 0; i < count; ++i) static_cast<std::uint64_t*>(data)[i] = i * each_ns;
  return VK_SUCCESS;
}

void get_properties(VkPhysicalDevice gpu, VkPhysicalDeviceProperties* properties) {
  NEXT(vkGetPhysicalDeviceProperties)(gpu, properties);
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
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
  auto* link = static_cast<Link*>(const_cast<void*>(chain));
  while (link->sType != type || link->function != VK_LAYER_LINK_INFO)
    link = static_cast<Link*>(const_cast<void*>(link->pNext));
  auto* next = link->u.pLayerInfo;
  link->u.pLayerInfo = next->pNext;
  return next;
}

using Hooks = std::map<std::string_view, PFN_vkVoidFunction>;

PFN_vkVoidFunction erased(auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); }

const Hooks device_hooks = {{"vkCreateShaderModule", erased(create_shader)},
                            {"vkCmdDispatch", erased(dispatch)},
                            {"vkQueueSubmit", erased(submit)},
                            {"vkWaitForFences", erased(wait)},
                            {"vkGetQueryPoolResults", erased(read_clock)}};

VkResult create_device(VkPhysicalDevice gpu, const VkDeviceCreateInfo* info, const VkAllocationCallbacks* allocator,
                       VkDevice* device) {
  next_device_function =
      take_next_layer<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
          ->pfnNextGetDeviceProcAddr;
  const VkResult result = NEXT(vkCreateDevice)(gpu, info, allocator, device);
  if (result != VK_SUCCESS) return result;
  for (const auto& [name, hook] : device_hooks) next_functions[name] = next_device_function(*device, name.data());
  return result;
}

const Hooks instance_hooks = {{"vkCreateDevice", erased(create_device)},
                              {"vkGetPhysicalDeviceProperties", erased(get_properties)},
                              {"vkGetPhysicalDeviceMemoryProperties2", erased(get_memory)}};

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkInstance* instance) {
  next_instance_function =
      take_next_layer<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          ->pfnNextGetInstanceProcAddr;
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(next_instance_function(nullptr, "vkCreateInstance"))(
      info, allocator, instance);
  if (result != VK_SUCCESS) return result;
  for (const auto& [name, hook] : instance_hooks) next_functions[name] = next_instance_function(*instance, name.data());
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
