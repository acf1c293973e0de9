#pragma once

#include <cstdint>

#include "gpu/queue.h"

namespace candor::gpu {

// What shaders/codebooks.glsl takes of a workgroup's shared memory: six sets of 16 levels.
inline constexpr std::uint32_t shared_levels_bytes = sizeof(float) * 6 * 16;

std::uint64_t codebook_bytes();
// The constants of quant/codebooks.h in the GPU's memory, as that shader reads them.
Buffer upload_codebooks(Queue& queue);

}  // namespace candor::gpu
