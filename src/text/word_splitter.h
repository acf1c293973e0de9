#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "text/pre_tokenizer.h"

namespace candor {

// Runs a pre-tokenizer's patterns.
class WordSplitter {
 public:
  using Visit = FunctionRef<void(std::string_view word)>;

  explicit WordSplitter(const PreTokenizer& pre_tokenizer);
  ~WordSplitter();

  // The words, in order, add up to `text`. A byte that is not UTF-8 is a word by itself.
  void split(std::string_view text, Visit visit) const;

 private:
  struct Pattern;
  struct Match;

  void split_from(std::size_t stage, std::string_view text, const Match& match, Visit visit) const;

  std::vector<Pattern> patterns_;
};

}  // namespace candor
