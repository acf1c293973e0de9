#pragma once

#include <filesystem>
#include <optional>

#include "base/function_ref.h"
#include "base/open_file.h"

namespace candor {

// An exclusive lock between processes, or threads, of the kind that Python's filelock takes. The system drops it when
// its holder dies, so it is never stale.
class FileLock {
 public:
  // Creates the file if need be. `wait` is called between attempts while another holds the lock, and may throw.
  FileLock(const std::filesystem::path& path, FunctionRef<void()> wait);

 private:
  std::optional<OpenFile> file_;
};

}  // namespace candor
