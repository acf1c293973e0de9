#pragma once

#include <array>

#include "backends/jit/translate/integers.h"
#include "backends/jit/translate/spirv.h"
#include "backends/jit/translate/translate.h"
#include "base/error.h"
#include "base/function_ref.h"

namespace candor::jit {

// Every value is a flat list of scalars, and takes four bytes for each in memory.
struct Type {
  std::uint32_t op = 0;
  std::uint32_t bits = 32;  // Of its numbers.
  Id element = 0;           // Also what a pointer points to.
  std::size_t length = 0;   // In elements.
  std::vector<Id> members;
  Value zero;
  bool is_factor = false;  // A cooperative matrix that is multiplied, not one of sums.
};

struct Pointer {
  enum class Space { cells, shared, buffer, buffers };

  Space space = Space::cells;
  Id type = 0;  // Of what it points to.
  // A thread's own variables are cells. Where an index is not known, the last place whose condition holds is meant.
  std::vector<std::pair<Scalar, std::uint32_t>> places;
  std::uint32_t binding = 0;  // The first, for an array of buffers.
  Scalar base, offset;        // The offset counts bytes.
};

class Translator {
 public:
  Translator(const gpu::Specialization& specialization, const Target& target);

  Translation translate() &&;

 private:
  // A way into a block that has not run yet.
  struct Edge {
    Code::Place jump = 0;
    Value cells;
  };

  // A call in progress. The block after the last stands for its return.
  struct Frame {
    const Function& function;
    std::size_t result_cell, end_cell;  // The callers' cells, and then the result, end at the second.
    std::map<std::size_t, std::vector<Edge>> edges;
  };

  // In translate.cpp.
  void declare_type(const Instruction& instruction);
  void declare_constant(const Instruction& instruction);
  void declare_variable(const Instruction& instruction);
  Value built_in(std::uint32_t kind);
  void execute(const Instruction& instruction);
  void define(const Instruction& instruction, Value value);

  // In flow.cpp.
  Value call(const Function& function, const Value& zero_result);
  void run_blocks(Frame& frame, std::size_t first, std::size_t end);
  void run_block(Frame& frame, const Block& block);
  void run_loop(Frame& frame, std::size_t header, const Instruction& loop);
  void keep_loop(Frame& frame, std::size_t header, bool forbids_unrolling, FunctionRef<void()> run_turn);
  bool leave_if(const Scalar& condition, Frame& frame, const Block& from, Id to);
  bool enter(Frame& frame, std::size_t block);

  // In memory.cpp.
  Pointer add_cells(Id type, const Value& initial);
  std::pair<Id, std::uint32_t> part_of(Id type, std::uint32_t index) const;
  Pointer follow(Pointer pointer, const Scalar& index);
  Value load(const Pointer& pointer);
  void store(const Pointer& pointer, const Value& value);
  static std::string address_format(const Pointer& pointer, std::string_view type);
  Value load_words(const Pointer& pointer, std::size_t count);
  void store_words(const Pointer& pointer, const Value& words);
  Scalar change_atomically(std::string_view macro, const Pointer& pointer, const Scalar& operand);

  // In arithmetic.cpp.
  Value evaluate(const Instruction& instruction);
  Value evaluate_extended(const Instruction& instruction);
  // Calls `compute` for each scalar of the result with those of the operands, of which a lone one is repeated.
  Value each(Id type, Words operands, FunctionRef<Scalar(const Value&)> compute);
  Value each(Id type, Words operands, const char* format);
  Scalar reduce_subgroup(const char* format, Scalar value);
  Scalar lane();

  // In matrices.cpp.
  std::size_t fragment_words(const Type& type) const;
  // Gives `access` each run of the words of this lane's fragment: where it lies, its first word and their number.
  void walk_fragment(const Type& type, const Pointer& start, Id layout, Id stride,
                     FunctionRef<void(const Pointer&, std::size_t, std::size_t)> access);
  Value multiply_fragments(const Instruction& instruction);
  void finish_products();

  const Scalar& scalar(Id id) const { return values_[id].front(); }

  const gpu::Specialization& specialization_;
  Target target_;
  Module module_;
  Code code_;
  // By id. No function calls itself, and each turn of an unrolled loop replaces the values of the last.
  std::vector<Type> types_;
  std::vector<Id> value_types_;
  std::vector<Value> values_;
  std::vector<Pointer> pointers_;
  // What the thread's variables hold at this point of the code. The first says which barrier it passed last.
  Value cells_{constant(0)};
  static constexpr std::size_t barrier_cell = 0;
  std::uint32_t labels_ = 0;
  std::uint32_t open_products_ = 0;  // Of cooperative matrices, since the last barrier.
  std::uint32_t dots_ = 0;

  std::array<Scalar, gpu::Bindings::count> buffer_parameters_, buffer_starts_;
  std::array<Scalar, launch_words> word_parameters_, words_;
  std::array<bool, gpu::Bindings::count> is_written_{};
  std::vector<std::pair<Scalar, std::size_t>> shared_arrays_;  // With their words.
  Scalar thread_;
};

inline Error unknown(std::string_view what, std::uint32_t number) {
  return Error(fmt::format("the translator does not know SPIR-V's {} {}", what, number));
}

}  // namespace candor::jit
