#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <compare>

#include "text/jinja/call.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace candor::jinja {
namespace {

[[noreturn]] void fail_operands(std::string_view op, const Value& a, const Value& b) {
  if (a.is(Kind::undefined)) a.fail_as_not("an operand");
  if (b.is(Kind::undefined)) b.fail_as_not("an operand");
  throw Error(fmt::format("cannot apply {} to values of type {} and {}", op, a.type_name(), b.type_name()));
}

bool is_list_or_tuple(const Value& value) { return value.is(Kind::list) || value.is(Kind::tuple); }

// False on overflow. `b` is no zero divisor and no negative exponent.
bool calculate_whole(std::string_view op, std::int64_t a, std::int64_t b, std::int64_t& result) {
  if (op == "+") return !__builtin_add_overflow(a, b, &result);
  if (op == "-") return !__builtin_sub_overflow(a, b, &result);
  if (op == "*") return !__builtin_mul_overflow(a, b, &result);
  if (op == "**") {
    for (result = 1; b > 0; b /= 2) {
      if (b % 2 == 1 && __builtin_mul_overflow(result, a, &result)) return false;
      if (b > 1 && __builtin_mul_overflow(a, a, &a)) return false;
    }
    return true;
  }
  if (a == INT64_MIN && b == -1) return false;
  // Python rounds a quotient down, where C++ rounds it towards zero.
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  result = op == "//" ? a / b - (rounded_up ? 1 : 0) : a % b + (rounded_up ? b : 0);
  return true;
}

double calculate_real(std::string_view op, double a, double b) {
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "/") return a / b;
  if (op == "**") {
    const double power = std::pow(a, b);
    if (!std::isfinite(power)) throw Error("the power is not a finite real number");
    return power;
  }
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return op == "%" ? std::copysign(remainder, b) : std::copysign(std::round((a - remainder) / b), a / b);
}

Value calculate_number(std::string_view op, const Value& a, const Value& b) {
  if ((op == "/" || op == "//" || op == "%") && b.real() == 0) throw Error("division by zero");
  if (!a.is_whole() || !b.is_whole() || op == "/" || (op == "**" && b.integer() < 0))
    return calculate_real(op, a.real(), b.real());
  std::int64_t result = 0;
  if (!calculate_whole(op, a.integer(), b.integer(), result)) throw unsupported("an integer of more than 64 bits");
  return result;
}

Value concatenate(const Value& a, const Value& b, Budget& budget) {
  if (!a.is(Kind::string)) {
    budget.spend(a.items().size() + b.items().size());
    List items = a.items();
    items.insert(items.end(), b.items().begin(), b.items().end());
    return {std::move(items), a.kind()};
  }
  const bool markup = a.is_markup() || b.is_markup();
  MarkedText text;
  for (const Value* part : {&a, &b}) {
    if (markup && !part->is_markup()) {
      text.append(escape_html(part->text(), budget));
    } else {
      text.append(part->text());
    }
  }
  Value result = Value(std::move(text)).with_markup(markup);
  budget.spend_on(result);
  return result;
}

Value repeat(const Value& value, std::int64_t count, Budget& budget) {
  if (value.is(Kind::string)) {
    MarkedText text;
    for (; count > 0 && value.truthy(); --count) {
      budget.spend_on(value);
      text.append(value.text());
    }
    return Value(std::move(text)).with_markup(value.is_markup());
  }
  const std::size_t total = value.items().size() * std::clamp<std::int64_t>(count, 0, UINT32_MAX);
  budget.spend(total);
  List items;
  items.reserve(total);
  while (items.size() < total) items.insert(items.end(), value.items().begin(), value.items().end());
  return {std::move(items), value.kind()};
}

// Holds every 64-bit integer, except on Apple silicon, where it is a double.
long double exact(const Value& number) {
  return number.is_whole() ? static_cast<long double>(number.integer()) : number.real();
}

std::partial_ordering order(std::string_view op, const Value& a, const Value& b, Budget& budget) {
  budget.spend_on(a);
  if (a.is_whole() && b.is_whole()) return a.integer() <=> b.integer();
  if (a.is_number() && b.is_number()) return exact(a) <=> exact(b);
  if (a.is(Kind::string) && b.is(Kind::string)) return a.view() <=> b.view();
  if (a.kind() != b.kind() || !is_list_or_tuple(a)) fail_operands(op, a, b);
  for (std::size_t i = 0; i < a.items().size() && i < b.items().size(); ++i) {
    if (!equal(a.items()[i], b.items()[i], budget)) return order(op, a.items()[i], b.items()[i], budget);
  }
  return a.items().size() <=> b.items().size();
}

bool contains(const Value& container, const Value& item, Budget& budget) {
  budget.spend_on(item);
  if (container.is(Kind::undefined)) return false;
  if (container.is(Kind::string)) {
    spend_on_search(container.view(), item.view(), budget);
    return container.view().find(item.view()) != std::string_view::npos;
  }
  if (container.is(Kind::dict)) {
    if (item.is(Kind::list) || item.is(Kind::dict)) item.fail_as_not("a key");
    return container.dict().find(item) != nullptr;
  }
  const List& items = container.items();
  return std::any_of(items.begin(), items.end(), [&](const Value& other) { return equal(item, other, budget); });
}

}  // namespace

Value calculate(std::string_view op, const Value& a, const Value& b, Budget& budget) {
  if (op == "~")
    return concatenate(to_string(a, budget).with_markup(false), to_string(b, budget).with_markup(false), budget);
  if (a.is_number() && b.is_number()) return calculate_number(op, a, b);
  const auto is_sequence = [](const Value& value) { return value.is(Kind::string) || is_list_or_tuple(value); };
  if (op == "+" && a.kind() == b.kind() && is_sequence(a)) return concatenate(a, b, budget);
  if (op == "*" && is_sequence(a) && b.is_whole()) return repeat(a, b.integer(), budget);
  if (op == "*" && is_sequence(b) && a.is_whole()) return repeat(b, a.integer(), budget);
  if (op == "%" && a.is(Kind::string) && !a.is_markup())
    return format_percent(a.text(), b.is(Kind::tuple) ? b.items() : List(1, b), budget);
  fail_operands(op, a, b);
}

Value negate(const Value& value) { return value.is_whole() ? calculate_number("-", 0, value) : Value(-value.real()); }

bool compare(std::string_view op, const Value& a, const Value& b, Budget& budget) {
  if (op == "==" || op == "!=") return equal(a, b, budget) == (op == "==");
  if (op == "in" || op == "not in") return contains(b, a, budget) == (op == "in");
  const std::partial_ordering result = order(op, a, b, budget);
  return (std::is_eq(result) && op.ends_with('=')) || (op.starts_with('<') ? std::is_lt(result) : std::is_gt(result));
}

bool equal(const Value& a, const Value& b, Budget& budget) {
  budget.spend(1);
  if (a.is_whole() && b.is_whole()) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) return exact(a) == exact(b);
  if (a.kind() != b.kind()) return false;
  if (a.is(Kind::undefined) || a.is(Kind::none)) return true;
  if (a.is(Kind::string)) {
    if (a.view().size() == b.view().size()) budget.spend_on(a);
    return a.view() == b.view();
  }
  if (a.is_indexed()) {
    return std::equal(a.items().begin(), a.items().end(), b.items().begin(), b.items().end(),
                      [&](const Value& x, const Value& y) { return equal(x, y, budget); });
  }
  if (!a.is(Kind::dict)) throw unsupported(fmt::format("comparing values of type {}", a.type_name()));
  const auto& entries = a.dict().entries();
  return entries.size() == b.dict().entries().size() &&
         std::all_of(entries.begin(), entries.end(), [&](const Dict::Entry& entry) {
           budget.spend_on(entry.first);
           const Value* other = b.dict().find(entry.first);
           return other != nullptr && equal(entry.second, *other, budget);
         });
}

bool less(const Value& a, const Value& b, Budget& budget) { return std::is_lt(order("<", a, b, budget)); }

}  // namespace candor::jinja
