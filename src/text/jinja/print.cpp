#include "text/jinja/print.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "text/jinja/call.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace candor::jinja {
namespace {

constexpr auto npos = std::string_view::npos;

// fmt chooses the same shortest digits as Python, and turns to an exponent at the same sizes.
std::string number_text(const Value& number) {
  if (number.is_whole()) return std::to_string(number.integer());
  if (std::isnan(number.real())) return "nan";
  const std::string text = fmt::format("{}", number.real());
  return text.find_first_of(".ei") == npos ? text + ".0" : text;
}

bool is_printable(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

// `characters[i]` is written as a backslash and `letters[i]`.
bool escape_by_letter(char32_t code, std::u32string_view characters, std::string_view letters, std::string& out) {
  const std::size_t index = characters.find(code);
  if (index != npos) out = {'\\', letters[index]};
  return index != npos;
}

void write_string_repr(const MarkedText& text, MarkedText& out, Budget& budget) {
  const std::string_view mark = text.view().find('\'') != npos && text.view().find('"') == npos ? "\"" : "'";
  out.append(mark);
  out.append(map_characters(text, budget, [&](char32_t code, std::size_t, std::string& escaped) {
    const std::uint32_t number = code;
    if (escaped == mark) escaped.insert(0, "\\");
    if (escape_by_letter(code, U"\\\n\r\t", "\\nrt", escaped) || is_printable(code)) return;
    escaped = code < 0x100     ? fmt::format("\\x{:02x}", number)
              : code < 0x10000 ? fmt::format("\\u{:04x}", number)
                               : fmt::format("\\U{:08x}", number);
  }));
  out.append(mark);
}

void write_repr(const Value& value, MarkedText& out, Budget& budget) {
  budget.spend(1);
  if (value.is(Kind::undefined)) return out.append("Undefined");
  if (value.is(Kind::none)) return out.append("None");
  if (value.is(Kind::boolean)) return out.append(value.truthy() ? "True" : "False");
  if (value.is_number()) return out.append(number_text(value));
  if (value.is(Kind::string) && !value.is_markup()) return write_string_repr(value.text(), out, budget);
  std::string_view separator;
  if (value.is(Kind::dict)) {
    out.append("{");
    for (const auto& [key, item] : value.dict().entries()) {
      out.append(std::exchange(separator, ", "));
      write_repr(key, out, budget);
      out.append(": ");
      write_repr(item, out, budget);
    }
    return out.append("}");
  }
  if (!value.is(Kind::list) && !value.is(Kind::tuple)) {
    throw unsupported(fmt::format("printing a value of type {}", value.is_markup() ? "markup" : value.type_name()));
  }
  out.append(value.is(Kind::list) ? "[" : "(");
  for (const Value& item : value.items()) {
    out.append(std::exchange(separator, ", "));
    write_repr(item, out, budget);
  }
  out.append(value.is(Kind::list) ? "]" : value.items().size() == 1 ? ",)" : ")");
}

struct JsonWriter {
  const JsonStyle& style;
  Budget& budget;
  MarkedText out;

  void write(const Value& value, std::size_t level) {
    budget.spend(1);
    if (value.is(Kind::none)) return out.append("null");
    if (value.is(Kind::boolean)) return out.append(value.truthy() ? "true" : "false");
    if (value.is_number()) {
      if (std::isfinite(value.real())) return out.append(number_text(value));
      return out.append(std::isnan(value.real()) ? "NaN" : value.real() < 0 ? "-Infinity" : "Infinity");
    }
    if (value.is(Kind::string)) return write_string(value.text());
    if (value.is(Kind::dict)) return write_dict(value.dict().entries(), level);
    if (!value.is(Kind::list) && !value.is(Kind::tuple)) value.fail_as_not("something that JSON can hold");
    write_each("[]", value.items().size(), level, [&](std::size_t i) { write(value.items()[i], level + 1); });
  }

  void write_string(const MarkedText& text) {
    out.append("\"");
    out.append(map_characters(text, budget, [&](char32_t code, std::size_t, std::string& escaped) {
      const std::uint32_t number = code;
      if (escape_by_letter(code, U"\"\\\n\r\t\b\f", "\"\\nrtbf", escaped)) return;
      if (code >= ' ' && (code <= '~' || !style.ensure_ascii)) return;
      escaped = code < 0x10000 ? fmt::format("\\u{:04x}", number)
                               : fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (number >> 10), 0xDC00 + (number & 0x3FF));
    }));
    out.append("\"");
  }

  void write_dict(std::vector<Dict::Entry> entries, std::size_t level) {
    if (style.sort_keys) {
      std::sort(entries.begin(), entries.end(),
                [&](const auto& a, const auto& b) { return less(a.first, b.first, budget); });
    }
    write_each("{}", entries.size(), level, [&](std::size_t i) {
      write_string(to_string(entries[i].first, budget).text());
      write_layout(style.key_separator);
      write(entries[i].second, level + 1);
    });
  }

  void write_each(std::string_view brackets, std::size_t count, std::size_t level,
                  FunctionRef<void(std::size_t)> write_item) {
    out.append(brackets.substr(0, 1));
    for (std::size_t i = 0; i < count; ++i) {
      if (i > 0) write_layout(style.item_separator);
      break_line(level + 1);
      write_item(i);
    }
    if (count > 0) break_line(level);
    out.append(brackets.substr(1));
  }

  void break_line(std::size_t level) {
    if (!style.indent) return;
    out.append("\n");
    for (std::size_t i = 0; i < level; ++i) write_layout(*style.indent);
  }

  void write_layout(const MarkedText& text) {
    budget.spend_on_characters(text);
    out.append(text);
  }
};

const Value& argument_at(const List& arguments, std::size_t index) {
  if (index >= arguments.size()) throw Error("the format needs more arguments");
  return arguments[index];
}

}  // namespace

Value to_string(const Value& value, Budget& budget) {
  Value text =
      value.is(Kind::string) ? value : Value(value.is(Kind::undefined) ? MarkedText() : to_repr(value, budget));
  budget.spend_on(text);
  return text;
}

MarkedText to_repr(const Value& value, Budget& budget) {
  MarkedText out;
  write_repr(value, out, budget);
  return out;
}

MarkedText to_json(const Value& value, const JsonStyle& style, Budget& budget) {
  JsonWriter writer{style, budget};
  writer.write(value, 0);
  return std::move(writer.out);
}

MarkedText format_percent(const MarkedText& format, const List& arguments, Budget& budget) {
  budget.spend_on_characters(format);
  MarkedText out;
  std::size_t used = 0;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = format.view().find('%', done)) != npos; done = at + 2) {
    const std::string_view field = format.view().substr(at, 2);
    out.append(format, done, field == "%%" ? at + 1 : at);
    if (field == "%s") {
      out.append(to_string(argument_at(arguments, used++), budget).text());
    } else if (field == "%d") {
      out.append(std::to_string(argument_at(arguments, used++).integer()));
    } else if (field != "%%") {
      throw unsupported(fmt::format("the format {}", quote(format.view())));
    }
  }
  if (used < arguments.size()) throw Error("the format leaves arguments unused");
  out.append(format, done, format.size());
  return out;
}

MarkedText format_braces(const MarkedText& format, const List& positional, const Dict& keywords, Budget& budget) {
  budget.spend_on_characters(format);
  const std::string_view source = format.view();
  MarkedText out;
  std::size_t used = 0;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = source.find_first_of("{}", done)) != npos;) {
    if (source.substr(at, 2) == "{{" || source.substr(at, 2) == "}}") {
      out.append(format, done, at + 1);
      done = at + 2;
      continue;
    }
    const std::size_t close = source.find('}', at);
    if (close == npos || close == at) throw Error(fmt::format("the format {} has an unmatched brace", quote(source)));
    const std::string_view field = source.substr(at + 1, close - at - 1);
    std::size_t index = field.empty() ? used++ : SIZE_MAX;
    const bool is_index =
        std::from_chars(field.data(), field.data() + field.size(), index).ptr == field.data() + field.size();
    const Value* argument = is_index ? &argument_at(positional, index) : keywords.find_name(field);
    if (argument == nullptr) throw unsupported(fmt::format("the format field {}", quote(field)));
    out.append(format, done, at);
    out.append(to_string(*argument, budget).text());
    done = close + 1;
  }
  out.append(format, done, format.size());
  return out;
}

}  // namespace candor::jinja
