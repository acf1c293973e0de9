#pragma once

#include <string>

#include "base/platform.h"
#include "system/gpus.h"

namespace candor::system {

// What gives such a GPU a Vulkan driver, or a newer one: lines for a shell, whose comments are for the reader.
std::string install_driver(Platform platform, Vendor vendor);

}  // namespace candor::system
