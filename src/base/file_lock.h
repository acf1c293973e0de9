#pragma once

#include <filesystem>

#include "base/function_ref.h"

namespace candor {

// An exclusive lock between processes, or threads, of the kind that Python's filelock takes. The system drops it when
// its holder dies, so it is never stale.
class FileLock {
 public:
  // Creates the file if need be. `wait` is called between attempts while another holds the lock, and may throw.
  FileLock(const std::filesystem::path& path, FunctionRef<void()> wait);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  int descriptor_ = -1;
};

}  // namespace candor
