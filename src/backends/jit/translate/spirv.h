#pragma once

#include <spirv/unified1/spirv.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

// A SPIR-V module, cut into its parts. Only Candor's own shaders come here, so nothing is validated.
namespace candor::jit {

using Id = std::uint32_t;
using Words = std::span<const std::uint32_t>;

// From SPV_KHR_cooperative_matrix, which is newer than Debian 12's headers.
inline constexpr std::uint32_t op_type_fragment = 4456, op_load_fragment = 4457, op_store_fragment = 4458,
                               op_multiply_fragments = 4459;

struct Instruction {
  std::uint32_t op = 0;
  Words words;  // Those after the opcode.

  // Of one that has a result.
  Id type() const { return words[0]; }
  Id result() const { return words[1]; }
  Words operands() const { return words.subspan(2); }
};

struct Block {
  Id label = 0;
  std::vector<Instruction> phis, body;
  std::optional<Instruction> loop;  // OpLoopMerge, if the block is a loop's header.
  Instruction exit;
};

// The compiler puts a block after all that lead to it, but for the way back to a loop's header. A loop's blocks are
// those from its header to just before its merge block.
struct Function {
  std::vector<Id> parameters;
  std::vector<Block> blocks;
};

struct Module {
  explicit Module(Words words);

  std::optional<std::uint32_t> decoration(Id id, SpvDecoration kind) const;

  Id id_count = 0;
  Id entry = 0;
  std::uint32_t threads = 0;  // Unless a constant overrides it.
  std::vector<Instruction> declarations;
  std::map<Id, Function> functions;
  std::vector<std::uint32_t> block_indices;  // By label, within its function.
  std::map<std::pair<Id, std::uint32_t>, std::uint32_t> decorations;
};

}  // namespace candor::jit
