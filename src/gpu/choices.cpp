#include "gpu/choices.h"

#include <algorithm>

namespace candor::gpu {

Choices::Choices(const ShaderLimits& limits, std::span<const Variant> excluded, Winners winners)
    : allowed_(runnable_shaders(limits)), winners_(std::move(winners)) {
  std::erase_if(allowed_, [&](const Shader* shader) { return std::ranges::count(excluded, shader->variant) > 0; });
}

std::vector<Rung> Choices::rungs(Kernel kernel) const {
  std::vector<Rung> rungs;
  for (const Shader* shader : allowed_) {
    if (shader->kernel == kernel) rungs.push_back(shader->rung);
  }
  return rungs;
}

const Shader* Choices::step_down_from(const Variant& variant) {
  const auto found = std::ranges::find(allowed_, variant, &Shader::variant);
  if (found == allowed_.end() || found + 1 == allowed_.end() || found[1]->kernel != found[0]->kernel) return nullptr;
  return *allowed_.erase(found);
}

std::size_t Choices::pick(const std::string& problem, std::vector<std::string> candidates) {
  const auto winner = winners_.find(problem);
  const auto found = winner == winners_.end() ? candidates.end() : std::ranges::find(candidates, winner->second);
  const std::size_t index = found == candidates.end() ? 0 : found - candidates.begin();
  problems_[problem] = std::move(candidates);
  return index;
}

}  // namespace candor::gpu
