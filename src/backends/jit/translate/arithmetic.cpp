// The instructions that only make a value from others.
#include <spirv/unified1/GLSL.std.450.h>

#include <algorithm>

#include "backends/jit/translate/translator.h"

namespace candor::jit {
namespace {

constexpr std::uint32_t dots_at_once = 128;

// Those that are the same expression for each scalar.
const std::map<std::uint32_t, const char*> core_formats = {{SpvOpFAdd, "{} + {}"},
                                                           {SpvOpFSub, "{} - {}"},
                                                           {SpvOpFMul, "{} * {}"},
                                                           {SpvOpVectorTimesScalar, "{} * {}"},
                                                           {SpvOpFDiv, "{} / {}"},
                                                           {SpvOpFNegate, "-{}"},
                                                           {SpvOpFOrdLessThan, "{} < {}"},
                                                           {SpvOpFOrdGreaterThan, "{} > {}"},
                                                           {SpvOpFUnordNotEqual, "{} != {}"},
                                                           {SpvOpIsNan, "IS_NAN({})"},
                                                           {SpvOpConvertUToF, "(float){}"},
                                                           {SpvOpConvertSToF, "(float)(int){}"},
                                                           {SpvOpConvertFToS, "(int){}"},
                                                           {SpvOpBitCount, "COUNT_BITS({})"}};

const std::map<std::uint32_t, const char*> extended_formats = {{GLSLstd450Round, "ROUND({})"},
                                                               {GLSLstd450RoundEven, "ROUND({})"},
                                                               {GLSLstd450Floor, "FLOOR({})"},
                                                               {GLSLstd450FAbs, "ABS({})"},
                                                               {GLSLstd450Exp, "EXP({})"},
                                                               {GLSLstd450Exp2, "EXP2({})"},
                                                               {GLSLstd450Log, "LOG({})"},
                                                               {GLSLstd450InverseSqrt, "INVERSE_ROOT({})"},
                                                               {GLSLstd450FMin, "LEAST({}, {})"},
                                                               {GLSLstd450FMax, "MOST({}, {})"},
                                                               {GLSLstd450FClamp, "LEAST(MOST({}, {}), {})"},
                                                               {GLSLstd450Fma, "FMA({}, {}, {})"}};

Value unpack_halves(Code& code, const Scalar& word) {
  return {code.compute(Kind::real, "low_half({})", {word}), code.compute(Kind::real, "low_half({} >> 16)", {word})};
}

}  // namespace

Value Translator::each(Id type, Words operands, FunctionRef<Scalar(const Value&)> compute) {
  Value result(types_[type].zero.size());
  Value scalars(operands.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    std::ranges::transform(operands, scalars.begin(),
                           [&](Id id) { return values_[id][values_[id].size() == 1 ? 0 : i]; });
    result[i] = compute(scalars);
  }
  return result;
}

Value Translator::each(Id type, Words operands, const char* format) {
  return each(type, operands,
              [&](const Value& in) { return code_.compute(types_[type].zero.front().kind, format, in); });
}

Scalar Translator::lane() { return apply(code_, SpvOpUMod, thread_, constant(target_.subgroup_size)); }

Scalar Translator::reduce_subgroup(const char* format, Scalar value) {
  for (std::uint32_t distance = 1; distance < target_.subgroup_size; distance *= 2) {
    const Scalar other =
        code_.compute(Kind::word, "OF_LANE({}, {})",
                      {value.as(Kind::word), apply(code_, SpvOpBitwiseXor, lane(), constant(distance))});
    value = code_.compute(Kind::real, format, {value, other.as(Kind::real)});
  }
  return value;
}

Value Translator::evaluate_extended(const Instruction& instruction) {
  const Id type = instruction.type();
  const std::uint32_t op = instruction.operands()[1];
  const Words operands = instruction.operands().subspan(2);
  const auto pick = [&](std::uint32_t comparison, const Scalar& a, const Scalar& b) {
    return select(code_, apply(code_, comparison, a, b), a, b);
  };
  if (const auto format = extended_formats.find(op); format != extended_formats.end())
    return each(type, operands, format->second);
  switch (op) {
    case GLSLstd450UMin:
      return each(type, operands, [&](const Value& in) { return pick(SpvOpULessThan, in[0], in[1]); });
    case GLSLstd450UMax:
      return each(type, operands, [&](const Value& in) { return pick(SpvOpUGreaterThan, in[0], in[1]); });
    case GLSLstd450UClamp:
      return each(type, operands,
                  [&](const Value& in) { return pick(SpvOpULessThan, pick(SpvOpUGreaterThan, in[0], in[1]), in[2]); });
    case GLSLstd450PackHalf2x16:
      return {code_.compute(Kind::word, "pack_halves({}, {})", values_[operands[0]])};
    case GLSLstd450UnpackHalf2x16:
      return unpack_halves(code_, scalar(operands[0]));
    default:
      throw unknown("extended instruction", op);
  }
}

Value Translator::evaluate(const Instruction& instruction) {
  const std::uint32_t op = instruction.op;
  const Id type = instruction.type();
  const Words operands = instruction.operands();
  const std::size_t size = types_[type].zero.size();
  const auto all_of = [&](Words ids) {
    Value joined;
    for (const Id id : ids) std::ranges::copy(values_[id], std::back_inserter(joined));
    return joined;
  };

  if (is_integer_op(op)) return each(type, operands, [&](const Value& in) { return apply(code_, op, in[0], in[1]); });
  // Rounded as it goes, as in the shader. hiprtc then needs fewer instructions than for floats.
  if ((op == SpvOpFSub || op == SpvOpFMul) && types_[type].bits == 16)
    return each(type, operands, op == SpvOpFSub ? "nearest_half({} - {})" : "nearest_half({} * {})");
  if (op == SpvOpFMul && module_.decoration(instruction.result(), SpvDecorationNoContraction))
    return each(type, operands, "rounded_product({}, {})");
  if (const auto format = core_formats.find(op); format != core_formats.end())
    return each(type, operands, format->second);
  switch (op) {
    case SpvOpExtInst:
      return evaluate_extended(instruction);
    case SpvOpFConvert:  // A half stays a float until its bits are asked for.
      return values_[operands[0]];
    case SpvOpBitcast:
      if (types_[type].bits == 16) return unpack_halves(code_, scalar(operands[0]));
      if (types_[value_types_[operands[0]]].bits == 32) return values_[operands[0]];
      return {code_.compute(Kind::word, "round_halves({}, {})", values_[operands[0]])};
    case SpvOpCompositeConstruct: {
      Value value = all_of(operands);
      value.resize(size, Scalar(value.front()));  // One number fills a cooperative matrix.
      return value;
    }
    case SpvOpCompositeExtract: {
      auto first = values_[operands[0]].begin();
      for (Id whole = value_types_[operands[0]]; const std::uint32_t index : operands.subspan(1)) {
        const auto [part, offset] = part_of(whole, index);
        whole = part;
        first += offset;
      }
      return {first, first + static_cast<std::ptrdiff_t>(size)};
    }
    case SpvOpVectorShuffle: {
      const Value both = all_of(operands.first(2));
      Value value;
      for (const std::uint32_t index : operands.subspan(2)) value.push_back(both.at(index));
      return value;
    }
    case SpvOpSelect:
      return each(type, operands, [&](const Value& in) { return select(code_, in[0], in[1], in[2]); });
    case SpvOpLogicalNot:
      return each(type, operands, [&](const Value& in) { return apply(code_, SpvOpIEqual, in[0], constant(0)); });
    case SpvOpSNegate:
      return each(type, operands, [&](const Value& in) { return apply(code_, SpvOpISub, constant(0), in[0]); });
    case SpvOpBitFieldSExtract:
      return each(type, operands, [&](const Value& in) {
        const Scalar spare = apply(code_, SpvOpISub, constant(32), in[2]);
        const Scalar at_top = apply(code_, SpvOpShiftLeftLogical, in[0], apply(code_, SpvOpISub, spare, in[1]));
        return apply(code_, SpvOpShiftRightArithmetic, at_top, spare);
      });
    case SpvOpAny: {
      Scalar any = constant(0);
      for (const Scalar& one : values_[operands[0]]) any = apply(code_, SpvOpLogicalOr, any, one);
      return {any};
    }
    case SpvOpDot: {
      const Value& a = values_[operands[0]];
      const Value& b = values_[operands[1]];
      Scalar sum = code_.compute(Kind::real, "{} * {}", {a[0], b[0]});
      for (std::size_t i = 1; i < a.size(); ++i) sum = code_.compute(Kind::real, "FMA({}, {}, {})", {a[i], b[i], sum});
      return {sum};
    }
    case SpvOpSDot:
      // As for matrices, on the same chips: the compiler would load so far ahead that it runs out of registers.
      if (target_.fragments != Fragments::none && specialization_.kernel == gpu::Kernel::matmul &&
          ++dots_ % dots_at_once == 0) {
        code_.perform("KEEP_ORDER();");
      }
      return {dot_bytes(code_, scalar(operands[0]), scalar(operands[1]))};
    case SpvOpGroupNonUniformElect:
      return {apply(code_, SpvOpIEqual, lane(), constant(0))};
    case SpvOpGroupNonUniformAny:
      return each(type, operands.subspan(1), "ANY_LANE({})");
    case SpvOpGroupNonUniformFAdd:
      return each(type, operands.subspan(2), [&](const Value& in) { return reduce_subgroup("{} + {}", in[0]); });
    case SpvOpGroupNonUniformFMax:
      return each(type, operands.subspan(2), [&](const Value& in) { return reduce_subgroup("MOST({}, {})", in[0]); });
    default:
      throw unknown("instruction", op);
  }
}

}  // namespace candor::jit
