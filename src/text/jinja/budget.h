#pragma once

#include <cstdint>

#include "text/jinja/value.h"

namespace candor::jinja {

// The work that one rendering may do. A step is one expression, statement or list item, or 32 bytes of text copied or
// scanned. All that is allocated is paid for, so the steps bound memory as well as time.
class Budget {
 public:
  static constexpr std::uint64_t bytes_per_step = 32;

  explicit Budget(std::uint64_t max_steps) : max_steps_(max_steps), left_(max_steps) {}

  void spend(std::uint64_t steps) {
    if (steps > left_) fail();
    left_ -= steps;
  }
  // For one pass over the value itself, leaving out the values within it.
  void spend_on(const Value& value) {
    spend(1 + (value.is(Kind::string) ? value.text().memory_bytes() / bytes_per_step : 0));
  }
  // For the message in the result of a look-up that found nothing.
  Value spend_if_undefined(Value found) {
    if (found.is(Kind::undefined)) spend(4);
    return found;
  }
  // For work that looks at each character of a text in turn.
  void spend_on_characters(const MarkedText& text) { spend(1 + text.size() / 2); }

 private:
  [[noreturn]] void fail() const;

  std::uint64_t max_steps_;
  std::uint64_t left_;
};

}  // namespace candor::jinja
