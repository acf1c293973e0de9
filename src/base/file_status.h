#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace candor {

struct FileStatus {
  std::uint64_t bytes = 0;
  std::int64_t modified_s = 0;   // Since 1970.
  std::int64_t modified_ns = 0;  // Into that second.
};

// Nothing unless `path` is, or links to, a regular file. For disk.cpp.
std::optional<FileStatus> file_status(const std::filesystem::path& path);

}  // namespace candor
