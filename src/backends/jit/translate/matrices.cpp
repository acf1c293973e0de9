// Cooperative matrices as the WMMA instructions of RDNA 3 and 4 take them: 16 by 16, over a wave of 32 lanes.
//
// Lane l has row l % 16 of the left factor, column l % 16 of the right one, and 8 numbers of column l % 16 of the sums.
//
//            of a factor's 16 numbers        of the sums' rows
//   gfx11    all, in both halves of a wave   2i + l / 16
//   gfx12    8, from 8 * (l / 16)            i + 8 * (l / 16)
//
// Source: the WMMA sections of AMD's RDNA3 and RDNA4 instruction set guides.
#include "backends/jit/translate/translator.h"

namespace candor::jit {
namespace {

constexpr std::uint32_t side = 16;
constexpr std::uint32_t lane_sums = 8;

std::string list_format(std::string_view type, std::size_t count) {
  std::string format = fmt::format("({}{{{{}}", type);
  for (std::size_t i = 1; i < count; ++i) format += ", {}";
  return format + "})";
}

}  // namespace

std::size_t Translator::fragment_words(const Type& type) const {
  return type.is_factor ? side * type.bits / 32 / (target_.fragments == Fragments::gfx12 ? 2 : 1) : lane_sums;
}

void Translator::walk_fragment(const Type& type, const Pointer& start, Id layout, Id stride,
                               FunctionRef<void(const Pointer&, std::size_t, std::size_t)> access) {
  const bool is_gfx12 = target_.fragments == Fragments::gfx12;
  // The stride counts what the pointer points to.
  const std::uint32_t unit_words = types_[start.type].zero.size();
  const Scalar stride_bytes = multiply(code_, scalar(stride), constant(4 * unit_words));
  const Scalar line = apply(code_, SpvOpUMod, lane(), constant(side));
  const Scalar half = apply(code_, SpvOpUDiv, lane(), constant(side));
  const auto at = [&](const Scalar& major, const Scalar& minor) {
    Pointer pointer = start;
    pointer.offset =
        add(code_, add(code_, start.offset, multiply(code_, major, stride_bytes)), multiply(code_, minor, constant(4)));
    return pointer;
  };

  const std::uint32_t words = type.zero.size();
  if (type.is_factor) {
    const Scalar first = multiply(code_, half, constant(is_gfx12 ? words : 0));
    for (std::uint32_t word = 0; word < words; word += unit_words)
      access(at(line, add(code_, first, constant(word))), word, unit_words);
    return;
  }
  const bool by_rows = scalar(layout).is(0);
  const Scalar first_row = multiply(code_, half, constant(is_gfx12 ? lane_sums : 1));
  for (std::uint32_t i = 0; i < words; ++i) {
    const Scalar row = add(code_, first_row, constant(is_gfx12 ? i : 2 * i));
    access(by_rows ? at(row, line) : at(line, row), i, 1);
  }
}

Value Translator::multiply_fragments(const Instruction& instruction) {
  const bool of_halves = types_[instruction.type()].zero.front().kind == Kind::real;
  Value operands;
  for (const Id id : instruction.operands().first(3))
    operands.insert(operands.end(), values_[id].begin(), values_[id].end());
  const std::string factor =
      list_format(of_halves ? "HalvesFragment" : "BytesFragment", (operands.size() - lane_sums) / 2);
  const Scalar sums = code_.compute(of_halves ? Kind::real_sums : Kind::integer_sums,
                                    fmt::format("{0}({1}, {1}, {2})", of_halves ? "MULTIPLY_HALVES" : "MULTIPLY_BYTES",
                                                factor, list_format(of_halves ? "RealSums" : "IntegerSums", lane_sums)),
                                    operands);
  // The compiler would load the factors of all products before the first, which takes more registers than there are.
  constexpr std::uint32_t products_at_once = 4;
  if (++open_products_ % products_at_once == 0) code_.perform("KEEP_ORDER();");
  Value result;
  for (std::uint32_t i = 0; i < lane_sums; ++i)
    result.push_back(code_.compute(of_halves ? Kind::real : Kind::word, fmt::format("{{}}[{}]", i), {sums}));
  return result;
}

// Left alone, the compiler puts off a product until its sums are wanted, and holds the factors in registers meanwhile.
void Translator::finish_products() {
  open_products_ = 0;
  for (const Scalar& cell : cells_) {
    if (const Value sums = code_.operands_of(cell, "{}[0]"); !sums.empty()) code_.perform("FINISH({});", sums);
  }
}

}  // namespace candor::jit
