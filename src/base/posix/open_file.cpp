#include "base/open_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/file.h"

namespace candor {

OpenFile::OpenFile(const std::filesystem::path& path, For purpose, std::filesystem::path shown)
    : shown_(std::move(shown)) {
  constexpr std::array flags_for = {O_RDONLY, O_RDONLY | O_NONBLOCK, O_WRONLY | O_CREAT | O_EXCL,
                                    O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, O_RDWR | O_CREAT};
  const int flags = flags_for.at(static_cast<std::size_t>(purpose));
  handle_ = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (handle_ < 0) throw file_error((flags & O_CREAT) != 0 ? "create" : "open", shown_, errno);
}

OpenFile::~OpenFile() { close(handle_); }

std::size_t OpenFile::read(std::span<char> buffer) const {
  while (true) {
    const ssize_t count = ::read(handle_, buffer.data(), buffer.size());
    if (count >= 0) return count;
    if (errno != EINTR) throw file_error("read", shown_, errno);
  }
}

void OpenFile::write(std::span<const std::byte> bytes) const {
  constexpr std::size_t most_at_once = 1 << 30;  // macOS refuses 2 GiB.
  while (!bytes.empty()) {
    const ssize_t count = ::write(handle_, bytes.data(), std::min(bytes.size(), most_at_once));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw file_error("write", shown_, errno);
    bytes = bytes.subspan(count);
  }
}

void OpenFile::flush() const {
  if (fsync(handle_) != 0) throw file_error("write", shown_, errno);
}

bool OpenFile::try_lock() const {
  struct stat status {};
  if (flock(handle_, LOCK_EX | LOCK_NB) == 0 && fstat(handle_, &status) == 0) return status.st_nlink > 0;
  if (errno != EWOULDBLOCK) throw file_error("lock", shown_, errno);
  return false;
}

std::span<const std::byte> OpenFile::map() const {
  struct stat status {};
  if (fstat(handle_, &status) != 0) throw file_error("inspect", shown_, errno);
  if (!S_ISREG(status.st_mode)) throw Error(fmt::format("{} is not a regular file", shown_.string()));
  if (status.st_size == 0) return {};
  const auto size = static_cast<std::size_t>(status.st_size);
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, handle_, 0);
  if (address == MAP_FAILED) throw file_error("map", shown_, errno);
  return {static_cast<const std::byte*>(address), size};
}

void OpenFile::unmap(std::span<const std::byte> mapping) {
  munmap(const_cast<std::byte*>(mapping.data()), mapping.size());
}

void OpenFile::drop_pages(std::span<const std::byte> range) {
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(range.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(range.data() - into_page), range.size() + into_page, MADV_DONTNEED);
}

}  // namespace candor
