#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "models/model.h"

namespace candor {

struct MemoryPlan {
  std::uint32_t context = 0;
  std::vector<StageLayout> layouts;  // One for each device share.
};

// Settles the context and lays the model out. A context or model that does not fit is refused with the figures and
// with a setting that would.
MemoryPlan plan_memory(const Model& model, std::span<const DeviceShare> shares, const EngineSettings& settings);

}  // namespace candor
