#pragma once

#include <filesystem>
#include <string>

#include "base/function_ref.h"
#include "device/device.h"

namespace candor::jit {

// Compiled kernels in the cache folder, a file for each source, in a folder for each kind of device and compiler.
class CodeCache {
 public:
  explicit CodeCache(const DeviceInfo& device);

  // For several threads, and processes, at once.
  std::string find_or(const std::string& source, FunctionRef<std::string()> compile) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace candor::jit
