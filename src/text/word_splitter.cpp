#include "text/word_splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>
#include <string>

#include "base/error.h"
#include "text/utf8.h"

namespace candor {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Error pcre2_error(int code) {
  std::array<char, 256> message{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  return Error(fmt::format("the pre-tokenizer failed: {}", message.data()));
}

// The models were trained with \s as Unicode's White_Space, to which PCRE2 adds U+180E.
std::string with_unicode_white_space(std::string_view pattern) {
  std::string result;
  for (const char c : pattern) {
    if (result.ends_with('\\') && (c == 's' || c == 'S')) {
      result += c == 's' ? "p{White_Space}" : "P{White_Space}";
    } else {
      result += c;
    }
  }
  return result;
}

}  // namespace

struct WordSplitter::Pattern {
  Owned<pcre2_code> code;
};

struct WordSplitter::Match {
  Owned<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

WordSplitter::WordSplitter(const PreTokenizer& pre_tokenizer) {
  for (const std::string_view pattern : pre_tokenizer.patterns) {
    const std::string source = with_unicode_white_space(pattern);
    int error = 0;
    PCRE2_SIZE offset = 0;
    Owned<pcre2_code> code(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                         PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr),
                           pcre2_code_free);
    if (!code) throw pcre2_error(error);
    // Where the system forbids generated code, pcre2_match interprets the pattern, with the same results.
    pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
    patterns_.push_back({std::move(code)});
  }
}

WordSplitter::~WordSplitter() = default;

void WordSplitter::split(std::string_view text, Visit visit) const {
  const Match match;
  if (!match.data || !match.context) throw std::bad_alloc();
  // The default limit guards against runaway patterns; ours backtrack once over a run, however long that is.
  pcre2_set_match_limit(match.context.get(), UINT32_MAX);

  // Checking here, once, spares PCRE2 from checking the rest of the text at every match.
  std::size_t valid_from = 0;
  for (std::size_t at = 0; at < text.size();) {
    const Character character = first_character(text.substr(at));
    if (character.code == Character::invalid) {
      split_from(0, text.substr(valid_from, at - valid_from), match, visit);
      visit(text.substr(at, 1));
      valid_from = at + 1;
    }
    at += character.bytes;
  }
  split_from(0, text.substr(valid_from), match, visit);
}

void WordSplitter::split_from(std::size_t stage, std::string_view text, const Match& match, Visit visit) const {
  if (text.empty()) return;
  if (stage == patterns_.size()) return visit(text);
  std::size_t done = 0;
  while (done < text.size()) {
    const int result = pcre2_match(patterns_[stage].code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                   done, PCRE2_NO_UTF_CHECK, match.data.get(), match.context.get());
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) throw pcre2_error(result);
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.data.get());
    const std::size_t begin = bounds[0];
    const std::size_t end = bounds[1];
    split_from(stage + 1, text.substr(done, begin - done), match, visit);
    split_from(stage + 1, text.substr(begin, end - begin), match, visit);
    done = end;
  }
  split_from(stage + 1, text.substr(done), match, visit);
}

}  // namespace candor
