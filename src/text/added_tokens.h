#pragma once

#include <bitset>
#include <optional>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "base/token.h"

namespace candor {

class Vocabulary;

// The control and user-defined tokens, which are found by their spelling before the rest of a text is encoded.
class AddedTokens {
 public:
  // `vocabulary` must outlive the object.
  explicit AddedTokens(const Vocabulary& vocabulary);

  // The longest that starts `text` and is `allowed`.
  std::optional<Token> longest_prefix(std::string_view text, FunctionRef<bool(Token)> allowed) const;

 private:
  struct Entry {
    std::string_view spelling;
    Token token;
  };

  std::vector<Entry> entries_;  // Sorted by spelling.
  std::bitset<256> first_bytes_;
};

}  // namespace candor
