#pragma once

#include <cstddef>
#include <cstdint>

#include "plan/cache_type.h"

namespace candor::cpu {

inline constexpr std::size_t max_cache_groups = 16;  // In one head.

constexpr std::size_t padded_head_width(std::size_t head_width) { return (head_width + 15) / 16 * 16; }

// A page of one KV head: its keys, then its values, each as levels followed by the f16 steps of a quantized type.
//
// Keys are transposed, [dimension][slot], so that a lane owns a position; their steps are [group][slot]. Values are
// [slot][padded width], so that a lane owns a dimension; their steps are [slot][group]. Four-bit levels are stored plus
// 8, with dimensions i and i + 16 of a group in the low and the high half of one byte.
struct PageFormat {
  PageFormat(std::size_t slots, std::size_t width, CacheType keys, CacheType values)
      : head_width(width),
        key_type(keys),
        value_type(values),
        key_steps(slots * level_bytes(keys, width)),
        value_levels(slots * entry_bytes(keys, width)),
        value_steps(value_levels + slots * level_bytes(values, width)),
        bytes(value_levels + slots * entry_bytes(values, padded_head_width(width))) {}

  static constexpr std::size_t level_bytes(CacheType type, std::size_t count) {
    return type == CacheType::f16 ? 2 * count : type == CacheType::q8_0 ? count : count / 2;
  }

  std::size_t head_width;
  CacheType key_type, value_type;
  std::size_t key_steps, value_levels, value_steps;  // Offsets.
  std::size_t bytes;
};

// One layer's cache: [kv head][page].
struct PagedCache {
  std::byte* page(std::size_t kv_head, std::size_t number) const {
    return data + (kv_head * pages + number) * format.bytes;
  }

  PageFormat format;
  std::size_t pages;
  std::byte* data;
};

}  // namespace candor::cpu
