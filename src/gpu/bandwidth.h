#pragma once

#include "gpu/queue.h"

namespace candor::gpu {

// Memory that is only there to be read. Copies share it.
class Ballast {
 public:
  // It allocates no more than `bytes`.
  Ballast(Queue& queue, std::uint64_t bytes);

  std::size_t dispatches() const { return reads_.size(); }
  void read(Commands& commands) const;

 private:
  std::vector<Buffer> arenas_;
  std::vector<Dispatch> reads_;
};

// Bytes per second that a kernel reads from the GPU's memory.
double time_reading(Queue& queue);

}  // namespace candor::gpu
