#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/error.h"
#include "support/expect_error.h"

namespace candor {
namespace {

// The last is more threads than there are cores.
std::vector<unsigned> thread_counts() { return {1, 2, 3, std::thread::hardware_concurrency() + 5}; }

TEST(ThreadPool, RunsEachIndexOnceAndFinishesBeforeReturning) {
  for (const unsigned threads : thread_counts()) {
    ThreadPool pool(threads);
    EXPECT_EQ(pool.threads(), threads);
    // Many short loops in a row, so that threads arrive late for one and find the next.
    for (std::size_t loop = 0; loop < 2000; ++loop) {
      std::vector<int> calls(loop % 37);
      pool.for_each(calls.size(), [&](std::size_t index, unsigned /*thread*/) { ++calls.at(index); });
      ASSERT_EQ(calls, std::vector<int>(calls.size(), 1)) << threads << " threads, loop " << loop;
    }
  }
}

TEST(ThreadPool, RunsCoverEachIndexOnceAndTheFirstIsLong) {
  ThreadPool pool(3);
  for (const std::size_t count : {0, 1, 2, 7, 6000}) {
    std::vector<std::atomic<int>> calls(count);
    std::vector<unsigned> threads(count);
    pool.for_each_in_runs(count, [&](std::size_t index, unsigned thread) {
      ++calls.at(index);
      threads[index] = thread;
    });
    for (const std::atomic<int>& number : calls) ASSERT_EQ(number, 1);
    for (std::size_t index = 0; index < count / 6; ++index) ASSERT_EQ(threads[index], threads[0]);
  }
}

TEST(ThreadPool, EveryThreadWorksUnderItsOwnNumberEvenAfterSleeping) {
  for (const unsigned threads : thread_counts()) {
    ThreadPool pool(threads);
    std::vector<unsigned> expected(threads);
    std::iota(expected.begin(), expected.end(), 0);
    for (const int idle_ms : {0, 30}) {
      std::this_thread::sleep_for(std::chrono::milliseconds(idle_ms));
      std::atomic<unsigned> started = 0;
      std::vector<unsigned> numbers(threads);
      pool.for_each(threads, [&](std::size_t index, unsigned thread) {
        numbers[index] = thread;
        for (++started; started < threads;) std::this_thread::yield();
      });
      std::sort(numbers.begin(), numbers.end());
      EXPECT_EQ(numbers, expected);
    }
  }
}

TEST(ThreadPool, AnErrorOnAnyThreadReachesTheCallerAndThePoolGoesOn) {
  for (const unsigned threads : thread_counts()) {
    ThreadPool pool(threads);
    for (const unsigned failing : {0U, threads - 1}) {
      std::atomic<unsigned> started = 0;
      const auto task = [&](std::size_t /*index*/, unsigned thread) {
        for (++started; started < threads;) std::this_thread::yield();
        if (thread == failing) throw Error("one failed");
      };
      EXPECT_ERROR(pool.for_each(threads, task), "one failed");
    }
    EXPECT_ERROR(pool.for_each(100, [](std::size_t, unsigned) { throw Error("all failed"); }), "all failed");

    std::atomic<std::size_t> sum = 0;
    pool.for_each(100, [&](std::size_t index, unsigned /*thread*/) { sum += index; });
    EXPECT_EQ(sum, 4950U);
  }
}

TEST(ThreadPool, RefusesAnAbsurdCount) {
  EXPECT_ERROR(const ThreadPool pool(0), "cannot run on 0 threads");
  EXPECT_ERROR(const ThreadPool pool(ThreadPool::max_threads + 1), "pass -t from 1 to 1024");
}

}  // namespace
}  // namespace candor
