#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "base/platform.h"

namespace candor {

// What the files of file.h, disk.h and file_lock.h need of the system. A child process inherits none, and every
// failure is an Error that names the path.
class OpenFile {
 public:
  enum class For {
    reading,
    mapping,    // Does not wait for a pipe's writer.
    creating,   // It must not exist.
    appending,  // Creates it if need be, and follows no link.
    locking,    // Creates it if need be.
  };

  OpenFile(const std::filesystem::path& path, For purpose) : OpenFile(path, purpose, path) {}
  // Errors speak of `shown`.
  OpenFile(const std::filesystem::path& path, For purpose, std::filesystem::path shown);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  // How many bytes came; none at the end.
  std::size_t read(std::span<char> buffer) const;
  void write(std::span<const std::byte> bytes) const;
  // Returns once everything is on the disk.
  void flush() const;
  // False if another holds the lock, or if the file has been deleted, as some holders do when they let go.
  bool try_lock() const;

  // All of a regular file, read-only, until unmap().
  std::span<const std::byte> map() const;
  static void unmap(std::span<const std::byte> mapping);
  // Takes a part of a mapping out of resident memory.
  static void drop_pages(std::span<const std::byte> range);

 private:
  std::filesystem::path shown_;
  Handle handle_{};
};

}  // namespace candor
