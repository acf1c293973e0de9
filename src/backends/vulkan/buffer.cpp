#include "backends/vulkan/buffer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace candor::vulkan {
namespace {

struct Handles {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
};

}  // namespace

VkBuffer handle_of(const gpu::Buffer& buffer) { return *static_cast<const Handles*>(buffer.handle.get())->buffer; }

gpu::Buffer make_buffer(const Context& context, std::uint64_t bytes, MemoryUse use) {
  const std::string action = fmt::format("allocate {}", format_bytes(bytes));
  VkDevice device = context.device();
  const auto handles = std::make_shared<Handles>();
  auto& [memory, buffer] = *handles;
  buffer = create(device, vkCreateBuffer, vkDestroyBuffer,
                  {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                   .size = std::max<std::uint64_t>(bytes, 1),
                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                            VK_BUFFER_USAGE_TRANSFER_DST_BIT},
                  action);
  VkMemoryRequirements needs{};
  vkGetBufferMemoryRequirements(device, *buffer, &needs);
  const std::optional<std::uint32_t> type = choose_memory_type(context.gpu().memory, use, needs.memoryTypeBits);
  if (!type) throw Error("the Vulkan driver offers no suitable kind of memory", "update the GPU's driver");
  memory =
      create(device, vkAllocateMemory, vkFreeMemory,
             {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = *type},
             action);
  check(vkBindBufferMemory(device, *buffer, *memory, 0), action);
  void* mapped = nullptr;
  if (use != MemoryUse::device) check(vkMapMemory(device, *memory, 0, VK_WHOLE_SIZE, 0, &mapped), action);
  return {handles, bytes, static_cast<std::byte*>(mapped)};
}

}  // namespace candor::vulkan
