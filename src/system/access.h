#pragma once

#include "system/gpus.h"

namespace candor::system {

// Tries the GPU's device node.
std::optional<Obstacle> find_obstacle(const Root& root, const Gpu& gpu);

// The same for one node, such as /dev/kfd.
std::optional<Obstacle> node_obstacle(const Root& root, const std::string& node);

// The command that adds `options` to the kernel's command line, in a file of GRUB's that is called after `name`.
std::string boot_with(std::string_view name, std::string_view options);

}  // namespace candor::system
