#include "gpu/codebooks.h"

#include <algorithm>
#include <cstring>

#include "quant/codebooks.h"

namespace candor::gpu {

std::uint64_t codebook_bytes() { return shared_levels_bytes + sizeof codebooks::grids; }

Buffer upload_codebooks(Queue& queue) {
  constexpr std::array sets = {codebooks::iq4_levels,     codebooks::fp4_levels, codebooks::iq3_s_levels,
                               codebooks::iq3_xxs_levels, codebooks::iq2_levels, codebooks::iq1_levels};
  static_assert(sizeof(float) * sets.size() * sets[0].size() == shared_levels_bytes);
  const std::uint64_t bytes = codebook_bytes();

  const Buffer staging = queue.allocate(bytes, MemoryUse::upload);
  auto* next = reinterpret_cast<float*>(staging.data);
  for (const codebooks::Levels& levels : sets) next = std::ranges::copy(levels, next).out;
  std::memcpy(staging.data + shared_levels_bytes, &codebooks::grids, sizeof codebooks::grids);

  Buffer buffer = queue.allocate(bytes, MemoryUse::device);
  queue.run_once([&](Commands& commands) { commands.copy(staging, buffer, {.bytes = bytes}); });
  return buffer;
}

}  // namespace candor::gpu
