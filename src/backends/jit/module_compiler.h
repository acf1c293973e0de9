#pragma once

#include "backends/jit/driver.h"
#include "backends/jit/module_api.h"

namespace candor::jit {

// What follows from a chip's name: "gfx1151", "sm_90". One that is newer than Candor is taken to be like the newest,
// but without matrices, and should its compiler disagree, the kernels step down.
struct Architecture {
  Architecture(Api api, std::string full_name);

  gpu::Multipliers multipliers() const;
  Fragments fragments() const;

  std::string name;
  bool is_amd;
  unsigned generation = 0;  // 11 for gfx1151, and 90 for sm_90.
};

// hiprtc or NVRTC, for one chip.
class ModuleCompiler {
 public:
  // `version` is as hipDriverGetVersion() gives it, and matters only to HIP.
  ModuleCompiler(const Library& library, const Architecture& architecture, int version);

  // For several threads, though hiprtc serves one at a time.
  std::string compile(const std::string& source) const;
  // Changes with the libraries, the options and the prelude.
  std::string stamp() const;

 private:
  std::string name_, path_;
  CompilerApi api_;
  std::vector<std::string> options_;
  std::string prelude_;
};

}  // namespace candor::jit
