#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/token.h"
#include "device/step.h"
#include "engine/pools.h"

namespace candor {

// The tokens of one text that the model has seen, and the pages and the state that stand for them.
//
// A window forgets its old pages, and a recurrent state cannot be run backwards. A sequence of such a model can return
// to its checkpoint or to its start, but not to just any length.
class Sequence {
 public:
  explicit Sequence(SequencePools& pools) : pools_(&pools) {}
  Sequence(Sequence&& other) noexcept = default;
  Sequence& operator=(Sequence&&) = delete;
  ~Sequence() { rewind(0); }

  std::span<const Token> tokens() const { return tokens_; }
  const std::vector<std::uint32_t>& pages() const { return pages_; }

  // Keeps as many of the first `length` tokens as it can, and forgets the rest.
  void rewind(std::size_t length) noexcept;
  bool rewinds_freely() const { return !pools_->retention.needs_seats(); }
  // Makes the present length one that rewind() can return to, in place of the last such. It copies nothing.
  void set_checkpoint();

  // For the engine, which evaluates what it appends.
  std::size_t pages_needed_for(std::size_t more_tokens) const;
  bool needs_seat() const { return !rewinds_freely() && tokens_.empty(); }
  // The run that evaluates the tokens, but for its first row.
  SequenceRun append(std::span<const Token> tokens);
  // Gives back the window's pages that neither the next token nor the checkpoint needs. Steps run in order, so this may
  // happen as soon as the step that reads them has been put together.
  void slide_window() noexcept;

 private:
  bool can_return_to(std::size_t length) const;

  SequencePools* pools_;
  std::vector<Token> tokens_;
  std::vector<std::uint32_t> pages_;
  std::vector<std::uint32_t> window_pages_;  // One for each of pages_, or `no_page`.
  std::size_t checkpoint_ = 0;
  // While it has tokens. A seat is two slots of state, 2 * seat and the next; the checkpoint's is never written.
  std::uint32_t seat_ = 0;
  std::uint32_t slot_ = 0;
  std::uint32_t checkpoint_slot_ = 0;
};

}  // namespace candor
