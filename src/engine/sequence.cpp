#include "engine/sequence.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "base/arithmetic.h"
#include "device/step.h"

namespace candor {

PagePool::PagePool(std::uint32_t pages) : free_(pages) { std::iota(free_.begin(), free_.end(), 0); }

std::uint32_t PagePool::take() {
  if (free_.empty()) throw std::logic_error("no page is free");
  std::pop_heap(free_.begin(), free_.end(), std::greater());
  const std::uint32_t page = free_.back();
  free_.pop_back();
  return page;
}

void PagePool::give_back(std::uint32_t page) noexcept {
  free_.push_back(page);  // Within the capacity that it started with.
  std::push_heap(free_.begin(), free_.end(), std::greater());
}

void Sequence::rewind(std::size_t length) noexcept {
  if (length < tokens_.size()) tokens_.resize(length);
  for (; pages_.size() > divide_up(tokens_.size(), page_tokens); pages_.pop_back()) pool_->give_back(pages_.back());
}

std::size_t Sequence::pages_needed_for(std::size_t more_tokens) const {
  return divide_up(tokens_.size() + more_tokens, page_tokens) - pages_.size();
}

void Sequence::append(std::span<const Token> tokens) {
  for (std::size_t needed = pages_needed_for(tokens.size()); needed > 0; --needed) pages_.push_back(pool_->take());
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

}  // namespace candor
