#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "base/token.h"

namespace candor {

// The bytes [begin, end) of a word.
struct Symbol {
  std::uint32_t begin;
  std::uint32_t end;
  Token token;
};

struct Merge {
  std::uint32_t rank;
  Token token;
};

using MergeRule = FunctionRef<std::optional<Merge>(const Symbol& left, const Symbol& right)>;

// Byte-pair encoding: joins the neighbours of lowest rank, the leftmost first, until none can be joined. It takes a
// long word one window at a time, so the time is linear; the result is the same for any window.
class Merger {
 public:
  explicit Merger(std::size_t window_symbols = 1024) : window_symbols_(window_symbols) {}

  // The result is good until the next call.
  std::span<const Symbol> merge(std::span<const Symbol> word, MergeRule rule);

 private:
  struct Node {
    Symbol symbol;
    std::uint32_t previous;
    std::uint32_t next;
    std::optional<Merge> with_next;
  };

  void merge_window(std::span<const Symbol> window, MergeRule rule);

  std::size_t window_symbols_;
  std::vector<Node> nodes_;           // A linked list that starts at the first.
  std::vector<std::uint64_t> queue_;  // A heap of rank << 32 | node. Entries that are out of date stay in it.
  std::vector<Symbol> merged_;
};

}  // namespace candor
