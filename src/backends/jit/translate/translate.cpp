#include <algorithm>
#include <numeric>

#include "backends/jit/translate/translator.h"
#include "base/arithmetic.h"
#include "base/strings.h"

namespace candor::jit {

Translator::Translator(const gpu::Specialization& specialization, const Target& target)
    : specialization_(specialization),
      target_(target),
      module_(shader_of(specialization).spirv),
      types_(module_.id_count),
      value_types_(module_.id_count),
      values_(module_.id_count),
      pointers_(module_.id_count),
      thread_(code_.compute(Kind::word, "THREAD", {})) {
  if (!shader_of(specialization).needs_subgroups()) target_.subgroup_size = 1;
  for (std::size_t word = 0; word < words_.size(); ++word) {
    word_parameters_[word] = code_.declare_outside(Kind::word);
    words_[word] = code_.compute(Kind::word, "argument({})", {word_parameters_[word]});
  }
  for (std::size_t binding = 0; binding < buffer_starts_.size(); ++binding) {
    buffer_parameters_[binding] = code_.declare_outside(Kind::address);
    buffer_starts_[binding] =
        code_.compute(Kind::address, "{} + {}", {buffer_parameters_[binding], words_[first_offset_word + binding]});
  }
}

void Translator::declare_type(const Instruction& instruction) {
  const Words words = instruction.words;
  Type& type = types_[words[0]];
  type.op = instruction.op;
  const auto repeat = [&](std::size_t count) {
    type.element = words[1];
    type.length = count;
    const Type& element = types_[type.element];
    type.bits = element.bits;
    for (std::size_t i = 0; i < count; ++i) type.zero.insert(type.zero.end(), element.zero.begin(), element.zero.end());
  };
  switch (instruction.op) {
    case SpvOpTypeInt:
    case SpvOpTypeFloat:
      type.bits = words[1];
      [[fallthrough]];
    case SpvOpTypeBool:
      type.zero = {constant(0).as(instruction.op == SpvOpTypeFloat ? Kind::real : Kind::word)};
      break;
    case SpvOpTypeVector:
    case SpvOpTypeMatrix:
      return repeat(words[2]);
    case SpvOpTypeArray:
    case SpvOpTypeRuntimeArray:
      repeat(instruction.op == SpvOpTypeArray ? scalar(words[2]).bits : 0);
      if (const auto stride = module_.decoration(words[0], SpvDecorationArrayStride);
          stride && *stride != 4 * types_[type.element].zero.size())
        throw unknown("padded array of stride", *stride);
      break;
    case SpvOpTypeStruct:
      type.members.assign(words.begin() + 1, words.end());
      for (const Id member : type.members) std::ranges::copy(types_[member].zero, std::back_inserter(type.zero));
      break;
    case SpvOpTypePointer:
      type.element = words[2];
      break;
    case op_type_fragment: {
      constexpr std::uint32_t accumulator = 2;
      repeat(1);
      type.is_factor = !scalar(words[5]).is(accumulator);
      type.zero.assign(fragment_words(type), type.is_factor ? constant(0) : Scalar(type.zero.front()));
      break;
    }
    default:
      break;
  }
}

void Translator::declare_constant(const Instruction& instruction) {
  const auto override_or = [&](std::uint32_t bits) -> Value {
    const std::optional<std::uint32_t> id = module_.decoration(instruction.result(), SpvDecorationSpecId);
    return {constant(!id ? bits : *id == 0 ? target_.subgroup_size : specialization_.constants.at(*id - 1))};
  };
  switch (instruction.op) {
    case SpvOpConstantTrue:
    case SpvOpSpecConstantTrue:
      return define(instruction, override_or(1));
    case SpvOpConstantFalse:
    case SpvOpSpecConstantFalse:
      return define(instruction, override_or(0));
    case SpvOpConstant:
    case SpvOpSpecConstant:
      return define(instruction, override_or(instruction.operands()[0]));
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite:
      define(instruction, evaluate({SpvOpCompositeConstruct, instruction.words}));
      if (module_.decoration(instruction.result(), SpvDecorationBuiltIn) == SpvBuiltInWorkgroupSize)
        module_.threads = scalar(instruction.result()).bits;
      return;
    case SpvOpSpecConstantOp: {
      std::vector words(instruction.words.begin(), instruction.words.end());
      words.erase(words.begin() + 2);
      return define(instruction, evaluate({instruction.operands()[0], words}));
    }
    default:
      throw unknown("constant", instruction.op);
  }
}

Value Translator::built_in(std::uint32_t kind) {
  const Scalar x = code_.compute(Kind::word, "GROUP_X", {});
  const Scalar y = code_.compute(Kind::word, "GROUP_Y + {}", {words_[first_y_word]});
  switch (kind) {
    case SpvBuiltInWorkgroupId:
      return {x, y, constant(0)};
    case SpvBuiltInGlobalInvocationId:
      return {add(code_, multiply(code_, x, constant(module_.threads)), thread_), y, constant(0)};
    case SpvBuiltInLocalInvocationIndex:
      return {thread_};
    case SpvBuiltInSubgroupId:
      return {code_.compute(Kind::word, "SAME_IN_SUBGROUP({} / {})", {thread_, constant(target_.subgroup_size)})};
    case SpvBuiltInSubgroupLocalInvocationId:
      return {lane()};
    default:
      throw unknown("built-in", kind);
  }
}

void Translator::declare_variable(const Instruction& instruction) {
  const Id id = instruction.result();
  const Id pointee = types_[instruction.type()].element;
  const Type& type = types_[pointee];
  Pointer& pointer = pointers_[id];
  switch (instruction.operands()[0]) {
    case SpvStorageClassInput:
      pointer = add_cells(pointee, built_in(module_.decoration(id, SpvDecorationBuiltIn).value()));
      break;
    case SpvStorageClassPushConstant:
      pointer = add_cells(pointee, {words_.begin(), words_.begin() + type.zero.size()});
      break;
    case SpvStorageClassWorkgroup:
      pointer = {.space = Pointer::Space::shared, .type = pointee, .base = code_.declare_outside(Kind::address)};
      shared_arrays_.emplace_back(pointer.base, type.zero.size());
      break;
    case SpvStorageClassStorageBuffer: {
      const auto& sizes = gpu::Bindings::array_sizes;
      const std::uint32_t binding =
          std::accumulate(sizes.begin(), sizes.begin() + module_.decoration(id, SpvDecorationBinding).value(), 0U);
      pointer = {.space = type.op == SpvOpTypeArray ? Pointer::Space::buffers : Pointer::Space::buffer,
                 .type = pointee,
                 .binding = binding,
                 .base = buffer_starts_.at(binding)};
      break;
    }
    default:
      pointer = add_cells(pointee, instruction.operands().size() > 1 ? values_[instruction.operands()[1]] : type.zero);
  }
}

void Translator::define(const Instruction& instruction, Value value) {
  const Value& zero = types_[instruction.type()].zero;
  for (std::size_t i = 0; i < zero.size(); ++i) value.at(i).kind = zero[i].kind;
  values_[instruction.result()] = std::move(value);
  value_types_[instruction.result()] = instruction.type();
}

void Translator::execute(const Instruction& instruction) {
  const Words words = instruction.words;
  const auto atomic = [&](std::string_view macro) {
    define(instruction, {change_atomically(macro, pointers_[words[2]], scalar(words[5]))});
  };
  switch (instruction.op) {
    case SpvOpVariable:
      return declare_variable(instruction);
    case SpvOpAccessChain: {
      Pointer pointer = pointers_[words[2]];
      for (const Id index : words.subspan(3)) pointer = follow(std::move(pointer), scalar(index));
      pointers_[instruction.result()] = std::move(pointer);
      return;
    }
    case SpvOpLoad:
      return define(instruction, load(pointers_[words[2]]));
    case SpvOpStore:
      return store(pointers_[words[0]], values_[words[1]]);
    case SpvOpAtomicIAdd:
      return atomic("ATOMIC_ADD");
    case SpvOpAtomicUMax:
      return atomic("ATOMIC_MAX");
    case SpvOpAtomicSMax:
      return atomic("ATOMIC_SIGNED_MAX");
    case SpvOpControlBarrier:
      finish_products();
      cells_[barrier_cell] = constant(code_.end());
      return code_.perform("BARRIER();");
    case SpvOpFunctionCall: {
      const Function& function = module_.functions.at(words[2]);
      for (std::size_t i = 0; i < function.parameters.size(); ++i) {
        values_[function.parameters[i]] = values_[words[3 + i]];
        value_types_[function.parameters[i]] = value_types_[words[3 + i]];
        pointers_[function.parameters[i]] = pointers_[words[3 + i]];
      }
      return define(instruction, call(function, types_[instruction.type()].zero));
    }
    case op_load_fragment: {
      Value fragment;
      walk_fragment(types_[instruction.type()], pointers_[words[2]], words[3], words[4],
                    [&](const Pointer& at, std::size_t /*first*/, std::size_t count) {
                      std::ranges::copy(load_words(at, count), std::back_inserter(fragment));
                    });
      return define(instruction, fragment);
    }
    case op_store_fragment:
      return walk_fragment(types_[value_types_[words[1]]], pointers_[words[0]], words[2], words[3],
                           [&](const Pointer& at, std::size_t first, std::size_t count) {
                             const auto start = values_[words[1]].begin() + static_cast<std::ptrdiff_t>(first);
                             store_words(at, {start, start + static_cast<std::ptrdiff_t>(count)});
                           });
    case op_multiply_fragments:
      return define(instruction, multiply_fragments(instruction));
    default:
      define(instruction, evaluate(instruction));
  }
}

Translation Translator::translate() && {
  for (const Instruction& instruction : module_.declarations) {
    const std::uint32_t op = instruction.op;
    if ((op >= SpvOpTypeVoid && op <= SpvOpTypeFunction) || op == op_type_fragment) declare_type(instruction);
    if (op >= SpvOpConstantTrue && op <= SpvOpSpecConstantOp) declare_constant(instruction);
  }
  // After the constants, because one of them is the workgroup's size.
  for (const Instruction& instruction : module_.declarations) {
    if (instruction.op == SpvOpVariable) declare_variable(instruction);
  }
  call(module_.functions.at(module_.entry), {});
  const std::string body = code_.finish();

  Signature signature{"candor_" + shader_of(specialization_).variant.kernel, module_.threads};
  std::vector<std::string> parameters;
  // It lets a Radeon keep what every thread reads in scalar registers. See the last rule in translate.h.
  const char* const restriction = std::ranges::count(is_written_, true) == 1 ? "RESTRICT " : "";
  for (std::uint32_t binding = 0; binding < buffer_parameters_.size(); ++binding) {
    if (!code_.is_used(buffer_parameters_[binding])) continue;
    signature.bindings.push_back(binding);
    parameters.push_back(fmt::format("GLOBAL char* {}{}", is_written_[binding] ? "" : restriction,
                                     code_.text_of(buffer_parameters_[binding])));
  }
  for (std::uint32_t word = 0; word < word_parameters_.size(); ++word) {
    if (!code_.is_used(word_parameters_[word])) continue;
    signature.words.push_back(word);
    parameters.push_back("Word " + code_.text_of(word_parameters_[word]));
  }
  std::string source = fmt::format("KERNEL({}) {}({}) {{\n", signature.threads, signature.name, join(parameters, ", "));
  for (const auto& [array, words] : shared_arrays_) {
    if (!code_.is_used(array)) continue;
    // Through a pointer, because Clang 22 takes an address that is computed from an array's name to be unaligned.
    source += fmt::format("SHARED Quad {0}_quads[{1}];\nLOCAL char* const {0} = (LOCAL char*){0}_quads;\n",
                          code_.text_of(array), divide_up<std::size_t>(words, 4));
  }
  return {std::move(signature), source + body + "}\n"};
}

Translation translate(const gpu::Specialization& specialization, const Target& target) {
  return Translator(specialization, target).translate();
}

}  // namespace candor::jit
