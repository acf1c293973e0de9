#include "text/merger.h"

#include <algorithm>
#include <functional>

namespace candor {
namespace {

constexpr std::uint32_t no_node = UINT32_MAX;

}  // namespace

// A row of tokens is the encoding of its text exactly when each neighbouring pair is the encoding of the pair's text:
// the first merge across a boundary would happen in that pair alone too. So two encodings that overlap can be spliced
// at a token that they share. Each window starts a few tokens back, and further back if its first token differs.
std::span<const Symbol> Merger::merge(std::span<const Symbol> word, MergeRule rule) {
  merged_.clear();
  std::size_t step = window_symbols_;
  for (std::size_t done = 0; done < word.size();) {
    done = std::min(done + step, word.size());
    std::size_t kept = merged_.size();
    for (std::size_t back = 2;; back *= 2) {
      kept -= std::min(back, kept);
      const std::uint32_t offset = kept == 0 ? 0 : merged_[kept].begin;
      const auto first =
          std::partition_point(word.begin(), word.end(), [&](const Symbol& s) { return s.begin < offset; });
      merge_window({first, word.begin() + static_cast<std::ptrdiff_t>(done)}, rule);
      if (kept == 0 || nodes_.front().symbol.end == merged_[kept].end) break;
    }
    merged_.resize(kept);
    for (std::uint32_t at = 0; at != no_node; at = nodes_[at].next) merged_.push_back(nodes_[at].symbol);
    // Going forward by at least as much as it went back keeps the repeated work in proportion.
    step = std::max(window_symbols_, nodes_.size() - std::min(step, nodes_.size()));
  }
  return merged_;
}

void Merger::merge_window(std::span<const Symbol> window, MergeRule rule) {
  nodes_.clear();
  for (std::uint32_t at = 0; at < window.size(); ++at) {
    nodes_.push_back({window[at], at == 0 ? no_node : at - 1, at + 1 == window.size() ? no_node : at + 1});
  }
  const auto consider = [&](std::uint32_t at) {
    Node& node = nodes_[at];
    node.with_next = node.next == no_node ? std::nullopt : rule(node.symbol, nodes_[node.next].symbol);
    if (!node.with_next) return;
    queue_.push_back(std::uint64_t{node.with_next->rank} << 32 | at);
    std::push_heap(queue_.begin(), queue_.end(), std::greater{});
  };
  queue_.clear();
  for (std::uint32_t at = 0; at < window.size(); ++at) consider(at);

  while (!queue_.empty()) {
    std::pop_heap(queue_.begin(), queue_.end(), std::greater{});
    const std::uint64_t entry = queue_.back();
    queue_.pop_back();
    const auto at = static_cast<std::uint32_t>(entry);
    Node& left = nodes_[at];
    if (!left.with_next || left.with_next->rank != entry >> 32) continue;

    Node& right = nodes_[left.next];
    left.symbol = {left.symbol.begin, right.symbol.end, left.with_next->token};
    left.next = right.next;
    right.with_next.reset();
    if (left.next != no_node) nodes_[left.next].previous = at;
    consider(at);
    if (left.previous != no_node) consider(left.previous);
  }
}

}  // namespace candor
