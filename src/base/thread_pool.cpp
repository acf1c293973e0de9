#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace candor {
namespace {

// Longer than the gap between two tokens, so that generation never pays for a wake-up.
constexpr std::chrono::milliseconds spin_time{2};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns whether `done` came true within the spin time. Yields now and then, in case the thread that it waits for
// needs this core.
template <class Condition>
bool spin_until(Condition done) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int i = 0; i < 512; ++i) {
      if (done()) return true;
      relax();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(unsigned threads) {
  if (threads == 0 || threads > max_threads) {
    throw Error(fmt::format("cannot run on {} threads", threads), fmt::format("pass -t from 1 to {}", max_threads));
  }
  try {
    for (unsigned thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error& error) {
    stop();
    throw Error(fmt::format("cannot start {} threads: {}", threads, error.what()), "pass a smaller -t");
  }
}

ThreadPool::~ThreadPool() { stop(); }

// A worker counts itself a sleeper before its last look at the number, so either it sees the new one or this sees it.
void ThreadPool::announce_loop() {
  ++loop_number_;
  if (sleepers_ == 0) return;
  const std::lock_guard lock(sleeping_);
  woken_.notify_all();
}

void ThreadPool::stop() {
  stopping_ = true;
  announce_loop();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::for_each(std::size_t count, Task task) {
  if (count <= 1 || workers_.empty()) {
    for (std::size_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  task_ = &task;
  count_ = count;
  unfinished_.store(count, std::memory_order_relaxed);
  untaken_.store(static_cast<std::int64_t>(count), std::memory_order_release);
  announce_loop();

  take_tasks(0);
  while (!spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
  }
  if (failure_) {
    failed_.clear();
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

// Guided self-scheduling: a run is a share of what is left, so the last ones are single tasks.
void ThreadPool::for_each_in_runs(std::size_t count, Task task) {
  const std::size_t shares = 2 * std::size_t{threads()};
  std::atomic<std::size_t> next = 0;
  for_each(std::min<std::size_t>(count, threads()), [&](std::size_t /*index*/, unsigned thread) {
    for (std::size_t first = next; first < count;) {
      const std::size_t end = first + std::max<std::size_t>((count - first) / shares, 1);
      if (!next.compare_exchange_weak(first, end)) continue;
      for (; first < end; ++first) task(first, thread);
    }
  });
}

void ThreadPool::take_tasks(unsigned thread) {
  std::size_t finished = 0;
  for (std::int64_t left = 0; (left = untaken_.fetch_sub(1, std::memory_order_acq_rel)) > 0; ++finished) {
    try {
      (*task_)(count_ - static_cast<std::size_t>(left), thread);
    } catch (...) {
      if (!failed_.test_and_set()) failure_ = std::current_exception();
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::serve(unsigned thread) {
  for (std::uint32_t seen = 0;;) {
    if (!spin_until([&] { return loop_number_.load(std::memory_order_acquire) != seen; })) {
      std::unique_lock lock(sleeping_);
      ++sleepers_;
      woken_.wait(lock, [&] { return loop_number_ != seen; });
      --sleepers_;
    }
    seen = loop_number_;
    if (stopping_) return;
    take_tasks(thread);
  }
}

}  // namespace candor
