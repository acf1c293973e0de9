// Branches, loops and calls. A block runs once all the ways into it are known. A branch on a constant takes one way;
// any other takes both, each with its own copy of the cells, and where they meet the cells that differ become
// variables.
#include <algorithm>

#include "backends/jit/translate/translator.h"

namespace candor::jit {

Value Translator::call(const Function& function, const Value& zero_result) {
  const std::size_t result_cell = cells_.size();
  cells_.insert(cells_.end(), zero_result.begin(), zero_result.end());
  Frame frame{function, result_cell, cells_.size()};
  for (const Block& block : function.blocks) {
    for (const Instruction& phi : block.phis) pointers_[phi.result()] = add_cells(phi.type(), types_[phi.type()].zero);
  }
  run_block(frame, function.blocks.front());
  run_blocks(frame, 1, function.blocks.size());
  enter(frame, function.blocks.size());
  Value result(cells_.begin() + static_cast<std::ptrdiff_t>(result_cell), cells_.end());
  cells_.resize(result_cell);
  return result;
}

void Translator::run_blocks(Frame& frame, std::size_t first, std::size_t end) {
  for (std::size_t index = first; index < end; ++index) {
    if (!enter(frame, index)) continue;
    const Block& block = frame.function.blocks[index];
    block.loop ? run_loop(frame, index, *block.loop) : run_block(frame, block);
  }
}

void Translator::run_block(Frame& frame, const Block& block) {
  for (const Instruction& phi : block.phis) define(phi, load(pointers_[phi.result()]));
  for (const Instruction& instruction : block.body) execute(instruction);

  const Words words = block.exit.words;
  const Scalar always = constant(1);
  switch (block.exit.op) {
    case SpvOpBranch:
      leave_if(always, frame, block, words[0]);
      break;
    case SpvOpBranchConditional:
      if (!leave_if(apply(code_, SpvOpIEqual, scalar(words[0]), constant(0)), frame, block, words[2]))
        leave_if(always, frame, block, words[1]);
      break;
    case SpvOpSwitch:
      for (std::size_t at = 2; at < words.size(); at += 2) {
        if (leave_if(apply(code_, SpvOpIEqual, scalar(words[0]), constant(words[at])), frame, block, words[at + 1]))
          return;
      }
      leave_if(always, frame, block, words[1]);
      break;
    case SpvOpReturnValue:
      std::ranges::copy(values_[words[0]], cells_.begin() + static_cast<std::ptrdiff_t>(frame.result_cell));
      [[fallthrough]];
    default:
      cells_.resize(frame.end_cell);
      frame.edges[frame.function.blocks.size()].push_back({code_.jump_if(always), std::exchange(cells_, {})});
  }
}

// True if it always leaves.
bool Translator::leave_if(const Scalar& condition, Frame& frame, const Block& from, Id to) {
  if (condition.is(0)) return false;
  const std::size_t index = module_.block_indices[to];
  for (const Instruction& phi : frame.function.blocks[index].phis) {
    const Words pairs = phi.operands();
    for (std::size_t at = 0; at < pairs.size(); at += 2) {
      if (pairs[at + 1] == from.label) store(pointers_[phi.result()], values_[pairs[at]]);
    }
  }
  const bool always = condition.is_constant();
  frame.edges[index].push_back({code_.jump_if(condition), always ? std::exchange(cells_, {}) : cells_});
  return always;
}

// False if nothing leads there.
bool Translator::enter(Frame& frame, std::size_t block) {
  auto node = frame.edges.extract(block);
  if (node.empty()) return false;
  std::vector<Edge>& edges = node.mapped();
  if (edges.size() == 1 && code_.fall_through(edges.front().jump)) {
    cells_ = std::move(edges.front().cells);
    return true;
  }
  cells_ = edges.front().cells;
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    if (std::ranges::all_of(edges, [&](const Edge& edge) { return edge.cells[cell] == cells_[cell]; })) continue;
    cells_[cell] = code_.declare(cells_[cell].kind);
    for (const Edge& edge : edges) code_.assign_on(edge.jump, cells_[cell], edge.cells[cell]);
  }
  ++labels_;
  // Ways that come from the same barrier meet each other before they meet the rest: see REJOIN in opencl.cl.
  Value barriers;
  for (const Edge& edge : edges) {
    if (std::ranges::count(barriers, edge.cells[barrier_cell]) == 0) barriers.push_back(edge.cells[barrier_cell]);
  }
  for (const Edge& edge : edges) {
    const auto way = std::ranges::find(barriers, edge.cells[barrier_cell]) - barriers.begin();
    code_.aim(edge.jump,
              barriers.size() == 1 ? fmt::format("goto l{};", labels_) : fmt::format("goto l{}_{};", labels_, way));
  }
  for (std::size_t way = 0; barriers.size() > 1 && way < barriers.size(); ++way)
    code_.perform(fmt::format("l{0}_{1}: REJOIN; goto l{0};", labels_, way));
  code_.perform(fmt::format("l{}:;", labels_));
  return true;
}

void Translator::run_loop(Frame& frame, std::size_t header, const Instruction& loop) {
  constexpr std::uint32_t most_unrolled_turns = 4096;
  const std::uint32_t control = loop.words[2];
  const auto run_turn = [&] {
    run_block(frame, frame.function.blocks[header]);
    run_blocks(frame, header + 1, module_.block_indices[loop.words[0]]);
  };
  if ((control & SpvLoopControlUnrollMask) == 0)
    return keep_loop(frame, header, (control & SpvLoopControlDontUnrollMask) != 0, run_turn);
  for (std::uint32_t turn = 0; turn < most_unrolled_turns; ++turn) {
    run_turn();
    if (!enter(frame, header)) return;
  }
  throw Error(fmt::format("a loop that is to be unrolled has more than {} turns", most_unrolled_turns));
}

// Which cells a turn changes is found by trying: at first none is taken to, and each try that shows more is forgotten.
void Translator::keep_loop(Frame& frame, std::size_t header, bool forbids_unrolling, FunctionRef<void()> run_turn) {
  const Value before = cells_;
  const auto edges_before = frame.edges;
  const Code::Place start = code_.end();
  for (std::vector<std::size_t> changing;; code_.forget_from(start), frame.edges = edges_before) {
    const Code::Place entry = code_.jump_if(constant(1));
    code_.perform(forbids_unrolling ? "#pragma unroll 1\nfor (;;) {" : "for (;;) {");
    // A turn works on copies, so that the assignments at its end cannot disturb each other.
    cells_ = before;
    Value carriers;
    for (const std::size_t cell : changing) {
      const Scalar carrier = carriers.emplace_back(code_.declare(before[cell].kind));
      code_.assign_on(entry, carrier, before[cell]);
      cells_[cell] = code_.compute(carrier.kind, "{}", {carrier});
    }
    run_turn();

    const bool repeats = enter(frame, header);
    for (std::size_t cell = 0; repeats && cell < before.size(); ++cell) {
      if (cells_[cell] != before[cell] && std::ranges::count(changing, cell) == 0) changing.push_back(cell);
    }
    if (changing.size() > carriers.size()) continue;
    const Code::Place back = code_.jump_if(constant(1));
    for (std::size_t i = 0; repeats && i < carriers.size(); ++i)
      code_.assign_on(back, carriers[i], cells_[changing[i]]);
    return code_.perform("}");
  }
}

}  // namespace candor::jit
