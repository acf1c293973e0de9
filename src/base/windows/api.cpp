#include "base/windows/api.h"

namespace candor::windows {

std::error_code last_error() {
  switch (const DWORD number = GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
      return std::make_error_code(std::errc::no_such_file_or_directory);
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
      return std::make_error_code(std::errc::permission_denied);
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
      return std::make_error_code(std::errc::no_space_on_device);
    default:
      return {static_cast<int>(number), std::system_category()};
  }
}

std::wstring widen(const std::string& utf8) {
  std::wstring text(utf8.size(), L'\0');
  const auto size = static_cast<int>(utf8.size());
  text.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), size, text.data(), size));
  return text;
}

std::string narrow(const std::wstring& utf16) {
  std::string text(3 * utf16.size(), '\0');
  const auto size = static_cast<int>(utf16.size());
  text.resize(WideCharToMultiByte(CP_UTF8, 0, utf16.data(), size, text.data(), 3 * size, nullptr, nullptr));
  return text;
}

std::wstring long_path(const std::filesystem::path& path) {
  std::wstring full(GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(GetFullPathNameW(path.c_str(), static_cast<DWORD>(full.size()), full.data(), nullptr));
  return full.size() >= MAX_PATH && full[1] == L':' ? LR"(\\?\)" + full : full;
}

Owned open(const std::filesystem::path& path, DWORD access, DWORD disposition, DWORD flags) {
  return own(CreateFileW(long_path(path).c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                         nullptr, disposition, flags, nullptr));
}

}  // namespace candor::windows
