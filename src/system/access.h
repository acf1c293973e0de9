#pragma once

#include "system/gpus.h"

namespace candor::system {

// Tries the GPU's device node.
std::optional<Obstacle> find_obstacle(const Root& root, const Gpu& gpu);

// The same for one node, such as /dev/kfd.
std::optional<Obstacle> node_obstacle(const Root& root, const std::string& node);

}  // namespace candor::system
