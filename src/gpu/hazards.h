#pragma once

#include <vector>

#include "gpu/dispatch.h"

namespace candor::gpu {

// Follows the bytes that the dispatches since the last barrier read and write.
class Hazards {
 public:
  // Whether `next` must wait for them. If so, the caller puts a barrier before it.
  bool needs_barrier(const Dispatch& next);

 private:
  std::vector<Region> read_;
  std::vector<Region> written_;
};

bool writes_to(const Dispatch& dispatch, const Region& region);

}  // namespace candor::gpu
