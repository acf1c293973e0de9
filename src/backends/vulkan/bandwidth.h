#pragma once

#include "backends/vulkan/pipelines.h"

namespace candor::vulkan {

// Bytes per second, the best of several reads of 512 MiB.
double time_reading(const Context& context, Pipelines& pipelines);

}  // namespace candor::vulkan
