#pragma once

#include <sys/sysctl.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace candor::macos {

// Of 4 or 8 bytes.
inline std::optional<std::uint64_t> number(const char* name) {
  std::uint64_t value = 0;
  std::size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? std::optional(value) : std::nullopt;
}

inline std::optional<std::string> text(const char* name) {
  std::array<char, 256> value{};
  std::size_t size = value.size() - 1;
  if (sysctlbyname(name, value.data(), &size, nullptr, 0) != 0) return std::nullopt;
  return value.data();
}

}  // namespace candor::macos
