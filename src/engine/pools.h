#pragma once

#include <cstdint>
#include <vector>

#include "device/step.h"

// What sequences draw on. Nothing here knows a device.
namespace candor {

struct Plan;

// Hands out the numbers below a count.
class NumberPool {
 public:
  explicit NumberPool(std::uint32_t count);

  std::size_t free() const { return free_.size(); }
  // The lowest, so that a sequence's pages tend to be adjacent and unused memory stays untouched.
  std::uint32_t take();
  void give_back(std::uint32_t number) noexcept;

 private:
  std::vector<std::uint32_t> free_;  // A min-heap.
};

// What a model keeps of a sequence beside a page for every position.
struct Retention {
  explicit Retention(const Plan& plan);

  // If so, only as many sequences as a step can hold may have tokens at one time.
  bool needs_seats() const { return window != 0 || recurrent; }
  // Adds the window pages and state slots with which seated sequences never run out.
  Capacity complete(Capacity capacity) const;

  std::uint32_t window = 0;  // The widest.
  bool recurrent = false;
};

struct SequencePools {
  SequencePools(const Plan& plan, const Capacity& capacity)
      : retention(plan), pages(capacity.pages), window_pages(capacity.window_pages), seats(capacity.sequences) {}

  Retention retention;
  NumberPool pages, window_pages, seats;
};

}  // namespace candor
