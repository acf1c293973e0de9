#include "gpu/tuner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "gpu/lowering.h"

namespace candor::gpu {

std::vector<OpRun> LoweringTuner::describe(const Plan& plan, const StageLayout& layout,
                                           std::span<const Variant> excluded, const Winners& winners,
                                           std::size_t op_index, std::span<const Step> steps) const {
  Choices choices(limits_, excluded, winners);
  Lowering lowering(plan, layout, limits_, choices);
  std::vector<OpRun> runs;
  for (const Step& step : steps) {
    OpRun& run = runs.emplace_back();
    for (const Dispatch& dispatch : lowering.dispatches(shape_of(step), op_index, op_index + 1)) {
      const Variant& variant = shader_of(dispatch.specialization).variant;
      run.programs +=
          fmt::format("{}.{}({})", variant.kernel, variant.rung, fmt::join(dispatch.specialization.constants, " "));
      run.cost += dispatch.cost;
    }
    for (auto& [name, candidates] : choices.take_problems()) {
      if (candidates.size() > 1) run.problems.push_back({name, std::move(candidates)});
    }
  }
  return runs;
}

}  // namespace candor::gpu
