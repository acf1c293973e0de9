#pragma once

#include <optional>

#include "system/gpus.h"

namespace candor::system {

struct Sensors {
  bool asleep = false;  // Then nothing else is read, as that would wake it.
  std::optional<double> busy_percent;
  std::optional<double> temperature_celsius;
  std::optional<double> power_watts;  // Of an APU, with its processor's.
  std::optional<double> power_limit_watts;
};

Sensors read_sensors(const Root& root, const Gpu& gpu);

}  // namespace candor::system
