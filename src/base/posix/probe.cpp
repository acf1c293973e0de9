#include "base/probe.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/units.h"

namespace candor {
namespace {

constexpr int never_wait = O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

std::error_code failure(int error_number) { return {error_number, std::generic_category()}; }

}  // namespace

std::error_code read_ready(const std::filesystem::path& path, std::uint64_t limit_bytes, std::string& text) {
  const int descriptor = open(path.c_str(), O_RDONLY | never_wait);
  if (descriptor < 0) return failure(errno);
  std::error_code error;
  std::array<char, 8 * KiB> buffer{};  // /dev/kmsg wants room for a whole record.
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && (errno == EINTR || errno == EPIPE)) continue;  // EPIPE: the kernel overwrote a record.
    if (count < 0 && errno != EAGAIN) error = failure(errno);
    if (count > 0 && text.size() + count > limit_bytes) error = failure(EFBIG);
    if (count < 0 || error) break;
    text.append(buffer.data(), count);
  }
  close(descriptor);
  return error;
}

OpenAttempt try_device(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {.error = failure(errno)};
  OpenAttempt attempt{.group = status.st_gid};
  if (!S_ISCHR(status.st_mode)) {
    if ((status.st_mode & ACCESSPERMS) == 0) attempt.error = failure(EACCES);
  } else if (const int descriptor = open(path.c_str(), O_RDWR | never_wait); descriptor >= 0) {
    close(descriptor);
  } else {
    attempt.error = failure(errno);
  }
  return attempt;
}

}  // namespace candor
