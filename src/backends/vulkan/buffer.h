#pragma once

#include "backends/vulkan/context.h"

namespace candor::vulkan {

// With an allocation of its own.
gpu::Buffer make_buffer(const Context& context, std::uint64_t bytes, MemoryUse use);

VkBuffer handle_of(const gpu::Buffer& buffer);

}  // namespace candor::vulkan
