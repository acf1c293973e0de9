#include "verify/run_trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "backends/reference/reference.h"
#include "base/signals.h"
#include "placement/placement.h"
#include "verify/audit.h"

namespace candor::verify {
namespace {

StageLayout place_whole(const Plan& plan, const Capacity& capacity, const Device& device) {
  const LayerSpan whole{&device, 0};
  return place(plan, {&whole, 1}, {.capacity = capacity}).front();
}

// A plan on a device, whose values come from and go to the host arrays that `array_of` names.
class Loaded {
 public:
  Loaded(const Plan& plan, const Capacity& capacity, Device& device, std::span<const Variant> excluded)
      : layout_(place_whole(plan, capacity, device)), stage_(device.load(plan, layout_, excluded)) {
    for (std::uint32_t index = 0; index < plan.weights.size(); ++index) {
      if (!layout_.weights[WeightId{index}].empty()) stage_->upload(WeightId{index});
    }
  }

  Inspector& inspector() {
    if (stage_->inspector() == nullptr) throw std::logic_error("this device cannot be checked");
    return *stage_->inspector();
  }

  void run(const Step& step, FunctionRef<float*(ValueId)> array_of) {
    std::vector<const float*> inputs(layout_.inputs.size());
    std::vector<float*> outputs(layout_.outputs.size());
    std::ranges::transform(layout_.inputs, inputs.begin(), array_of);
    std::ranges::transform(layout_.outputs, outputs.begin(), array_of);
    stage_->wait(stage_->submit(step, inputs, outputs));
  }

 private:
  StageLayout layout_;
  std::unique_ptr<Stage> stage_;
};

// Like a trained model's activations, a few columns are a hundred times the size of the others.
void invent(std::span<float> values, std::size_t width, std::minstd_rand& random) {
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = std::uniform_real_distribution(-1.0F, 1.0F)(random) * (i % width % 509 == 300 ? 100.0F : 1.0F);
}

}  // namespace

void Outcome::include(const Margin& margin) {
  const auto known = std::ranges::find(margins, margin.variant, &Margin::variant);
  if (known == margins.end()) return margins.push_back(margin);
  known->share = std::max(known->share, margin.share);
}

Outcome run_trial(const Trial& trial, Device& device, std::span<const Variant> excluded) {
  const Plan& plan = trial.plan;
  if (plan.ops.empty()) return {};
  const StageLayout on_host = place_whole(plan, trial.capacity, *reference::make_device());
  Auditor auditor(plan, on_host, trial.sampled_columns);
  Loaded loaded(plan, trial.capacity, device, excluded);
  Inspector& inspector = loaded.inspector();
  inspector.poison(ArenaUse::cache);

  Outcome outcome;
  std::minstd_rand random;
  for (const Step& step : trial.steps) {
    CtrlC::throw_if_pressed();
    for (const ValueId input : plan.inputs) invent(auditor.values(input, step), plan.values[input].width, random);
    inspector.poison(ArenaUse::work);
    loaded.run(step, [&](ValueId value) { return auditor.values(value, step).data(); });
    for (std::size_t index = 0; index < plan.ops.size(); ++index) {
      const std::optional<Deviation> worst = auditor.judge(plan.ops[index], step, inspector);
      outcome.finished = worst.has_value();
      if (!worst) return outcome;
      const std::vector<Variant> variants = inspector.variants_of(index, step);
      if (worst->share > 1) {
        outcome.fault = {
            variants, fmt::format("{} gave {:.6g} for {:.6g} ± {:.1e}, in a step of {} token{}",
                                  describe_op(plan, plan.ops[index]), worst->actual, worst->expected, worst->tolerance,
                                  step.tokens.size(), step.tokens.size() == 1 ? "" : "s")};
        return outcome;
      }
      for (const Variant& variant : variants) outcome.include({variant, worst->share});
    }
  }
  return outcome;
}

std::chrono::duration<double> time_trial(const Trial& trial, Device& device, std::span<const Variant> excluded) {
  using Clock = std::chrono::steady_clock;
  Plan plan = trial.plan;
  plan.outputs = {operands(plan.ops.back()).output};
  Loaded loaded(plan, trial.capacity, device, excluded);
  const Step& step = *std::ranges::min_element(trial.steps, {}, [](const Step& some) { return some.tokens.size(); });
  std::vector<float> ones(step.tokens.size() * std::ranges::max(plan.values, {}, &ValueShape::width).width);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int run = 0; run < 8; ++run) {
    std::ranges::fill(ones, 1.0F);
    const Clock::time_point started = Clock::now();
    loaded.run(step, [&](ValueId /*value*/) { return ones.data(); });
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - started);
  }
  return best;
}

}  // namespace candor::verify
