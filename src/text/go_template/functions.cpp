#include "text/go_template/functions.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <compare>
#include <ctime>
#include <string>

#include "base/error.h"
#include "base/local_time.h"

namespace candor::go_template {
namespace {

using Arguments = std::span<const Value>;

std::partial_ordering compare(const Value& a, const Value& b, Budget& budget) {
  if (a.is(Kind::integer) && b.is(Kind::integer)) return a.integer() <=> b.integer();
  if (a.is_number() && b.is_number()) return a.real() <=> b.real();
  if (!a.is(Kind::string) || !b.is(Kind::string))
    throw Error(fmt::format("cannot compare {} with {}", a.type_name(), b.type_name()));
  budget.spend(std::min(a.size(), b.size()) / Budget::bytes_per_step);
  return a.view() <=> b.view();
}

bool equals_any(Arguments arguments, Budget& budget) {
  const Value& a = arguments.front();
  return std::ranges::any_of(arguments.subspan(1), [&](const Value& b) {
    if (a.is(Kind::nil) || b.is(Kind::nil)) return a.kind() == b.kind();
    if (a.is(Kind::boolean) && b.is(Kind::boolean)) return a.truthy() == b.truthy();
    return std::is_eq(compare(a, b, budget));
  });
}

// `index` as a number below `end`.
std::size_t position(const Value& index, std::size_t end) {
  if (index.integer() < 0 || static_cast<std::size_t>(index.integer()) >= end)
    throw Error(fmt::format("the index {} is out of range", index.integer()));
  return static_cast<std::size_t>(index.integer());
}

const Value* look_up(const Value& value, std::string_view name, Budget& budget) {
  budget.spend(1 + value.entries().size() * (8 + name.size()) / (4 * Budget::bytes_per_step));
  return value.find(name);
}

Value index(Arguments arguments, Budget& budget) {
  Value value = arguments.front();
  for (const Value& key : arguments.subspan(1)) {
    if (value.is(Kind::map)) {
      const Value* found = look_up(value, key.view(), budget);
      value = found ? Value(*found) : Value();
    } else if (const std::size_t at = position(key, value.size()); value.is(Kind::string)) {
      value = Value(std::int64_t{static_cast<unsigned char>(value.view()[at])});
    } else {
      value = Value(value.entries()[at].value);
    }
  }
  return value;
}

Value slice(Arguments arguments, Budget& budget) {
  const Value& whole = arguments.front();
  if (!whole.is(Kind::string) && !whole.is(Kind::list)) whole.fail_as_not("a string or a list");
  const std::size_t end = arguments.size() > 2 ? position(arguments[2], whole.size() + 1) : whole.size();
  Value part = whole.slice(arguments.size() > 1 ? position(arguments[1], end + 1) : 0, end);
  if (part.is(Kind::string)) budget.spend(part.text().memory_bytes() / Budget::bytes_per_step);
  return part;
}

// Go's Sprint puts spaces only between values that are not strings, and Sprintln between all.
MarkedText print_all(Arguments arguments, bool as_line, Budget& budget) {
  MarkedText out;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (i > 0 && (as_line || (!arguments[i - 1].is(Kind::string) && !arguments[i].is(Kind::string)))) out.append(" ");
    print(arguments[i], out, budget);
  }
  if (as_line) out.append("\n");
  return out;
}

Value escape(Arguments arguments, Budget& budget, std::string (*replacement)(unsigned char)) {
  const MarkedText text = print_all(arguments, false, budget);
  budget.spend(text.size());
  MarkedText out;
  for (const char byte : text.view()) out.append(replacement(static_cast<unsigned char>(byte)), Origin::message);
  return Value(std::move(out));
}

bool is_among(unsigned char byte, std::string_view set) {
  return set.find(static_cast<char>(byte)) != std::string_view::npos;
}

std::string for_html(unsigned char byte) {
  if (byte == 0) return "\uFFFD";
  if (is_among(byte, "'\"")) return fmt::format("&#{};", byte);
  return byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : byte == '&' ? "&amp;" : std::string{static_cast<char>(byte)};
}

std::string for_javascript(unsigned char byte) {
  if (is_among(byte, "\\'\"")) return {'\\', static_cast<char>(byte)};
  if (byte < 0x20 || is_among(byte, "<>&=")) return fmt::format("\\u{:04X}", byte);
  return {static_cast<char>(byte)};
}

std::string for_query(unsigned char byte) {
  const bool is_letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
  if (is_letter || is_among(byte, "0123456789-_.~")) return {static_cast<char>(byte)};
  return byte == ' ' ? "+" : fmt::format("%{:02X}", byte);
}

Value date(int days_from_today, Budget& budget) {
  budget.spend(100);  // The C library looks at the time zone's file.
  std::tm day = local_time(std::time(nullptr));
  day.tm_mday += days_from_today;
  day.tm_hour = 12;  // So that a change of the clocks cannot move the date.
  std::mktime(&day);
  return {fmt::format("{:04}-{:02}-{:02}", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday), Origin::chat_template};
}

bool is_property(const Value& value) { return value.is(Kind::record) && value.find("AnyOf"); }

std::string typescript_type(const Value& property, Budget& budget) {
  if (!is_property(property)) return "any";
  const Value& alternatives = *property.find("AnyOf");
  std::string all;
  for (const Entry& entry : (alternatives.truthy() ? alternatives : *property.find("Type")).entries()) {
    budget.spend(8);
    if (!all.empty()) all += " | ";
    const std::string_view name = alternatives.truthy() ? "" : entry.value.view();
    if (name == "string" || name == "number" || name == "boolean" || name == "null") {
      all += name;
    } else if (name == "integer") {
      all += "number";
    } else if (name == "array") {
      all += "any[]";
    } else if (name == "object") {
      all += "Record<string, any>";
    } else {
      all += typescript_type(entry.value, budget);
    }
  }
  return all.empty() ? "any" : all;
}

Value last(Arguments arguments, Budget& /*budget*/) { return arguments.back(); }

constexpr std::size_t any = SIZE_MAX;

constexpr auto functions = std::to_array<Function>({
    {"and", 1, any, last, false},
    {"or", 1, any, last, true},
    {"not", 1, 1, [](Arguments a, Budget&) { return Value(!a[0].truthy()); }},
    {"eq", 2, any, [](Arguments a, Budget& b) { return Value(equals_any(a, b)); }},
    {"ne", 2, 2, [](Arguments a, Budget& b) { return Value(!equals_any(a, b)); }},
    {"lt", 2, 2, [](Arguments a, Budget& b) { return Value(std::is_lt(compare(a[0], a[1], b))); }},
    {"le", 2, 2, [](Arguments a, Budget& b) { return Value(std::is_lteq(compare(a[0], a[1], b))); }},
    {"gt", 2, 2, [](Arguments a, Budget& b) { return Value(std::is_gt(compare(a[0], a[1], b))); }},
    {"ge", 2, 2, [](Arguments a, Budget& b) { return Value(std::is_gteq(compare(a[0], a[1], b))); }},
    {"len", 1, 1, [](Arguments a, Budget&) { return Value(a[0].size()); }},
    {"index", 1, any, index},
    {"slice", 1, 3, slice},
    {"print", 0, any, [](Arguments a, Budget& b) { return Value(print_all(a, false, b)); }},
    {"println", 0, any, [](Arguments a, Budget& b) { return Value(print_all(a, true, b)); }},
    {"printf", 1, any, [](Arguments a, Budget& b) { return Value(print_formatted(a[0].text(), a.subspan(1), b)); }},
    {"html", 0, any, [](Arguments a, Budget& b) { return escape(a, b, for_html); }},
    {"js", 0, any, [](Arguments a, Budget& b) { return escape(a, b, for_javascript); }},
    {"urlquery", 0, any, [](Arguments a, Budget& b) { return escape(a, b, for_query); }},
    {"json", 1, 1, [](Arguments a, Budget& b) { return Value(to_json(a[0], b)); }},
    {"currentDate", 0, any, [](Arguments, Budget& b) { return date(0, b); }},
    {"yesterdayDate", 0, any, [](Arguments, Budget& b) { return date(-1, b); }},
    {"toTypeScriptType", 1, 1, [](Arguments a, Budget& b) { return Value(typescript_type(a[0], b), Origin::message); }},
});

}  // namespace

const Function* find_function(std::string_view name) {
  const auto* found = std::ranges::find(functions, name, &Function::name);
  return found == functions.end() ? nullptr : found;
}

Value member(const Value& value, std::string_view name, Budget& budget) {
  if (name == "String" && value.printing() != Printing::plain) return Value(print_all({&value, 1}, false, budget));
  if (name == "ToTypeScriptType" && is_property(value)) return {typescript_type(value, budget), Origin::message};
  const Value* found = value.is(Kind::map) || value.is(Kind::record) ? look_up(value, name, budget) : nullptr;
  if (found) return *found;
  if (value.is(Kind::map)) return {};
  throw Error(fmt::format("{} has no field {}", value.type_name(), quote(name)));
}

}  // namespace candor::go_template
