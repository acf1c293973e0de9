#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/windows/api.h"

// Values of the registry. `folder` is below `key`, and may be null.
namespace candor::windows {

inline std::optional<std::string> registry_text(HKEY key, const wchar_t* folder, const wchar_t* name) {
  std::array<wchar_t, 512> text{};
  DWORD bytes = sizeof text;
  if (RegGetValueW(key, folder, name, RRF_RT_REG_SZ, nullptr, text.data(), &bytes) != ERROR_SUCCESS)
    return std::nullopt;
  return narrow(text.data());
}

// Of 4 or 8 bytes, which some drivers store as binary data.
inline std::optional<std::uint64_t> registry_number(HKEY key, const wchar_t* folder, const wchar_t* name) {
  std::uint64_t number = 0;
  DWORD bytes = sizeof number;
  constexpr DWORD kinds = RRF_RT_REG_DWORD | RRF_RT_REG_QWORD | RRF_RT_REG_BINARY;
  if (RegGetValueW(key, folder, name, kinds, nullptr, &number, &bytes) != ERROR_SUCCESS) return std::nullopt;
  return number;
}

}  // namespace candor::windows
