#pragma once

#include <string>
#include <vector>

#include "device/device.h"

namespace candor::doctor {

struct RuntimeGpu {
  std::string id, name, driver;
  bool software = false;
  std::string identity, lasting_name;  // As in DeviceInfo.
};

// What HIP, CUDA or OpenCL says, as plain data that a snapshot can keep. One that is not installed says nothing.
struct RuntimeView {
  std::vector<RuntimeGpu> gpus;
  std::vector<std::string> problems;  // Each is a cause, and then indented lines of remedy.
  bool crashed = false;               // Or hung, while it was asked.
};

// It may crash.
RuntimeView look_at_runtime(Api api);

}  // namespace candor::doctor
