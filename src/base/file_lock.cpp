#include "base/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/file.h"

namespace candor {
namespace {

// The locked descriptor, or -1 if another holds the lock.
int try_lock(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) throw file_error("create", path, errno);
  struct stat status {};
  const bool locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor, &status) == 0;
  const int error_number = errno;
  // Some holders delete the file as they let go, and a lock on a deleted file excludes nobody.
  if (locked && status.st_nlink > 0) return descriptor;
  close(descriptor);
  if (!locked && error_number != EWOULDBLOCK) throw file_error("lock", path, error_number);
  return -1;
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path, FunctionRef<void()> wait) : descriptor_(try_lock(path)) {
  while (descriptor_ < 0) {
    wait();
    descriptor_ = try_lock(path);
  }
}

FileLock::~FileLock() { close(descriptor_); }

}  // namespace candor
