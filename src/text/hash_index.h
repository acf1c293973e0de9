#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace candor {

// Finds entries of an array that lies elsewhere, by open addressing. It is one allocation, where std::unordered_map
// would make one for each of a vocabulary's 300,000 tokens and merges at every start.
class HashIndex {
 public:
  explicit HashIndex(std::size_t capacity = 0) : slots_(std::bit_ceil(2 * capacity + 1)) {}

  // `matches(entry)` says whether that entry is the one sought.
  template <class Matches>
  std::optional<std::uint32_t> find(std::uint64_t hash, const Matches& matches) const {
    const Slot& slot = slots_[probe(hash, matches)];
    return slot.entry == vacant ? std::nullopt : std::optional(slot.entry);
  }

  // False, with nothing changed, if a matching entry is there.
  template <class Matches>
  bool insert(std::uint64_t hash, std::uint32_t entry, const Matches& matches) {
    Slot& slot = slots_[probe(hash, matches)];
    if (slot.entry != vacant) return false;
    slot = {entry, tag(hash)};
    return true;
  }

 private:
  static constexpr std::uint32_t vacant = UINT32_MAX;

  struct Slot {
    std::uint32_t entry = vacant;
    std::uint32_t tag = 0;
  };

  // Fibonacci hashing, so that a pair of small numbers is good enough as a hash.
  static std::uint32_t tag(std::uint64_t hash) { return static_cast<std::uint32_t>(hash * 0x9E3779B97F4A7C15 >> 32); }

  template <class Matches>
  std::size_t probe(std::uint64_t hash, const Matches& matches) const {
    const std::uint32_t sought = tag(hash);
    std::size_t at = std::uint64_t{sought} * slots_.size() >> 32;
    while (slots_[at].entry != vacant && !(slots_[at].tag == sought && matches(slots_[at].entry))) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return at;
  }

  std::vector<Slot> slots_;
};

}  // namespace candor
