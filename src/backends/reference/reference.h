#pragma once

#include <memory>

#include "device/device.h"

namespace candor::reference {

// The definition of every op: scalar code on one thread, with sums in double. Other back ends are checked against it.
std::shared_ptr<Device> make_device();

}  // namespace candor::reference
