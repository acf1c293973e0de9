#pragma once

#include <algorithm>
#include <cstddef>

#include "backends/cpu/kernels.h"
#include "base/arithmetic.h"
#include "base/thread_pool.h"

namespace candor::cpu {

// A cache line. An op that divides its scratch starts each part on one.
inline constexpr std::size_t scratch_alignment = 64;

// What an op runs with.
struct Workers {
  // Calls task(row, thread) for each row, a few rows at a time.
  template <class Task>
  void for_each_row(std::size_t count, const Task& task) const {
    constexpr std::size_t task_rows = 8;
    pool.for_each(divide_up(count, task_rows), [&](std::size_t index, unsigned thread) {
      for (std::size_t row = index * task_rows; row < std::min(count, (index + 1) * task_rows); ++row)
        task(row, thread);
    });
  }

  const Kernels& kernels;
  ThreadPool& pool;
  std::byte* scratch;
};

}  // namespace candor::cpu
