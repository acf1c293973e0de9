#pragma once

#include "backends/jit/module_compiler.h"

namespace candor::jit {

// A hold on a device's one context, which every call needs to be the current one of its thread.
class ModuleContext {
 public:
  ModuleContext(const ModuleApi& api, int device);
  ModuleContext(const ModuleContext&) = delete;
  ModuleContext& operator=(const ModuleContext&) = delete;
  ~ModuleContext();

  // The API, with this context current. Should that fail, so does the call that follows.
  const ModuleApi* operator->() const;

 private:
  ModuleApi api_;
  int device_;
  void* context_ = nullptr;
};

std::unique_ptr<Driver> open_module_driver(const ModuleApi& api, int device, const ModuleCompiler& compiler);

}  // namespace candor::jit
