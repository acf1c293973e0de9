#include <array>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace candor::jinja {
namespace {

template <Kind kind>
Value is_kind(const Value& value, Call& /*call*/) {
  return value.is(kind);
}

template <bool flag>
Value is_flag(const Value& value, Call& /*call*/) {
  return value.is(Kind::boolean) && value.truthy() == flag;
}

// Jinja's undefined value has a length and items, and so passes for a sequence.
Value is_sequence(const Value& value, Call& /*call*/) {
  return value.is_indexed() || value.is(Kind::string) || value.is(Kind::dict) || value.is(Kind::undefined);
}

Value is_iterable(const Value& value, Call& call) { return value.has_items() || is_sequence(value, call).truthy(); }

Value is_callable(const Value& value, Call& /*call*/) {
  return value.is(Kind::undefined) || (value.is(Kind::object) && value.object().is_callable());
}

Value leaves(const Value& value, const Value& divisor, int remainder, Call& call) {
  return equal(calculate("%", value, divisor, call.budget()), remainder, call.budget());
}

Value is_same(const Value& value, Call& call) {
  const Value other = call.take("other");
  if (!other.is(Kind::none) && !other.is(Kind::boolean))
    throw unsupported("sameas with anything but none, true and false");
  return value.kind() == other.kind() && value.truthy() == other.truthy();
}

constexpr std::array tests = {
    Builtin{"defined", [](const Value& value, Call&) { return Value(!value.is(Kind::undefined)); }},
    Builtin{"undefined", is_kind<Kind::undefined>},
    Builtin{"none", is_kind<Kind::none>},
    Builtin{"string", is_kind<Kind::string>},
    Builtin{"mapping", is_kind<Kind::dict>},
    Builtin{"boolean", is_kind<Kind::boolean>},
    Builtin{"integer", is_kind<Kind::integer>},
    Builtin{"float", is_kind<Kind::real>},
    Builtin{"number", [](const Value& value, Call&) { return Value(value.is_number()); }},
    Builtin{"true", is_flag<true>},
    Builtin{"false", is_flag<false>},
    Builtin{"sequence", is_sequence},
    Builtin{"iterable", is_iterable},
    Builtin{"callable", is_callable},
    Builtin{"sameas", is_same},
    Builtin{"even", [](const Value& value, Call& call) { return leaves(value, 2, 0, call); }},
    Builtin{"odd", [](const Value& value, Call& call) { return leaves(value, 2, 1, call); }},
    Builtin{"divisibleby", [](const Value& value, Call& call) { return leaves(value, call.take("num"), 0, call); }},
};

// An operator, and its other names as a test.
constexpr std::array<std::array<std::string_view, 3>, 7> comparisons = {{
    {"==", "eq", "equalto"},
    {"!=", "ne"},
    {"<", "lt", "lessthan"},
    {"<=", "le"},
    {">", "gt", "greaterthan"},
    {">=", "ge"},
    {"in"},
}};

bool run_test(std::string_view name, const Value& subject, Call& call) {
  if (const Builtin* test = find_builtin(tests, name)) return test->apply(subject, call).truthy();
  for (const auto& names : comparisons) {
    if (!name.empty() && std::find(names.begin(), names.end(), name) != names.end()) {
      return compare(names.front(), subject, call.take("other"), call.budget());
    }
  }
  throw unsupported(fmt::format("the test {}", quote(name)));
}

}  // namespace

bool apply_test(std::string_view name, const Value& subject, Call& call) {
  call.budget().spend(1);
  const bool result = run_test(name, subject, call);
  call.finish();
  return result;
}

}  // namespace candor::jinja
