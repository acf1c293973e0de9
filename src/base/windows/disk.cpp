#include "base/disk.h"

#include "base/file.h"
#include "base/file_status.h"
#include "base/windows/api.h"
// After windows.h.
#include <winioctl.h>

namespace candor {
namespace {

namespace fs = std::filesystem;
using windows::last_error;
using windows::long_path;

std::optional<BY_HANDLE_FILE_INFORMATION> inspect(const fs::path& path, DWORD flags = 0) {
  const windows::Owned file = windows::open(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | flags);
  BY_HANDLE_FILE_INFORMATION facts{};
  if (!file || GetFileType(file.get()) != FILE_TYPE_DISK || !GetFileInformationByHandle(file.get(), &facts))
    return std::nullopt;
  return facts;
}

std::uint64_t joined(DWORD high, DWORD low) { return std::uint64_t{high} << 32 | low; }

}  // namespace

std::optional<FileStatus> file_status(const fs::path& path) {
  const auto facts = inspect(path);
  if (!facts || (facts->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) return std::nullopt;
  // Windows counts in steps of 100 ns from 1601.
  constexpr std::int64_t steps_per_s = 10'000'000;
  constexpr std::int64_t s_until_1970 = 11'644'473'600;
  const auto steps =
      static_cast<std::int64_t>(joined(facts->ftLastWriteTime.dwHighDateTime, facts->ftLastWriteTime.dwLowDateTime));
  return FileStatus{joined(facts->nFileSizeHigh, facts->nFileSizeLow), steps / steps_per_s - s_until_1970,
                    steps % steps_per_s * 100};
}

void move_file(const fs::path& from, const fs::path& to) {
  // A reader or a virus scanner may have either open for a moment.
  for (int attempt = 1; !MoveFileExW(long_path(from).c_str(), long_path(to).c_str(), MOVEFILE_REPLACE_EXISTING);
       ++attempt) {
    const std::error_code cause = last_error();
    if (cause != std::errc::permission_denied || attempt == 20) throw file_error("write", to, cause);
    Sleep(50);
  }
}

std::uint64_t remove_file(const fs::path& path) {
  const auto facts = inspect(path, FILE_FLAG_OPEN_REPARSE_POINT);
  if (!DeleteFileW(long_path(path).c_str())) {
    const std::error_code cause = last_error();
    if (cause != std::errc::no_such_file_or_directory) throw file_error("remove", path, cause);
  }
  return facts && facts->nNumberOfLinks == 1 ? joined(facts->nFileSizeHigh, facts->nFileSizeLow) : 0;
}

void remove_folder_if_empty(const fs::path& path) { RemoveDirectoryW(long_path(path).c_str()); }

void extend_with_hole(const fs::path& path, std::uint64_t bytes) {
  const windows::Owned file = windows::open(path, GENERIC_WRITE, OPEN_EXISTING);
  DWORD unused = 0;
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
  if (!file || !DeviceIoControl(file.get(), FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &unused, nullptr) ||
      !SetFileInformationByHandle(file.get(), FileEndOfFileInfo, &end, sizeof end)) {
    throw file_error("extend", path, last_error());
  }
}

void make_link(const fs::path& target, const fs::path& link) {
  if (CreateHardLinkW(long_path(link).c_str(), long_path(link.parent_path() / target).c_str(), nullptr)) return;
  if (GetLastError() == ERROR_INVALID_FUNCTION || GetLastError() == ERROR_NOT_SUPPORTED) throw NoLinks(link);
  throw file_error("create the link", link, last_error());
}

// This also sees through the symbolic links that other programs made.
std::string linked_name(const fs::path& path, const fs::path& folder) {
  const auto identity = [](const fs::path& file) {
    const auto facts = inspect(file);
    return facts ? std::optional(std::tuple(facts->dwVolumeSerialNumber, facts->nFileIndexHigh, facts->nFileIndexLow))
                 : std::nullopt;
  };
  const auto wanted = identity(path);
  for (const fs::path& file : wanted ? list_folder(folder) : std::vector<fs::path>()) {
    if (identity(file) == wanted) return file.filename().string();
  }
  return {};
}

std::optional<DiskSpace> disk_space(const fs::path& folder) {
  const auto facts = inspect(folder);
  ULARGE_INTEGER free{};
  if (!facts || !GetDiskFreeSpaceExW(long_path(folder / "").c_str(), &free, nullptr, nullptr)) return std::nullopt;
  return DiskSpace{.disk = facts->dwVolumeSerialNumber, .free_bytes = free.QuadPart};
}

}  // namespace candor
