#pragma once

#include "system/clients.h"
#include "system/sensors.h"

namespace candor::system {

struct GpuSample {
  Gpu gpu;
  Sensors sensors;
  std::optional<std::vector<Client>> clients;  // Those with the most VRAM first. Nothing if they are unknown.
};

struct Sample {
  std::vector<GpuSample> gpus;               // Without mere display adapters.
  std::optional<unsigned> hidden_processes;  // Nothing if the processes cannot be listed.
};

// What the GPUs are doing, again and again. It wakes none.
class Sampler {
 public:
  explicit Sampler(Root root);
  Sample take() const;

 private:
  Root root_;
  std::vector<Gpu> in_sysfs_;
};

}  // namespace candor::system
