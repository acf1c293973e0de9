#include "text/jinja/letter_case.h"

#include <utf8proc.h>

#include <array>

#include "text/jinja/call.h"
#include "text/jinja/strings.h"

// utf8proc maps one character to one. Python also follows Unicode's SpecialCasing.txt, which is derived here.
namespace candor::jinja {
namespace {

constexpr char32_t capital_sigma = 0x3A3;
constexpr char32_t capital_i_with_dot = 0x130;

utf8proc_category_t category(char32_t code) { return utf8proc_category(static_cast<utf8proc_int32_t>(code)); }

bool is_cased(char32_t code) {
  return category(code) >= UTF8PROC_CATEGORY_LU && category(code) <= UTF8PROC_CATEGORY_LT;
}

bool is_case_ignorable(char32_t code) {
  const auto kind = category(code);
  return kind == UTF8PROC_CATEGORY_MN || kind == UTF8PROC_CATEGORY_ME || kind == UTF8PROC_CATEGORY_CF ||
         kind == UTF8PROC_CATEGORY_LM || kind == UTF8PROC_CATEGORY_SK ||
         std::u32string_view(U"'.:\u00B7\u0387\u2018\u2019").find(code) != std::u32string_view::npos;
}

// Whether the sigma between these two texts ends a word.
bool is_final(std::string_view before, std::string_view after) {
  while (!before.empty() && is_case_ignorable(last_character(before).code))
    before.remove_suffix(last_character(before).bytes);
  while (!after.empty() && is_case_ignorable(first_character(after).code))
    after.remove_prefix(first_character(after).bytes);
  return !before.empty() && is_cased(last_character(before).code) &&
         (after.empty() || !is_cased(first_character(after).code));
}

std::string lower(char32_t code, std::string_view text, std::size_t at) {
  if (code == capital_i_with_dot) return "i\u0307";
  if (code == capital_sigma && is_final(text.substr(0, at), text.substr(at + 2))) return "\u03C2";
  return to_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
}

// A letter whose capital form is several characters, as with ß and ligatures, also folds to several.
std::string upper(char32_t code) {
  if (category(code) == UTF8PROC_CATEGORY_LU) return to_utf8(code);
  std::array<utf8proc_int32_t, 4> folded{};
  const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), folded.data(), folded.size(),
                                             UTF8PROC_CASEFOLD, nullptr);
  if (count <= 1) return to_utf8(utf8proc_toupper(static_cast<utf8proc_int32_t>(code)));
  std::string result;
  for (utf8proc_ssize_t i = 0; i < count; ++i) result += to_utf8(utf8proc_toupper(folded.at(i)));
  return result;
}

std::string title(char32_t code) {
  if (count_characters(upper(code)) > 1) throw unsupported(fmt::format("the title case of {}", to_utf8(code)));
  return to_utf8(utf8proc_totitle(static_cast<utf8proc_int32_t>(code)));
}

bool starts_word(std::string_view before, LetterCase letter_case) {
  if (before.empty()) return true;
  const char32_t previous = last_character(before).code;
  if (letter_case == LetterCase::python_title) return !is_cased(previous);
  return letter_case == LetterCase::jinja_title &&
         (is_space(previous) || std::u32string_view(U"-({[<").find(previous) != std::u32string_view::npos);
}

}  // namespace

MarkedText change_case(const MarkedText& text, LetterCase letter_case, Budget& budget) {
  return map_characters(text, budget, [&](char32_t code, std::size_t at, std::string& out) {
    if (letter_case == LetterCase::upper) {
      out = upper(code);
    } else if (letter_case != LetterCase::lower && starts_word(text.view().substr(0, at), letter_case)) {
      out = letter_case == LetterCase::jinja_title ? upper(code) : title(code);
    } else if (letter_case == LetterCase::jinja_title && code == capital_sigma) {
      throw unsupported("a capital sigma inside a word");
    } else {
      out = lower(code, text.view(), at);
    }
  });
}

}  // namespace candor::jinja
