#pragma once

#include <cstddef>
#include <string_view>

#include "base/function_ref.h"

namespace candor {

struct BertNormalization {
  bool lowercase = true;
  bool strip_accents = true;
};

// Cuts text as the BertNormalizer and BertPreTokenizer of Hugging Face's `tokenizers` do. Spaces part words, and each
// punctuation mark and Chinese character is a word. Control characters and bytes that are not UTF-8 vanish.
void split_bert_words(std::string_view text, BertNormalization normalization,
                      FunctionRef<void(std::string_view word, std::size_t characters)> visit);

}  // namespace candor
