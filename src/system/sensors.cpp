#include "system/sensors.h"

#include <fmt/core.h>

namespace candor::system {

Sensors read_sensors(const Root& root, const Gpu& gpu) {
  if (root.read(gpu.folder + "/power/runtime_status").text == "suspended") return {.asleep = true};
  Sensors sensors{.busy_percent = root.number(gpu.folder + "/gpu_busy_percent")};
  for (const std::string& monitor : root.list(gpu.folder + "/hwmon")) {
    const auto take = [&](std::optional<double>& target, std::string_view file, double units_in_one) {
      if (target) return;
      if (const auto value = root.number(fmt::format("{}/hwmon/{}/{}", gpu.folder, monitor, file)))
        target = static_cast<double>(*value) / units_in_one;
    };
    take(sensors.temperature_celsius, "temp1_input", 1e3);
    // A chip has one of these two, or both.
    take(sensors.power_watts, "power1_average", 1e6);
    take(sensors.power_watts, "power1_input", 1e6);
    take(sensors.power_limit_watts, "power1_cap", 1e6);
  }
  return sensors;
}

}  // namespace candor::system
