#include "engine/pools.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "base/arithmetic.h"
#include "plan/plan.h"

namespace candor {

NumberPool::NumberPool(std::uint32_t count) : free_(count) { std::iota(free_.begin(), free_.end(), 0); }

std::uint32_t NumberPool::take() {
  if (free_.empty()) throw std::logic_error("a pool is empty");
  std::pop_heap(free_.begin(), free_.end(), std::greater());
  const std::uint32_t number = free_.back();
  free_.pop_back();
  return number;
}

void NumberPool::give_back(std::uint32_t number) noexcept {
  free_.push_back(number);  // Within the capacity that it started with.
  std::push_heap(free_.begin(), free_.end(), std::greater());
}

Retention::Retention(const Plan& plan) : recurrent(!plan.states.empty()) {
  for (const KvCache& cache : plan.caches) window = std::max(window, cache.window);
}

Capacity Retention::complete(Capacity capacity) const {
  if (recurrent) capacity.state_slots = 2 * capacity.sequences;
  if (window == 0) return capacity;
  // Each sequence holds the window of its next token and that of its checkpoint, either of which may straddle a page
  // more. A step adds its rows, which may start a page in every sequence.
  const std::uint64_t window_pages = divide_up(window - 1, page_tokens) + 1;
  const std::uint64_t needed = capacity.sequences * (2 * window_pages + 1) + capacity.rows / page_tokens;
  capacity.window_pages = static_cast<std::uint32_t>(std::min<std::uint64_t>(needed, capacity.pages));
  return capacity;
}

}  // namespace candor
