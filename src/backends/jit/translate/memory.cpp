// Pointers, and what is read and written through them.
#include <algorithm>

#include "backends/jit/translate/translator.h"

namespace candor::jit {
namespace {

constexpr std::string_view components = "xyzw";

// Vectors of two and of four are aligned, and move in one instruction.
std::size_t words_at_once(const Type& type) {
  return type.op == SpvOpTypeVector && type.zero.size() != 3 ? type.zero.size() : 1;
}

Pointer advanced(Pointer pointer, std::size_t words) {
  pointer.offset.bits += 4 * words;
  return pointer;
}

}  // namespace

Pointer Translator::add_cells(Id type, const Value& initial) {
  Pointer pointer{.type = type, .places = {{constant(1), cells_.size()}}};
  for (std::size_t i = 0; i < initial.size(); ++i) cells_.push_back(initial[i].as(types_[type].zero[i].kind));
  return pointer;
}

// Its type, and how many scalars come before it.
std::pair<Id, std::uint32_t> Translator::part_of(Id type, std::uint32_t index) const {
  const Type& whole = types_[type];
  if (whole.op != SpvOpTypeStruct) return {whole.element, index * types_[whole.element].zero.size()};
  std::uint32_t offset = 0;
  for (const Id member : std::span(whole.members).first(index)) offset += types_[member].zero.size();
  return {whole.members[index], offset};
}

Pointer Translator::follow(Pointer pointer, const Scalar& index) {
  const Type& whole = types_[pointer.type];
  const auto [part, offset] = part_of(pointer.type, index.is_constant() ? index.bits : 0);
  const std::uint32_t stride = types_[part].zero.size();
  const auto index_is = [&](std::uint32_t number) { return apply(code_, SpvOpIEqual, index, constant(number)); };
  pointer.type = part;

  if (pointer.space == Pointer::Space::buffers) {
    pointer.space = Pointer::Space::buffer;
    for (std::uint32_t i = 1; i < whole.length; ++i)
      pointer.base = select(code_, index_is(i), buffer_starts_.at(pointer.binding + i), pointer.base);
  } else if (pointer.space != Pointer::Space::cells) {
    pointer.offset = add(code_, pointer.offset,
                         index.is_constant() ? constant(4 * offset) : multiply(code_, index, constant(4 * stride)));
  } else if (index.is_constant()) {
    // An index past the end is only met on a way that no thread takes.
    for (auto& [condition, cell] : pointer.places) cell += offset < whole.zero.size() ? offset : 0;
  } else {
    for (const auto& [condition, cell] : std::exchange(pointer.places, {})) {
      for (std::uint32_t i = 0; i < whole.zero.size() / stride; ++i)
        pointer.places.emplace_back(apply(code_, SpvOpLogicalAnd, condition, index_is(i)), cell + i * stride);
    }
  }
  return pointer;
}

// Its operands are the base and the offset's variable. That is a sum of multiples of numbers that the shader has
// computed as indices, so it is not negative even where the constant is.
std::string Translator::address_format(const Pointer& pointer, std::string_view type) {
  return fmt::format("({0} {1}*)({{}} + {{}} + {2})", pointer.space == Pointer::Space::shared ? "LOCAL" : "GLOBAL",
                     type, static_cast<std::int32_t>(pointer.offset.bits));
}

// One, two or four.
Value Translator::load_words(const Pointer& pointer, std::size_t count) {
  const Value address = {pointer.base, {pointer.offset.variable}};
  if (count == 1) return {code_.compute(Kind::word, "*" + address_format(pointer, "Word"), address)};
  const Scalar all = count == 2 ? code_.compute(Kind::pair, "*" + address_format(pointer, "Pair"), address)
                                : code_.compute(Kind::quad, "*" + address_format(pointer, "Quad"), address);
  Value words;
  for (const char component : components.substr(0, count))
    words.push_back(code_.compute(Kind::word, std::string("{}.") + component, {all}));
  return words;
}

void Translator::store_words(const Pointer& pointer, const Value& words) {
  if (pointer.space == Pointer::Space::buffer) is_written_.at(pointer.binding) = true;
  Value operands = {pointer.base, {pointer.offset.variable}};
  for (const Scalar& word : words) operands.push_back(word.as(Kind::word));
  code_.perform("*" + (words.size() == 1   ? address_format(pointer, "Word") + " = {};"
                       : words.size() == 2 ? address_format(pointer, "Pair") + " = PAIR({}, {});"
                                           : address_format(pointer, "Quad") + " = QUAD({}, {}, {}, {});"),
                std::move(operands));
}

Value Translator::load(const Pointer& pointer) {
  const Type& type = types_[pointer.type];
  Value value;
  if (pointer.space != Pointer::Space::cells) {
    while (value.size() < type.zero.size())
      std::ranges::copy(load_words(advanced(pointer, value.size()), words_at_once(type)), std::back_inserter(value));
    return value;
  }
  const auto first = cells_.begin() + pointer.places.front().second;
  value.assign(first, first + std::ssize(type.zero));
  for (const auto& [condition, cell] : std::span(pointer.places).subspan(1)) {
    for (std::size_t i = 0; i < value.size(); ++i) value[i] = select(code_, condition, cells_[cell + i], value[i]);
  }
  return value;
}

void Translator::store(const Pointer& pointer, const Value& value) {
  if (pointer.space != Pointer::Space::cells) {
    const auto count = static_cast<std::ptrdiff_t>(words_at_once(types_[pointer.type]));
    for (auto first = value.begin(); first != value.end(); first += count)
      store_words(advanced(pointer, first - value.begin()), {first, first + count});
  }
  for (const auto& [condition, cell] : pointer.places) {
    for (std::size_t i = 0; i < value.size(); ++i)
      cells_[cell + i] = select(code_, condition, value[i], cells_[cell + i]);
  }
}

// Of a word in shared memory. Gives what it was before.
Scalar Translator::change_atomically(std::string_view macro, const Pointer& pointer, const Scalar& operand) {
  const Scalar before = code_.compute(Kind::word, fmt::format("{}({}, {{}})", macro, address_format(pointer, "Word")),
                                      {pointer.base, {pointer.offset.variable}, operand});
  code_.perform("(void){};", {before});
  return before;
}

}  // namespace candor::jit
