#pragma once

#include <cstddef>
#include <memory>

#include "backends/vulkan/context.h"

namespace candor::vulkan {

// A buffer with an allocation of its own, which its copies share.
class Buffer {
 public:
  Buffer(const Context& context, std::uint64_t bytes, MemoryUse use);

  VkBuffer handle() const { return *handles_->buffer; }
  // Null for MemoryUse::device.
  std::byte* data() const { return data_; }

 private:
  struct Handles {
    Owned<VkDeviceMemory> memory;
    Owned<VkBuffer> buffer;
  };

  std::shared_ptr<Handles> handles_ = std::make_shared<Handles>();
  std::byte* data_ = nullptr;
};

}  // namespace candor::vulkan
