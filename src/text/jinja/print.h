#pragma once

#include <optional>

#include "text/jinja/budget.h"

namespace candor::jinja {

// Python's str(): a string value, which is markup if `value` is.
Value to_string(const Value& value, Budget& budget);
// Python's repr().
MarkedText to_repr(const Value& value, Budget& budget);

struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<MarkedText> indent;
  MarkedText item_separator;
  MarkedText key_separator;
};

// Python's json.dumps().
MarkedText to_json(const Value& value, const JsonStyle& style, Budget& budget);

// Python's `format % arguments`, for %s, %d and %%.
MarkedText format_percent(const MarkedText& format, const List& arguments, Budget& budget);
// Python's str.format(), for {}, {0} and {name}.
MarkedText format_braces(const MarkedText& format, const List& positional, const Dict& keywords, Budget& budget);

}  // namespace candor::jinja
