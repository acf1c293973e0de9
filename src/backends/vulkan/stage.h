#pragma once

#include "backends/vulkan/pipelines.h"

namespace candor::vulkan {

// Allocates the arenas and compiles every pipeline that a step can need. All but `excluded` outlive the stage.
std::unique_ptr<Stage> make_stage(const Context& context, Pipelines& pipelines, const Plan& plan,
                                  const StageLayout& layout, std::span<const Variant> excluded);

}  // namespace candor::vulkan
