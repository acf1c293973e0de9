#pragma once

#include <cstdint>
#include <string>

namespace candor {

inline constexpr std::uint64_t KiB = 1024;
inline constexpr std::uint64_t MiB = 1024 * KiB;
inline constexpr std::uint64_t GiB = 1024 * MiB;

// "812 bytes", "46 KiB", "258 MiB", "23.2 GiB".
std::string format_bytes(std::uint64_t bytes);

}  // namespace candor
