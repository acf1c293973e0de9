#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/device.h"

namespace candor {

struct PlacementSettings {
  Capacity capacity;
  bool keep_mapped = true;  // Leave in the file the weights that the device can read there.
};

// A device and how many consecutive layers it runs.
struct LayerSpan {
  const Device* device = nullptr;
  std::uint32_t layers = 0;
};

// Decides every arena and offset, one layout for each span. It is pure: it allocates nothing on any device and reads
// no weight. Throws if something that cannot be sliced is larger than a device can bind. Whether the total fits the
// device's memory is the caller's question.
std::vector<StageLayout> place(const Plan& plan, std::span<const LayerSpan> spans, const PlacementSettings& settings);

}  // namespace candor
