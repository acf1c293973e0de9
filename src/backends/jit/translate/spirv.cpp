#include "backends/jit/translate/spirv.h"

namespace candor::jit {
namespace {

void add_to_block(Block& block, const Instruction& instruction) {
  switch (instruction.op) {
    case SpvOpPhi:
      return block.phis.push_back(instruction);
    case SpvOpLoopMerge:
      block.loop = instruction;
      return;
    case SpvOpBranch:
    case SpvOpBranchConditional:
    case SpvOpSwitch:
    case SpvOpReturn:
    case SpvOpReturnValue:
    case SpvOpUnreachable:
      block.exit = instruction;
      return;
    case SpvOpSelectionMerge:
    case SpvOpFunctionEnd:
      return;
    default:
      block.body.push_back(instruction);
  }
}

}  // namespace

Module::Module(Words words) : id_count(words[3]), block_indices(id_count) {
  constexpr std::size_t header_words = 5;
  Function* function = nullptr;
  for (std::size_t at = header_words; at < words.size(); at += words[at] >> 16) {
    const Instruction instruction{words[at] & 0xFFFF, words.subspan(at + 1, (words[at] >> 16) - 1)};
    const Words own = instruction.words;
    if (instruction.op == SpvOpEntryPoint) {
      entry = own[1];
    } else if (instruction.op == SpvOpExecutionMode && own[1] == SpvExecutionModeLocalSize) {
      threads = own[2];
    } else if (instruction.op == SpvOpDecorate) {
      decorations[{own[0], own[1]}] = own.size() > 2 ? own[2] : 0;
    } else if (instruction.op == SpvOpFunction) {
      function = &functions[instruction.result()];
    } else if (function == nullptr) {
      declarations.push_back(instruction);
    } else if (instruction.op == SpvOpFunctionParameter) {
      function->parameters.push_back(instruction.result());
    } else if (instruction.op == SpvOpLabel) {
      block_indices[own[0]] = function->blocks.size();
      function->blocks.push_back({.label = own[0]});
    } else {
      add_to_block(function->blocks.back(), instruction);
    }
  }
}

std::optional<std::uint32_t> Module::decoration(Id id, SpvDecoration kind) const {
  const auto found = decorations.find({id, kind});
  return found == decorations.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace candor::jit
