#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/token.h"

namespace candor {

// Hands out the page numbers of the KV caches. It knows no device.
class PagePool {
 public:
  explicit PagePool(std::uint32_t pages);

  std::size_t free_pages() const { return free_.size(); }
  // The lowest free page, so that a sequence's pages tend to be adjacent and unused memory stays untouched.
  std::uint32_t take();
  void give_back(std::uint32_t page) noexcept;

 private:
  std::vector<std::uint32_t> free_;  // A min-heap.
};

// The tokens of one text that the model has seen, and the pages that hold their keys and values.
class Sequence {
 public:
  explicit Sequence(PagePool& pool) : pool_(&pool) {}
  Sequence(Sequence&& other) noexcept = default;
  Sequence& operator=(Sequence&&) = delete;
  ~Sequence() { rewind(0); }

  std::span<const Token> tokens() const { return tokens_; }
  const std::vector<std::uint32_t>& pages() const { return pages_; }

  // Forgets all but the first `length` tokens.
  void rewind(std::size_t length) noexcept;

  // For the engine, which evaluates what it appends.
  std::size_t pages_needed_for(std::size_t more_tokens) const;
  void append(std::span<const Token> tokens);

 private:
  PagePool* pool_;
  std::vector<Token> tokens_;
  std::vector<std::uint32_t> pages_;
};

}  // namespace candor
