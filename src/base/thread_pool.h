#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/function_ref.h"

namespace candor {

// Persistent threads for loops that last microseconds. Between loops they spin briefly, then sleep.
class ThreadPool {
 public:
  static constexpr unsigned max_threads = 1024;

  // `threads` counts the caller, which works too.
  explicit ThreadPool(unsigned threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  unsigned threads() const { return static_cast<unsigned>(workers_.size()) + 1; }

  // Calls task(index, thread) for each index below `count`, handed out in order, and returns when all are done. If a
  // task throws, so does this. One caller at a time, and never from inside a task.
  using Task = FunctionRef<void(std::size_t index, unsigned thread)>;
  void for_each(std::size_t count, Task task);
  // The same, but each thread takes runs of consecutive indices. For tasks of equal size that gain from order.
  void for_each_in_runs(std::size_t count, Task task);

 private:
  static constexpr std::size_t cache_line_bytes = 64;

  void serve(unsigned thread);
  void take_tasks(unsigned thread);
  void stop();
  void announce_loop();

  // Counts down the indices of the current loop. A thread that takes one holds the loop open, so it may read the
  // fields below; a thread that the scheduler keeps away takes none and delays nobody.
  alignas(cache_line_bytes) std::atomic<std::int64_t> untaken_ = 0;
  alignas(cache_line_bytes) std::atomic<std::size_t> unfinished_ = 0;
  alignas(cache_line_bytes) std::atomic<std::uint32_t> loop_number_ = 0;
  std::atomic<bool> stopping_ = false;
  const Task* task_ = nullptr;
  std::size_t count_ = 0;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
  // Not the atomic's own wait(), which loses wake-ups in MinGW's library.
  std::atomic<unsigned> sleepers_ = 0;
  std::mutex sleeping_;
  std::condition_variable woken_;
  std::vector<std::thread> workers_;
};

}  // namespace candor
