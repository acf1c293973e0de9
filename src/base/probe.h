#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

// Looking at the kernel's files, where a failure is an answer and not an Error. Nothing here waits.
namespace candor {

// Adds to `text` all that the file has ready. More than `limit_bytes` is a failure.
std::error_code read_ready(const std::filesystem::path& path, std::uint64_t limit_bytes, std::string& text);

struct OpenAttempt {
  std::error_code error;
  std::optional<unsigned> group;  // The one that owns the node.
};
// Opens a device node as a driver would, and closes it. A plain file stands for a node, which is forbidden if the file
// has no permissions at all.
OpenAttempt try_device(const std::filesystem::path& path);

}  // namespace candor
