#include <array>
#include <cmath>

#include "base/from_chars.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/letter_case.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

// The filters of strings and numbers.
namespace candor::jinja {
namespace {

Value default_filter(const Value& value, Call& call) {
  const Value fallback = call.take("default_value", "");
  const bool if_false = call.take("boolean", false).truthy();
  return value.is(Kind::undefined) || (if_false && !value.truthy()) ? fallback : value;
}

Value length_filter(const Value& value, Call& /*call*/) { return length(value); }

template <LetterCase letter_case>
Value case_filter(const Value& value, Call& call) {
  return Value(change_case(to_string(value, call.budget()).text(), letter_case, call.budget()))
      .with_markup(value.is_markup() && letter_case != LetterCase::jinja_title);
}

Value trim_filter(const Value& value, Call& call) {
  return Value(strip(to_string(value, call.budget()).text(), call.take("chars", nullptr), Ends::both, call.budget()))
      .with_markup(value.is_markup());
}

Value escape_filter(const Value& value, Call& call) {
  return value.is_markup()
             ? value
             : Value(escape_html(to_string(value, call.budget()).text(), call.budget())).with_markup(true);
}

Value replace_filter(const Value& value, Call& call) {
  Budget& budget = call.budget();
  const Value from = to_string(call.take("old"), budget);
  const Value to = to_string(call.take("new"), budget);
  const Value count = call.take("count", nullptr);
  return replace(to_string(value, budget).text(), from, to.text(), count.is(Kind::none) ? -1 : count.integer(), budget);
}

Value format_filter(const Value& value, Call& call) {
  return calculate("%", to_string(value, call.budget()), Value(call.take_positional(), Kind::tuple), call.budget());
}

// `width` is a number of spaces, or the text itself.
MarkedText indentation(const Value& width, Budget& budget) {
  return (width.is(Kind::string) ? width : calculate("*", Value::template_text(" "), width, budget)).text();
}

Value indent_filter(const Value& value, Call& call) {
  const Value margin = indentation(call.take("width", 4), call.budget());
  const bool first = call.take("first", false).truthy();
  const bool blank = call.take("blank", false).truthy();
  MarkedText text = value.text();
  text.append("\n");
  MarkedText out;
  const List lines = split_lines(text, call.budget());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    call.budget().spend_on(margin);
    if (i > 0) out.append("\n");
    if (i == 0 ? first : blank || lines[i].truthy()) out.append(margin.text());
    out.append(lines[i].text());
  }
  return Value(std::move(out)).with_markup(value.is_markup());
}

// transformers' own, which is json.dumps.
Value tojson_filter(const Value& value, Call& call) {
  JsonStyle style{.ensure_ascii = call.take("ensure_ascii", false).truthy()};
  if (const Value indent = call.take("indent", nullptr); !indent.is(Kind::none))
    style.indent = indentation(indent, call.budget());
  List separators = {Value::template_text(style.indent ? "," : ", "), Value::template_text(": ")};
  if (const Value given = call.take("separators", nullptr); !given.is(Kind::none))
    separators = iterate(given, call.budget());
  if (separators.size() != 2) throw Error("separators must be a pair");
  for (const Value& separator : separators) call.budget().spend_on(separator);
  style.item_separator = separators[0].text();
  style.key_separator = separators[1].text();
  style.sort_keys = call.take("sort_keys", false).truthy();
  return to_json(value, style, call.budget());
}

// The number that all of `text` spells, if it does.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  text.remove_prefix(leading_space_bytes(text));
  text.remove_suffix(trailing_space_bytes(text));
  // Python also reads underscores, and the digits of other scripts.
  if (std::any_of(text.begin(), text.end(), [](unsigned char c) { return c == '_' || c >= 0x80; })) {
    throw unsupported(fmt::format("reading a number from {}", quote(text)));
  }
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = from_chars(text.data(), text.data() + text.size(), number);
  if (end != text.data() + text.size() || error == std::errc::invalid_argument || text.ends_with(')'))
    return std::nullopt;
  if (error != std::errc{}) throw unsupported(fmt::format("a number as large or small as {}", quote(text)));
  return number;
}

std::optional<double> to_real(const Value& value) {
  if (value.is(Kind::string)) return parse_number<double>(value.view());
  return value.is_number() || value.is(Kind::undefined) ? std::optional(value.real()) : std::nullopt;
}

Value float_filter(const Value& value, Call& call) {
  const Value fallback = call.take("default", 0.0);
  const auto real = to_real(value);
  return real ? Value(*real) : fallback;
}

Value int_filter(const Value& value, Call& call) {
  Value fallback = call.take("default", 0);
  if (value.is_whole()) return value.integer();
  if (const auto whole = value.is(Kind::string) ? parse_number<std::int64_t>(value.view()) : std::nullopt)
    return *whole;
  const auto real = to_real(value);
  if (!real || std::isnan(*real)) return fallback;
  if (std::fabs(*real) >= 0x1p63) throw unsupported("an integer of more than 64 bits");
  return static_cast<std::int64_t>(*real);
}

Value round_filter(const Value& value, Call& call) {
  const std::int64_t digits = call.take("precision", 0).integer();
  if (digits < 0 || digits > 100) throw unsupported(fmt::format("a precision of {}", digits));
  if (value.is_whole()) return value.integer();
  const std::string text = fmt::format("{:.{}f}", value.real(), digits);
  call.budget().spend(text.size());
  return parse_number<double>(text).value_or(value.real());
}

Value abs_filter(const Value& value, Call& /*call*/) {
  if (!value.is_whole()) return std::fabs(value.real());
  return value.integer() < 0 ? negate(value) : Value(value.integer());
}

constexpr std::array scalar_filters = {
    Builtin{"abs", abs_filter},
    Builtin{"capitalize", case_filter<LetterCase::capitalized>},
    Builtin{"count", length_filter},
    Builtin{"d", default_filter},
    Builtin{"default", default_filter},
    Builtin{"e", escape_filter},
    Builtin{"escape", escape_filter},
    Builtin{"float", float_filter},
    Builtin{"format", format_filter},
    Builtin{"indent", indent_filter},
    Builtin{"int", int_filter},
    Builtin{"length", length_filter},
    Builtin{"lower", case_filter<LetterCase::lower>},
    Builtin{"replace", replace_filter},
    Builtin{"round", round_filter},
    Builtin{"safe", [](const Value& value, Call& call) { return to_string(value, call.budget()).with_markup(true); }},
    Builtin{"string", [](const Value& value, Call& call) { return to_string(value, call.budget()); }},
    Builtin{"title", case_filter<LetterCase::jinja_title>},
    Builtin{"tojson", tojson_filter},
    Builtin{"trim", trim_filter},
    Builtin{"upper", case_filter<LetterCase::upper>},
};

}  // namespace

Value apply_filter(std::string_view name, const Value& subject, Call& call) {
  const Builtin* filter = find_builtin(scalar_filters, name);
  if (filter == nullptr) filter = find_builtin(sequence_filters(), name);
  if (filter == nullptr) throw unsupported(fmt::format("the filter {}", quote(name)));
  call.budget().spend_on(subject);
  try {
    Value result = filter->apply(subject, call);
    call.finish();
    call.budget().spend_on(result);
    return result;
  } catch (const Error& error) {
    throw error.about(name);
  }
}

}  // namespace candor::jinja
