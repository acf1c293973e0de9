#include "gpu/queue.h"

namespace candor::gpu {

std::array<BufferRange, Bindings::count> bound_ranges(const Bindings& bindings, const StageMemory& memory) {
  std::array<BufferRange, Bindings::count> ranges{};
  ranges.fill({&memory.step_table, 0, memory.step_table.bytes});
  auto next = ranges.begin() + 1;
  const auto add = [&](const Region& region) {
    if (region.bytes > 0) *next = {&memory.arenas[region.arena], region.offset, region.bytes};
    ++next;
  };
  for (const Region& region : {bindings.in, bindings.out, bindings.residual, bindings.cache}) add(region);
  for (const Region& region : bindings.matrices) add(region);
  for (const Region& region : bindings.vectors) add(region);
  *next = {&memory.codebooks, 0, memory.codebooks.bytes};
  return ranges;
}

void Queue::run_once(FunctionRef<void(Commands&)> record) {
  const std::unique_ptr<Commands> commands = make_commands();
  commands->begin_transfers();
  record(*commands);
  commands->end();
  commands->submit();
  commands->wait();
}

}  // namespace candor::gpu
