#include "gpu/shaders.h"

#include <algorithm>

#include "gpu/limits.h"

namespace candor::gpu {
namespace {

#include "spirv/arrays.inc"

bool can_run(const ShaderLimits& limits, Rung rung) {
  if (rung != Rung::plain && !limits.subgroup_size) return false;
  switch (rung) {
    case Rung::cooperative_matrix:
      return limits.multipliers.f16_matrices.has_value();
    case Rung::cooperative_int8:
      return limits.multipliers.int8_matrices.has_value();
    case Rung::integer_dot:
      return limits.multipliers.integer_dot;
    case Rung::subgroup:
    case Rung::plain:
      break;
  }
  return true;
}

}  // namespace

std::span<const Shader> built_shaders() {
  static const std::vector<Shader> all = [] {
    std::vector<Shader> shaders = {
#include "spirv/shaders.inc"
    };
    std::ranges::sort(shaders, {}, [](const Shader& shader) { return std::pair(shader.kernel, shader.rung); });
    return shaders;
  }();
  return all;
}

std::vector<const Shader*> runnable_shaders(const ShaderLimits& limits) {
  std::vector<const Shader*> runnable;
  for (const Shader& shader : built_shaders()) {
    if (can_run(limits, shader.rung)) runnable.push_back(&shader);
  }
  const auto rounds = [](const Shader* shader) { return shader->variant.precision != Precision::fp32; };
  if (std::ranges::none_of(runnable, rounds))
    std::erase_if(runnable, [](const Shader* shader) { return shader->kernel == Kernel::quantize; });
  return runnable;
}

const Shader& shader_of(Kernel kernel, Rung rung) {
  const std::span<const Shader> all = built_shaders();
  const auto found =
      std::ranges::find_if(all, [&](const Shader& shader) { return shader.kernel == kernel && shader.rung == rung; });
  if (found == all.end()) throw std::logic_error("a kernel lacks the rung that was chosen for it");
  return *found;
}

}  // namespace candor::gpu
