#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "text/hash_index.h"
#include "text/merger.h"

namespace candor {

class Metadata;
class Vocabulary;

// tokenizer.ggml.merges, as a MergeRule. No merge arrives at anything but a normal token.
class MergeTable {
 public:
  MergeTable(const Metadata& metadata, const Vocabulary& vocabulary);

  std::optional<Merge> operator()(const Symbol& left, const Symbol& right) const;

 private:
  struct Rule {
    std::uint64_t pair;
    Token result;
  };

  std::vector<Rule> rules_;  // By rank.
  HashIndex by_pair_;
};

}  // namespace candor
