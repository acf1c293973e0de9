#include "text/go_template/scanner.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/from_chars.h"
#include "text/utf8.h"

namespace candor::go_template {
namespace {

constexpr std::string_view spaces = " \t\r\n";
constexpr std::size_t npos = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (c & 0x80) != 0; }
bool is_in_name(char c) { return is_letter(c) || is_digit(c); }
bool has_space_at(std::string_view text, std::size_t at) { return at < text.size() && spaces.find(text[at]) != npos; }

// Without the space, the hyphen is a number's sign.
bool opens_with_trim(std::string_view text) { return text.starts_with("{{-") && has_space_at(text, 3); }
bool closes_with_trim(std::string_view text) { return has_space_at(text, 0) && text.substr(1).starts_with("-}}"); }

template <typename Number, typename... Base>
bool read_whole(std::string_view text, Number& number, Base... base) {
  const auto [end, error] = from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

std::string_view Scanner::advance(std::size_t bytes) {
  const std::string_view taken = rest_.substr(0, bytes);
  line_ += static_cast<int>(std::ranges::count(taken, '\n'));
  rest_.remove_prefix(taken.size());
  return taken;
}

std::string_view Scanner::text() {
  if (std::exchange(trim_next_, false)) advance(rest_.find_first_not_of(spaces));
  const std::string_view text = advance(rest_.find("{{"));
  return opens_with_trim(rest_) ? text.substr(0, text.find_last_not_of(spaces) + 1) : text;
}

bool Scanner::open_action() { return !advance(opens_with_trim(rest_) ? 4 : 2).empty(); }

bool Scanner::take_comment() {
  if (!take("/*")) return false;
  const std::size_t end = rest_.find("*/");
  if (end == npos) throw Error("a comment is not closed");
  advance(end + 2);
  close_action();
  return true;
}

bool Scanner::at_close() const { return rest_.starts_with("}}") || closes_with_trim(rest_); }

void Scanner::close_action() {
  skip_space();
  if (!at_close()) fail_as_unexpected();
  trim_next_ = closes_with_trim(rest_);
  advance(trim_next_ ? 4 : 2);
}

bool Scanner::skip_space() {
  bool skipped = false;
  for (; has_space_at(rest_, 0) && !closes_with_trim(rest_); advance(1)) skipped = true;
  return skipped;
}

bool Scanner::take(std::string_view symbol) { return rest_.starts_with(symbol) && !advance(symbol.size()).empty(); }

bool Scanner::take_word(std::string_view word) {
  return (rest_.size() <= word.size() || !is_in_name(rest_[word.size()])) && take(word);
}

std::string_view Scanner::name() { return advance(std::ranges::find_if_not(rest_, is_in_name) - rest_.begin()); }

bool Scanner::at_field() const { return peek() == '.' && rest_.size() > 1 && is_letter(rest_[1]); }

bool Scanner::at_literal() const {
  if (peek() == '.') return rest_.size() > 1 && is_digit(rest_[1]);
  return is_digit(peek()) || std::string_view("\"`'+-").find(peek()) != npos;
}

Value Scanner::literal() {
  if (peek() == '"' || peek() == '`') return {quoted(peek()), Origin::chat_template};
  if (peek() != '\'') return number();
  const std::string text = quoted('\'');
  if (text.empty() || first_character(text).bytes != text.size())
    throw Error(fmt::format("{} is not one character", quote(text)), "write a string in double quotes");
  return Value(std::int64_t{text.size() == 1 ? static_cast<unsigned char>(text[0]) : first_character(text).code});
}

std::string Scanner::quoted(char mark) {
  const bool raw = mark == '`';
  std::string text;
  for (advance(1); peek() != mark;) {
    if (rest_.empty() || (peek() == '\n' && !raw)) throw Error("a string is not closed");
    if (!raw && take("\\")) {
      text += escape();
    } else {
      text += advance(1);
    }
  }
  advance(1);
  return text;
}

std::string Scanner::escape() {
  constexpr std::string_view letters = "abfnrtv\\\"'", meanings = "\a\b\f\n\r\t\v\\\"'";
  const char letter = peek();
  const bool is_octal = is_digit(letter), is_byte = is_octal || letter == 'x';
  if (!is_octal) advance(1);
  if (letters.find(letter) != npos) return {meanings[letters.find(letter)]};
  const std::size_t digits = is_octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  std::uint32_t code = 0;
  if (!read_whole(advance(digits), code, is_octal ? 8 : 16) || code > (is_byte ? 0xffU : 0x10ffffU))
    throw Error("a string has an invalid escape");
  return is_byte ? std::string{static_cast<char>(code)} : to_utf8(code);
}

Value Scanner::number() {
  const std::string_view text = advance(rest_.find_first_not_of("0123456789abcdefABCDEFxXoO._+-"));
  std::string plain(text);
  std::erase(plain, '_');
  std::string_view digits = plain;
  const bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+')) digits.remove_prefix(1);

  const char prefix = digits.size() > 2 && digits[0] == '0' ? static_cast<char>(digits[1] | 0x20) : '\0';
  const bool has_prefix = prefix == 'x' || prefix == 'o' || prefix == 'b';
  const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : digits.starts_with('0') ? 8 : 10;
  std::int64_t integer = 0;
  if (read_whole(digits.substr(has_prefix ? 2 : 0), integer, base) && integer >= 0)
    return Value(negative ? -integer : integer);
  double real = 0;
  if (digits.find_first_of(".eE") != npos && read_whole(digits, real)) return Value(negative ? -real : real);
  throw Error(fmt::format("{} is not a number", quote(text)));
}

void Scanner::fail_as_unexpected() const {
  if (rest_.empty()) throw Error("an action is not closed");
  throw Error(fmt::format("unexpected {}", quote(rest_.substr(0, std::min<std::size_t>(rest_.find('\n'), 20)))));
}

}  // namespace candor::go_template
