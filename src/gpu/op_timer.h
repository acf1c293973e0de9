#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/tuner.h"
#include "gpu/stage.h"

namespace candor::gpu {

// A timer for each list of dispatches, or null for one that is empty or does not compile. See TunableStage::timers().
std::vector<std::unique_ptr<OpTimer>> make_timers(OpenGpu& gpu, const StageMemory& memory,
                                                  std::span<const std::vector<Dispatch>> entrants,
                                                  std::uint64_t eviction_bytes);

}  // namespace candor::gpu
