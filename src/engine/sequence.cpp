#include "engine/sequence.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "device/layout.h"

namespace candor {
namespace {

constexpr std::uint32_t no_page = ~0U;

// The pages that hold what the token at `position` sees of those before it.
struct PageRange {
  PageRange(std::uint32_t window, std::size_t position)
      : first(window_start(window, position) / page_tokens), end(divide_up(position, page_tokens)) {}
  bool contains(std::size_t page) const { return page >= first && page < end; }

  std::size_t first, end;
};

}  // namespace

bool Sequence::can_return_to(std::size_t length) const {
  const Retention& retention = pools_->retention;
  if (retention.recurrent) return false;
  if (retention.window == 0) return true;
  const PageRange seen(retention.window, length);
  return std::count(window_pages_.data() + seen.first, window_pages_.data() + seen.end, no_page) == 0;
}

void Sequence::rewind(std::size_t length) noexcept {
  if (length >= tokens_.size()) return;
  if (length < checkpoint_) checkpoint_ = 0;
  if (!can_return_to(length)) {
    length = checkpoint_;
    slot_ = checkpoint_slot_;
  }
  tokens_.resize(length);
  slide_window();
  for (; pages_.size() > divide_up(length, page_tokens); pages_.pop_back()) pools_->pages.give_back(pages_.back());
  if (!window_pages_.empty()) window_pages_.resize(pages_.size());
  if (needs_seat()) pools_->seats.give_back(seat_);
}

void Sequence::set_checkpoint() {
  checkpoint_ = tokens_.size();
  checkpoint_slot_ = slot_;
}

void Sequence::slide_window() noexcept {
  const PageRange next(pools_->retention.window, tokens_.size());
  const PageRange saved(pools_->retention.window, checkpoint_);
  for (std::size_t index = 0; index < window_pages_.size(); ++index) {
    if (window_pages_[index] == no_page || next.contains(index) || saved.contains(index)) continue;
    pools_->window_pages.give_back(std::exchange(window_pages_[index], no_page));
  }
}

std::size_t Sequence::pages_needed_for(std::size_t more_tokens) const {
  return divide_up(tokens_.size() + more_tokens, page_tokens) - pages_.size();
}

SequenceRun Sequence::append(std::span<const Token> tokens) {
  const Retention& retention = pools_->retention;
  if (needs_seat()) {
    seat_ = pools_->seats.take();
    slot_ = 2 * seat_;
  }
  SequenceRun run{.rows = static_cast<std::uint32_t>(tokens.size()),
                  .first_position = static_cast<std::uint32_t>(tokens_.size())};
  for (std::size_t needed = pages_needed_for(tokens.size()); needed > 0; --needed) {
    pages_.push_back(pools_->pages.take());
    if (retention.window != 0) window_pages_.push_back(pools_->window_pages.take());
  }
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  run.pages = pages_;
  run.window_pages = window_pages_;
  std::ranges::replace(run.window_pages, no_page, 0);
  if (retention.recurrent) {
    run.state_from = slot_;
    if (checkpoint_ != 0 && checkpoint_slot_ == slot_) slot_ ^= 1;
    run.state_to = slot_;
  }
  return run;
}

}  // namespace candor
