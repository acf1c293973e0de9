#pragma once

#include <cstddef>

#include "backends/vulkan/context.h"

namespace candor::vulkan {

// A buffer with an allocation of its own.
class Buffer {
 public:
  Buffer(const Context& context, std::uint64_t bytes, MemoryUse use);

  VkBuffer handle() const { return *buffer_; }
  // Null for MemoryUse::device.
  std::byte* data() const { return data_; }

 private:
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  std::byte* data_ = nullptr;
};

}  // namespace candor::vulkan
