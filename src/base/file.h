#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "base/error.h"
#include "base/open_file.h"

namespace candor {

// "cannot <action> <path>: <the cause>", with a remedy for the causes that have one.
Error file_error(std::string_view action, const std::filesystem::path& path, std::error_code cause);
Error file_error(std::string_view action, const std::filesystem::path& path, int error_number);

// The whole of a file or pipe. One larger than `limit_bytes` is an error.
std::string read_file(const std::filesystem::path& path, std::uint64_t limit_bytes);

// Replaces the file atomically.
void write_file(const std::filesystem::path& path, std::string_view content);

// A regular file, mapped read-only. Its bytes keep their address when the object moves.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

  // Takes `range` out of this process's resident memory; it stays readable. Ranges of other memory are ignored.
  void release(std::span<const std::byte> range) const;

 private:
  std::span<const std::byte> bytes_;
};

// A file that appears under its name only once it is complete and on disk. Without commit(), nothing changes.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  std::optional<OpenFile> file_;
  bool is_committed_ = false;
};

}  // namespace candor
