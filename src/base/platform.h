#pragma once

#include <cstdint>
#include <filesystem>
#include <type_traits>

// What differs between systems is in the folders linux, macos, posix (for both) and windows.
namespace candor {

enum class Platform { gnu_linux, macos, windows };

#if defined(_WIN32)
inline constexpr Platform this_platform = Platform::windows;
#elif defined(__APPLE__)
inline constexpr Platform this_platform = Platform::macos;
#else
inline constexpr Platform this_platform = Platform::gnu_linux;
#endif

// A descriptor, or on Windows a HANDLE or a SOCKET.
using Handle = std::conditional_t<this_platform == Platform::windows, std::uintptr_t, int>;

// A path that leads to this program. On Linux it stays the running build after an upgrade has replaced the file.
std::filesystem::path program_path();

}  // namespace candor
