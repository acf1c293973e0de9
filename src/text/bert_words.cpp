#include "text/bert_words.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>

#include "text/utf8.h"

namespace candor {
namespace {

using Code = utf8proc_int32_t;

// As in `tokenizers`, which the models' users go by: Google's original has 0x2B820 for 0x2B920.
constexpr std::array<std::pair<Code, Code>, 7> chinese_ranges = {{{0x3400, 0x4DBF},
                                                                  {0x4E00, 0x9FFF},
                                                                  {0xF900, 0xFAFF},
                                                                  {0x20000, 0x2A6DF},
                                                                  {0x2A700, 0x2B81F},
                                                                  {0x2B920, 0x2CEAF},
                                                                  {0x2F800, 0x2FA1F}}};

bool is_between(Code code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

bool is_space(Code code) {
  return code == '\t' || code == '\n' || code == '\r' || is_between(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_invisible(Code code) {
  return code == static_cast<Code>(Character::invalid) || code == 0xFFFD ||
         is_between(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

// ASCII's symbols, such as $ and +, count as punctuation.
bool stands_alone(Code code) {
  return is_between(code, UTF8PROC_CATEGORY_PC, code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO) ||
         std::any_of(chinese_ranges.begin(), chinese_ranges.end(),
                     [&](const auto& range) { return code >= range.first && code <= range.second; });
}

// What one character becomes. None decomposes canonically into more than four.
std::span<Code> normalize(Code code, BertNormalization normalization, std::array<Code, 4>& room) {
  room[0] = code;
  std::span<Code> codes(room.data(), 1);
  // The only capital whose small form is two characters is İ, and they are those of its decomposition.
  if (normalization.strip_accents || (normalization.lowercase && code == 0x130)) {
    const auto count = utf8proc_decompose_char(code, room.data(), room.size(), UTF8PROC_DECOMPOSE, nullptr);
    codes = {room.data(), std::min(static_cast<std::size_t>(count), room.size())};
  }
  if (normalization.strip_accents) {
    const auto is_accent = [](Code part) { return utf8proc_category(part) == UTF8PROC_CATEGORY_MN; };
    codes = {codes.begin(), std::remove_if(codes.begin(), codes.end(), is_accent)};
  }
  if (normalization.lowercase) std::transform(codes.begin(), codes.end(), codes.begin(), utf8proc_tolower);
  return codes;
}

}  // namespace

void split_bert_words(std::string_view text, BertNormalization normalization,
                      FunctionRef<void(std::string_view word, std::size_t characters)> visit) {
  std::string word;
  std::size_t characters = 0;
  const auto end_word = [&] {
    if (characters > 0) visit(word, std::exchange(characters, 0));
    word.clear();
  };
  std::array<Code, 4> room{};
  while (!text.empty()) {
    const Character character = first_character(text);
    text.remove_prefix(character.bytes);
    const auto given = static_cast<Code>(character.code);
    if (is_space(given)) {
      end_word();
    } else if (!is_invisible(given)) {
      for (const Code code : normalize(given, normalization, room)) {
        const bool alone = stands_alone(code);
        if (alone) end_word();
        word += to_utf8(code);
        ++characters;
        if (alone) end_word();
      }
    }
  }
  end_word();
}

}  // namespace candor
