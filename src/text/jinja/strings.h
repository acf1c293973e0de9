#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "text/jinja/budget.h"
#include "text/marked_text.h"
#include "text/utf8.h"

// Python's operations on str. They count in characters, a byte that is not UTF-8 being one, and keep origins.
namespace candor::jinja {

bool is_space(char32_t code);
std::size_t leading_space_bytes(std::string_view text);
std::size_t trailing_space_bytes(std::string_view text);
std::size_t count_characters(std::string_view text);

// Replaces each character by what `write(character, offset, out)` puts in `out`, which holds its bytes at first.
MarkedText map_characters(const MarkedText& text, Budget& budget,
                          FunctionRef<void(char32_t, std::size_t, std::string&)> write);

// Pays for the worst that searching all of `text` for `sought` can cost.
void spend_on_search(std::string_view text, std::string_view sought, Budget& budget);

enum class Ends { left, right, both };
// `characters` is a string, or none for white space.
MarkedText strip(const MarkedText& text, const Value& characters, Ends ends, Budget& budget);
// `separator` is a string, or none for runs of white space. A negative `max_splits` is no limit.
List split(const MarkedText& text, const Value& separator, std::int64_t max_splits, Budget& budget);
List split_from_right(const MarkedText& text, const MarkedText& separator, std::int64_t max_splits, Budget& budget);
List split_lines(const MarkedText& text, Budget& budget);
List characters(const MarkedText& text, Budget& budget);
MarkedText join(const List& strings, const MarkedText& separator, Budget& budget);
MarkedText replace(const MarkedText& text, const Value& from, const MarkedText& to, std::int64_t count, Budget& budget);
MarkedText escape_html(const MarkedText& text, Budget& budget);

}  // namespace candor::jinja
