#pragma once

#include <memory>

#include "device/device.h"

namespace candor::cpu {

// The SIMD back end, on the best instruction set that the processor has.
std::shared_ptr<Device> make_device(unsigned threads);

}  // namespace candor::cpu
