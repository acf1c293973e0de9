#include "base/open_file.h"

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/units.h"
#include "base/windows/api.h"

namespace candor {

using windows::last_error;
using windows::to_native;

OpenFile::OpenFile(const std::filesystem::path& path, For purpose, std::filesystem::path shown)
    : shown_(std::move(shown)) {
  struct Way {
    DWORD access, disposition, flags;
  };
  constexpr auto ways = std::to_array<Way>({{GENERIC_READ, OPEN_EXISTING, 0},
                                            {GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS},
                                            {GENERIC_WRITE, CREATE_NEW, 0},
                                            {GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT},
                                            {GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, 0}});
  const auto [access, disposition, flags] = ways.at(static_cast<std::size_t>(purpose));
  windows::Owned file = windows::open(path, access, disposition, flags);
  if (!file) {
    std::error_code cause = last_error();
    if (std::error_code ignored; is_directory(path, ignored)) cause = std::make_error_code(std::errc::is_a_directory);
    throw file_error(disposition == OPEN_EXISTING ? "open" : "create", shown_, cause);
  }
  if (purpose == For::appending) SetFilePointerEx(file.get(), {}, nullptr, FILE_END);
  handle_ = windows::from_native(file.release());
}

OpenFile::~OpenFile() { CloseHandle(to_native(handle_)); }

std::size_t OpenFile::read(std::span<char> buffer) const {
  DWORD count = 0;
  if (!ReadFile(to_native(handle_), buffer.data(), static_cast<DWORD>(buffer.size()), &count, nullptr) &&
      GetLastError() != ERROR_BROKEN_PIPE) {
    throw file_error("read", shown_, last_error());
  }
  return count;
}

void OpenFile::write(std::span<const std::byte> bytes) const {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    const auto size = static_cast<DWORD>(std::min<std::uint64_t>(bytes.size(), 16 * MiB));
    if (!WriteFile(to_native(handle_), bytes.data(), size, &count, nullptr))
      throw file_error("write", shown_, last_error());
  }
}

void OpenFile::flush() const {
  if (!FlushFileBuffers(to_native(handle_))) throw file_error("write", shown_, last_error());
}

// The first byte, as Python's filelock has it.
bool OpenFile::try_lock() const {
  OVERLAPPED from_start{};
  if (!LockFileEx(to_native(handle_), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &from_start)) {
    if (GetLastError() != ERROR_LOCK_VIOLATION) throw file_error("lock", shown_, last_error());
    return false;
  }
  FILE_STANDARD_INFO status{};
  GetFileInformationByHandleEx(to_native(handle_), FileStandardInfo, &status, sizeof status);
  return status.DeletePending == 0;
}

std::span<const std::byte> OpenFile::map() const {
  FILE_STANDARD_INFO status{};
  if (GetFileType(to_native(handle_)) != FILE_TYPE_DISK ||
      !GetFileInformationByHandleEx(to_native(handle_), FileStandardInfo, &status, sizeof status) || status.Directory) {
    throw Error(fmt::format("{} is not a regular file", shown_.string()));
  }
  if (status.EndOfFile.QuadPart == 0) return {};
  const windows::Owned section(CreateFileMappingW(to_native(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr));
  const void* address = section ? MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, 0) : nullptr;
  if (address == nullptr) throw file_error("map", shown_, last_error());
  return {static_cast<const std::byte*>(address), static_cast<std::size_t>(status.EndOfFile.QuadPart)};
}

void OpenFile::unmap(std::span<const std::byte> mapping) { UnmapViewOfFile(mapping.data()); }

// Unlocking pages that are not locked takes them out of the working set.
void OpenFile::drop_pages(std::span<const std::byte> range) {
  VirtualUnlock(const_cast<std::byte*>(range.data()), range.size());
}

}  // namespace candor
