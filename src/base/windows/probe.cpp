#include "base/probe.h"

#include "base/disk.h"
#include "base/file.h"

// Windows has no such files of its own: these are those of a snapshot.
namespace candor {

std::error_code read_ready(const std::filesystem::path& path, std::uint64_t limit_bytes, std::string& text) {
  const auto bytes = file_bytes(path);
  if (!bytes) return std::make_error_code(std::errc::no_such_file_or_directory);
  if (*bytes > limit_bytes) return std::make_error_code(std::errc::file_too_large);
  try {
    text += read_file(path, limit_bytes);
    return {};
  } catch (const Error&) {
    return std::make_error_code(std::errc::permission_denied);
  }
}

OpenAttempt try_device(const std::filesystem::path& path) {
  if (file_bytes(path)) return {};
  return {.error = std::make_error_code(std::errc::no_such_file_or_directory)};
}

}  // namespace candor
