#include "base/file_lock.h"

namespace candor {

FileLock::FileLock(const std::filesystem::path& path, FunctionRef<void()> wait) {
  while (!file_.emplace(path, OpenFile::For::locking).try_lock()) {
    file_.reset();
    wait();
  }
}

}  // namespace candor
