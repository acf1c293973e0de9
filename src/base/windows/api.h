#pragma once

#include <windows.h>

#include <filesystem>
#include <memory>
#include <string>
#include <system_error>

#include "base/platform.h"

// What the files of this folder share.
namespace candor::windows {

// GetLastError(), in the words that the other systems have for it where they have any.
std::error_code last_error();

std::wstring widen(const std::string& utf8);
std::string narrow(const std::wstring& utf16);

// In the form that may be longer than 260 characters.
std::wstring long_path(const std::filesystem::path& path);

inline HANDLE to_native(Handle handle) { return reinterpret_cast<HANDLE>(handle); }
inline Handle from_native(HANDLE handle) { return reinterpret_cast<Handle>(handle); }

struct Closer {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Owned = std::unique_ptr<void, Closer>;
// Null for either of the values that stand for a failure.
inline Owned own(HANDLE handle) { return Owned(handle == INVALID_HANDLE_VALUE ? nullptr : handle); }

// Others may still read, write, rename and delete the file, as they may on the other systems.
Owned open(const std::filesystem::path& path, DWORD access, DWORD disposition, DWORD flags = 0);

}  // namespace candor::windows
