#pragma once

#include <cstddef>

#include "backends/cpu/kernels.h"
#include "base/thread_pool.h"

namespace candor::cpu {

// What an op runs with.
struct Workers {
  const Kernels& kernels;
  ThreadPool& pool;
  std::byte* scratch;
};

}  // namespace candor::cpu
