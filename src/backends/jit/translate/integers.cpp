#include "backends/jit/translate/integers.h"

#include <spirv/unified1/spirv.h>

#include <map>
#include <optional>

namespace candor::jit {
namespace {

using Word = std::uint32_t;

constexpr const char* dot_format = "DOT({}, {}, {})";

std::int64_t with_sign(Word word) { return static_cast<std::int32_t>(word); }

struct Operation {
  const char* format;
  Word (*fold)(Word a, Word b);
};

// A shader may divide by zero, or shift too far, where the result goes unused.
const std::map<Word, Operation>& operations() {
  static const std::map<Word, Operation> all = {
      {SpvOpIAdd, {"{} + {}", [](Word a, Word b) { return a + b; }}},
      {SpvOpISub, {"{} - {}", [](Word a, Word b) { return a - b; }}},
      {SpvOpIMul, {"{} * {}", [](Word a, Word b) { return a * b; }}},
      {SpvOpUDiv, {"{} / {}", [](Word a, Word b) { return b == 0 ? 0 : a / b; }}},
      {SpvOpUMod, {"{} % {}", [](Word a, Word b) { return b == 0 ? 0 : a % b; }}},
      // GLSL defines % only for operands that are not negative.
      {SpvOpSMod, {"{} % {}", [](Word a, Word b) { return b == 0 ? 0 : a % b; }}},
      {SpvOpShiftLeftLogical, {"{} << ({} & 31)", [](Word a, Word b) { return a << (b & 31); }}},
      {SpvOpShiftRightLogical, {"{} >> ({} & 31)", [](Word a, Word b) { return a >> (b & 31); }}},
      {SpvOpShiftRightArithmetic,
       {"(int){} >> ({} & 31)", [](Word a, Word b) -> Word { return with_sign(a) >> (b & 31); }}},
      {SpvOpBitwiseAnd, {"{} & {}", [](Word a, Word b) { return a & b; }}},
      {SpvOpBitwiseOr, {"{} | {}", [](Word a, Word b) { return a | b; }}},
      {SpvOpBitwiseXor, {"{} ^ {}", [](Word a, Word b) { return a ^ b; }}},
      {SpvOpLogicalAnd, {"{} && {}", [](Word a, Word b) { return a & b; }}},
      {SpvOpLogicalOr, {"{} || {}", [](Word a, Word b) { return a | b; }}},
      {SpvOpIEqual, {"{} == {}", [](Word a, Word b) { return Word{a == b}; }}},
      {SpvOpINotEqual, {"{} != {}", [](Word a, Word b) { return Word{a != b}; }}},
      {SpvOpULessThan, {"{} < {}", [](Word a, Word b) { return Word{a < b}; }}},
      {SpvOpULessThanEqual, {"{} <= {}", [](Word a, Word b) { return Word{a <= b}; }}},
      {SpvOpUGreaterThan, {"{} > {}", [](Word a, Word b) { return Word{a > b}; }}},
      {SpvOpUGreaterThanEqual, {"{} >= {}", [](Word a, Word b) { return Word{a >= b}; }}},
      {SpvOpSLessThan, {"(int){} < (int){}", [](Word a, Word b) { return Word{with_sign(a) < with_sign(b)}; }}},
      {SpvOpSGreaterThan, {"(int){} > (int){}", [](Word a, Word b) { return Word{with_sign(a) > with_sign(b)}; }}}};
  return all;
}

// Where one constant operand decides the result, or changes nothing.
std::optional<Scalar> shortcut(Code& code, Word op, const Scalar& a, const Scalar& b) {
  switch (op) {
    case SpvOpIAdd:
      return add(code, a, b);
    case SpvOpIMul:
      return multiply(code, a, b);
    case SpvOpISub:
      if (b.is_constant()) return add(code, a, constant(-b.bits));
      break;
    case SpvOpUDiv:
      if (b.is(1)) return a;
      break;
    case SpvOpUMod:
      if (b.is(1)) return constant(0);
      break;
    case SpvOpShiftLeftLogical:
    case SpvOpShiftRightLogical:
    case SpvOpShiftRightArithmetic:
      if (b.is(0)) return a;
      break;
    case SpvOpLogicalAnd:
      if (a.is_constant()) return a.is(0) ? a : b;
      if (b.is_constant()) return b.is(0) ? b : a;
      break;
    case SpvOpLogicalOr:
      if (a.is_constant()) return a.is(0) ? b : a;
      if (b.is_constant()) return b.is(0) ? a : b;
      break;
    default:
      break;
  }
  return std::nullopt;
}

}  // namespace

Scalar add(Code& code, const Scalar& a, const Scalar& b) {
  // The instruction adds too, and compilers do not make use of that by themselves.
  if (const Value dot = code.operands_of(b, dot_format); !a.is(0) && !dot.empty() && dot[2].is(0))
    return code.compute(Kind::word, dot_format, {dot[0], dot[1], a});
  if (a.is_constant() || b.is_constant()) return {a.variable + b.variable, a.bits + b.bits};
  return {code.compute(Kind::word, "{} + {}", {{a.variable}, {b.variable}}).variable, a.bits + b.bits};
}

Scalar multiply(Code& code, const Scalar& a, const Scalar& b) {
  if (!b.is_constant()) return a.is_constant() ? multiply(code, b, a) : code.compute(Kind::word, "{} * {}", {a, b});
  if (a.is_constant() || b.is(0)) return constant(a.bits * b.bits);
  if (b.is(1)) return a;
  return {code.compute(Kind::word, "{} * {}", {{a.variable}, b}).variable, a.bits * b.bits};
}

Scalar select(Code& code, const Scalar& condition, const Scalar& if_true, const Scalar& if_false) {
  if (condition.is_constant() || if_true == if_false) return condition.is(0) ? if_false : if_true;
  return code.compute(if_true.kind, "{} ? {} : {}", {condition, if_true, if_false});
}

Scalar dot_bytes(Code& code, const Scalar& a, const Scalar& b) {
  return code.compute(Kind::word, dot_format, {a, b, constant(0)});
}

bool is_integer_op(std::uint32_t op) { return operations().contains(op); }

Scalar apply(Code& code, std::uint32_t op, const Scalar& a, const Scalar& b) {
  const Operation& operation = operations().at(op);
  if (a.is_constant() && b.is_constant()) return constant(operation.fold(a.bits, b.bits));
  if (const std::optional<Scalar> result = shortcut(code, op, a, b)) return *result;
  return code.compute(Kind::word, operation.format, {a, b});
}

}  // namespace candor::jit
