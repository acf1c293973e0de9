#pragma once

#include "backends/jit/driver.h"
#include "gpu/queue.h"

namespace candor::jit {

std::unique_ptr<gpu::Queue> open_queue(const Card& card);

}  // namespace candor::jit
