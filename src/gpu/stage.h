#pragma once

#include "gpu/limits.h"
#include "gpu/queue.h"

namespace candor::gpu {

// What the stages of one device share.
struct OpenGpu {
  std::string name;
  Abilities abilities;
  std::unique_ptr<Queue> queue;
  std::vector<Variant> uncompilable;  // Those that its compiler has refused.
};

// Allocates the arenas and compiles every kernel that a step can need. All but `excluded` outlive the stage.
std::unique_ptr<Stage> make_stage(OpenGpu& gpu, const Plan& plan, const StageLayout& layout,
                                  std::span<const Variant> excluded);

}  // namespace candor::gpu
