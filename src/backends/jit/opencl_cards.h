#pragma once

#include "backends/jit/driver.h"

namespace candor::jit {

// Of every platform, GPUs before processors. A device that Candor cannot use adds to `problems` instead.
std::vector<Card> find_opencl_cards(std::vector<std::string>& problems);

}  // namespace candor::jit
