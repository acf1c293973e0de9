#include "text/added_tokens.h"

#include <algorithm>

#include "text/vocabulary.h"

namespace candor {

AddedTokens::AddedTokens(const Vocabulary& vocabulary) {
  for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token) {
    if (!vocabulary.is_control(token) && vocabulary.kind(token) != TokenKind::user_defined) continue;
    entries_.push_back({vocabulary.spelling(token), token});
    first_bytes_.set(static_cast<unsigned char>(vocabulary.spelling(token).front()));
  }
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) { return a.spelling < b.spelling; });
}

std::optional<Token> AddedTokens::longest_prefix(std::string_view text, FunctionRef<bool(Token)> allowed) const {
  if (!first_bytes_[static_cast<unsigned char>(text.front())]) return std::nullopt;
  std::optional<Token> longest;
  // [first, last) are longer than `at` bytes, and those bytes are the text's.
  auto first = entries_.begin();
  auto last = entries_.end();
  for (std::size_t at = 0; at < text.size() && first != last; ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    first = std::partition_point(first, last,
                                 [&](const Entry& e) { return static_cast<unsigned char>(e.spelling[at]) < byte; });
    last = std::partition_point(first, last, [&](const Entry& e) { return e.spelling[at] == text[at]; });
    if (first == last || first->spelling.size() != at + 1) continue;
    if (allowed(first->token)) longest = first->token;
    ++first;
  }
  return longest;
}

}  // namespace candor
