#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "base/error.h"
#include "gpu/dispatch.h"

// What a back end gives the kernels of this folder to run on.
namespace candor::gpu {

enum class MemoryUse { device, upload, download };

// An allocation, which its copies share.
struct Buffer {
  std::shared_ptr<void> handle;  // The back end's own.
  std::uint64_t bytes = 0;
  std::byte* data = nullptr;  // Null for MemoryUse::device.
};

struct CopyRange {
  std::uint64_t from_offset = 0;
  std::uint64_t to_offset = 0;
  std::uint64_t bytes = 0;
};

// What a stage's dispatches run on.
struct StageMemory {
  std::span<const Buffer> arenas;
  Buffer step_table, codebooks;
};

struct BufferRange {
  const Buffer* buffer;
  std::uint64_t offset, bytes;
};

// In the order of shaders/prelude.glsl. A binding that the kernel does not touch must still be valid, so it gets the
// step table.
std::array<BufferRange, Bindings::count> bound_ranges(const Bindings& bindings, const StageMemory& memory);

// Work for the queue that can be recorded once and run many times. It runs after everything that was submitted before
// it, and the host sees its writes after wait(). Destroying it waits, so it is declared after the buffers that it uses.
class Commands {
 public:
  using Seconds = std::chrono::duration<double>;

  virtual ~Commands() = default;

  // Waits for the previous recording and forgets it.
  virtual void begin(std::size_t dispatches, std::size_t submissions, std::size_t laps) = 0;
  void begin_transfers() { begin(0, 1, 0); }
  // What follows goes to the driver as a submission of its own.
  virtual void next_submission() = 0;
  virtual void barrier() = 0;
  // One of the two is in the host's memory.
  virtual void copy(const Buffer& from, const Buffer& to, const CopyRange& range) = 0;
  virtual void fill(const Buffer& buffer, std::uint32_t word) = 0;
  virtual void dispatch(const Dispatch& dispatch, const StageMemory& memory) = 0;
  // Reads the clock once all that comes before has finished.
  virtual void lap() = 0;
  virtual void end() = 0;

  virtual void submit() = 0;
  // Throws DeviceFault if the work did not reach its end.
  virtual void wait() = 0;
  // The GPU's time for the last run, if it has a clock.
  std::optional<Seconds> elapsed() const { return elapsed_; }
  // For each lap of the last run, the time since the lap before or the start of its submission. Empty without a clock.
  std::span<const Seconds> laps() const { return laps_; }

 protected:
  // NOLINTBEGIN(readability-identifier-naming): they are as good as private to each back end's class.
  std::optional<Seconds> elapsed_;
  std::vector<Seconds> laps_;
  // NOLINTEND(readability-identifier-naming)
};

// An open GPU, for one thread at a time. It outlives its buffers and commands.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual Buffer allocate(std::uint64_t bytes, MemoryUse use) = 0;
  virtual std::unique_ptr<Commands> make_commands() = 0;
  // Those that are new are compiled on several threads at once. Gives the failures.
  virtual std::map<Specialization, Error> compile(const std::set<Specialization>& specializations) = 0;

  void run_once(FunctionRef<void(Commands&)> record);
};

}  // namespace candor::gpu
