#include "text/jinja/strings.h"

#include <algorithm>

#include "text/jinja/call.h"

namespace candor::jinja {
namespace {

constexpr auto npos = std::string_view::npos;

// A string of its own costs several allocations.
constexpr std::uint64_t steps_per_piece = 4;

template <class Predicate>
std::size_t leading_bytes(std::string_view text, const Predicate& accepts) {
  std::size_t at = 0;
  while (at < text.size()) {
    const Character character = first_character(text.substr(at));
    if (!accepts(character.code)) break;
    at += character.bytes;
  }
  return at;
}

template <class Predicate>
std::size_t trailing_bytes(std::string_view text, const Predicate& accepts) {
  std::size_t end = text.size();
  while (end > 0) {
    const Character character = last_character(text.substr(0, end));
    if (!accepts(character.code)) break;
    end -= character.bytes;
  }
  return text.size() - end;
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

void add_piece(List& pieces, const MarkedText& text, std::size_t begin, std::size_t end, Budget& budget) {
  budget.spend(steps_per_piece);
  budget.spend_on(pieces.emplace_back(text.slice(begin, end)));
}

List split_at_spaces(const MarkedText& text, std::int64_t max_splits, Budget& budget) {
  budget.spend_on_characters(text);
  List pieces;
  for (std::size_t at = leading_space_bytes(text.view()); at < text.size(); --max_splits) {
    const std::string_view rest = text.view().substr(at);
    const std::size_t bytes =
        max_splits == 0 ? rest.size() : leading_bytes(rest, [](char32_t code) { return !is_space(code); });
    add_piece(pieces, text, at, at + bytes, budget);
    at += bytes + leading_space_bytes(rest.substr(bytes));
  }
  return pieces;
}

void check_separator(const MarkedText& text, std::string_view separator, Budget& budget) {
  if (separator.empty()) throw Error("the separator is empty");
  spend_on_search(text.view(), separator, budget);
}

}  // namespace

bool is_space(char32_t code) {
  return is_line_break(code) || code == ' ' || code == '\t' || code == 0x1F || code == 0xA0 || code == 0x1680 ||
         (code >= 0x2000 && code <= 0x200A) || code == 0x202F || code == 0x205F || code == 0x3000;
}

std::size_t leading_space_bytes(std::string_view text) { return leading_bytes(text, is_space); }
std::size_t trailing_space_bytes(std::string_view text) { return trailing_bytes(text, is_space); }

std::size_t count_characters(std::string_view text) {
  std::size_t count = 0;
  for (; !text.empty(); ++count) text.remove_prefix(first_character(text).bytes);
  return count;
}

MarkedText map_characters(const MarkedText& text, Budget& budget,
                          FunctionRef<void(char32_t, std::size_t, std::string&)> write) {
  budget.spend_on_characters(text);
  MarkedText result;
  std::string out;
  for (std::size_t at = 0; at < text.size();) {
    const Character character = first_character(text.view().substr(at));
    out = text.view().substr(at, character.bytes);
    if (character.code != Character::invalid) write(character.code, at, out);
    result.append(out, text.origin(at, at + character.bytes));
    at += character.bytes;
  }
  return result;
}

void spend_on_search(std::string_view text, std::string_view sought, Budget& budget) {
  budget.spend(1 + text.size() * (1 + sought.size() / 64) / Budget::bytes_per_step);
}

MarkedText strip(const MarkedText& text, const Value& characters, Ends ends, Budget& budget) {
  if (!characters.is(Kind::none) && !characters.is(Kind::string)) characters.fail_as_not("a string");
  const auto strips = [&](char32_t code) {
    budget.spend_on(characters);
    if (characters.is(Kind::none)) return is_space(code);
    return code != Character::invalid && characters.view().find(to_utf8(code)) != npos;
  };
  const std::size_t begin = ends == Ends::right ? 0 : leading_bytes(text.view(), strips);
  return text.slice(begin, text.size() - (ends == Ends::left ? 0 : trailing_bytes(text.view().substr(begin), strips)));
}

List split(const MarkedText& text, const Value& separator, std::int64_t max_splits, Budget& budget) {
  max_splits = std::max<std::int64_t>(max_splits, -1);
  if (separator.is(Kind::none)) return split_at_spaces(text, max_splits, budget);
  check_separator(text, separator.view(), budget);
  List pieces;
  std::size_t begin = 0;
  for (std::size_t end = 0; max_splits != 0 && (end = text.view().find(separator.view(), begin)) != npos;
       --max_splits) {
    add_piece(pieces, text, begin, end, budget);
    begin = end + separator.view().size();
  }
  add_piece(pieces, text, begin, text.size(), budget);
  return pieces;
}

List split_from_right(const MarkedText& text, const MarkedText& separator, std::int64_t max_splits, Budget& budget) {
  max_splits = std::max<std::int64_t>(max_splits, -1);
  check_separator(text, separator.view(), budget);
  budget.spend_on_characters(text);
  List pieces;
  std::size_t end = text.size();
  for (std::size_t at = 0; max_splits != 0 && (at = text.view().substr(0, end).rfind(separator.view())) != npos;
       --max_splits) {
    add_piece(pieces, text, at + separator.size(), end, budget);
    end = at;
  }
  add_piece(pieces, text, 0, end, budget);
  std::reverse(pieces.begin(), pieces.end());
  return pieces;
}

List split_lines(const MarkedText& text, Budget& budget) {
  budget.spend_on_characters(text);
  List lines;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end =
        at + leading_bytes(text.view().substr(at), [](char32_t code) { return !is_line_break(code); });
    add_piece(lines, text, at, end, budget);
    const std::string_view rest = text.view().substr(end);
    if (rest.empty()) break;
    at = end + (rest.starts_with("\r\n") ? 2 : first_character(rest).bytes);
  }
  return lines;
}

List characters(const MarkedText& text, Budget& budget) {
  List pieces;
  for (std::size_t at = 0; at < text.size(); at += pieces.back().view().size()) {
    add_piece(pieces, text, at, at + first_character(text.view().substr(at)).bytes, budget);
  }
  return pieces;
}

MarkedText join(const List& strings, const MarkedText& separator, Budget& budget) {
  MarkedText result;
  for (const Value& string : strings) {
    budget.spend_on(string);
    budget.spend(separator.memory_bytes() / Budget::bytes_per_step);
    if (&string != strings.data()) result.append(separator);
    result.append(string.text());
  }
  return result;
}

MarkedText replace(const MarkedText& text, const Value& from, const MarkedText& to, std::int64_t count,
                   Budget& budget) {
  if (from.view().empty()) throw unsupported("replacing the empty string");
  return join(split(text, from, count, budget), to, budget);
}

MarkedText escape_html(const MarkedText& text, Budget& budget) {
  return map_characters(text, budget, [](char32_t code, std::size_t, std::string& out) {
    if (code == '&') out = "&amp;";
    if (code == '<') out = "&lt;";
    if (code == '>') out = "&gt;";
    if (code == '"') out = "&#34;";
    if (code == '\'') out = "&#39;";
  });
}

}  // namespace candor::jinja
