#pragma once

#include <string_view>

#include "base/error.h"

namespace candor::jinja {

// Counts one level of recursion for as long as it lives, so that no template can overflow the stack.
class Nesting {
 public:
  Nesting(int& depth, int limit, std::string_view what) : depth_(depth) {
    if (depth == limit) throw Error(fmt::format("{} deeper than the limit of {}", what, limit));
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace candor::jinja
