#pragma once

#include "gpu/choices.h"
#include "gpu/dispatch.h"

// Which kernel does an attention, in what tiles, and among how many workgroups its pages are split.
namespace candor::gpu {

inline constexpr std::uint32_t max_attention_splits = 128;

struct AttentionWork {
  KvCache cache;
  std::uint32_t group = 0;  // Query heads for each KV head.
  bool has_sinks = false;
  std::uint32_t rows = 0;
  std::uint32_t sequences = 0;
  std::uint32_t pages = 0;        // The most that a row sees.
  std::uint32_t most_splits = 1;  // That the scratch space has room for.
};

// A KV head takes head_tiles * splits by row_tiles workgroups.
struct AttentionMethod {
  Specialization specialization;
  std::uint32_t head_tiles = 1;
  std::uint32_t row_tiles = 0;
  std::uint32_t splits = 1;
};

AttentionMethod choose_attention(const AttentionWork& work, const ShaderLimits& limits, Choices& choices);

}  // namespace candor::gpu
