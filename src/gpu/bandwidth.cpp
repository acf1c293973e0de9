#include "gpu/bandwidth.h"

#include <algorithm>

#include "base/units.h"

namespace candor::gpu {
namespace {

constexpr std::uint64_t max_arena_bytes = 128 * MiB;  // Every device can bind that.
constexpr std::uint64_t workgroup_bytes = 64 * KiB;

}  // namespace

Ballast::Ballast(Queue& queue, std::uint64_t bytes) {
  while (bytes >= workgroup_bytes) {
    const auto workgroups = static_cast<std::uint32_t>(std::min(bytes, max_arena_bytes) / workgroup_bytes);
    const Region whole{static_cast<std::uint32_t>(arenas_.size()), 0, workgroups * workgroup_bytes};
    arenas_.push_back(queue.allocate(whole.bytes, MemoryUse::device));
    // The kernel writes nothing when it reads zeros, so its output needs no memory of its own.
    reads_.push_back({.specialization = {Kernel::read, {}, Rung::plain},
                      .bindings = {.in = whole, .out = whole},
                      .height = workgroups});
    bytes -= whole.bytes;
  }
  queue.run_once([&](Commands& commands) {
    for (const Buffer& arena : arenas_) commands.fill(arena, 0);
  });
}

void Ballast::read(Commands& commands) const {
  for (const Dispatch& dispatch : reads_) {
    const Buffer& arena = arenas_[dispatch.bindings.in.arena];
    commands.dispatch(dispatch, {arenas_, arena, arena});
  }
}

double time_reading(Queue& queue) {
  constexpr std::uint64_t bytes = 512 * MiB;  // Four times a Radeon's largest cache.
  const Ballast ballast(queue, bytes);
  const std::unique_ptr<Commands> commands = queue.make_commands();
  commands->begin(ballast.dispatches(), 1, 0);
  ballast.read(*commands);
  commands->end();

  // An idle GPU takes a moment to raise its clocks.
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (const auto end = Clock::now() + std::chrono::milliseconds(300); Clock::now() < end;) {
    const auto start = Clock::now();
    commands->submit();
    commands->wait();
    best = std::min(best, commands->elapsed().value_or(Clock::now() - start));
  }
  return bytes / best.count();
}

}  // namespace candor::gpu
