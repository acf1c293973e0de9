#pragma once

#include <cstdint>
#include <vector>

#include "engine/engine.h"
#include "models/model.h"

namespace candor {

// All that is decided before a weight is read.
struct LoadPlan {
  Model model;
  std::vector<DeviceShare> shares;
  std::uint32_t context = 0;
  std::vector<StageLayout> layouts;  // One for each share.
};

// Chooses devices unless `devices` has them, settles the context and lays the model out. A context or model that does
// not fit is refused with the figures and with a setting that would.
LoadPlan plan_load(const ModelFile& file, const EngineSettings& settings, std::vector<DeviceShare> devices = {});

}  // namespace candor
