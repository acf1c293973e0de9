#pragma once

#include "backends/jit/driver.h"

namespace candor::jit {

// Those that HIP or CUDA lists. It is the runtime that heeds HIP_VISIBLE_DEVICES and its like. Throws if the runtime
// is broken or has no device; a card that Candor cannot use adds to `problems` instead.
std::vector<Card> find_module_cards(Api which, std::vector<std::string>& problems);

}  // namespace candor::jit
