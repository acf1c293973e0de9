#pragma once

#include <optional>

#include "base/library.h"
#include "device/device.h"

namespace candor::jit {

struct Installation {
  Library runtime, compiler;
};

// Of HIP or CUDA. Nothing if it is not installed, and an Error if only a part of it is, or one that is too old.
std::optional<Installation> find_installation(Api api);

}  // namespace candor::jit
