#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace candor {

// How keys or values are stored. The quantized types keep each group of 32 dimensions as whole multiples of an f16
// step; device/cache_rounding.h defines the rounding.
enum class CacheType { f16, q8_0, q4_0 };

inline constexpr std::uint32_t cache_group_width = 32;
inline constexpr std::array cache_types = {CacheType::f16, CacheType::q8_0, CacheType::q4_0};

constexpr std::string_view name_of(CacheType type) {
  return type == CacheType::f16 ? "f16" : type == CacheType::q8_0 ? "q8_0" : "q4_0";
}

// Of one key or value, with its steps.
constexpr std::uint32_t entry_bytes(CacheType type, std::uint32_t width) {
  if (type == CacheType::f16) return 2 * width;
  return (type == CacheType::q8_0 ? width : width / 2) + 2 * (width / cache_group_width);
}

}  // namespace candor
