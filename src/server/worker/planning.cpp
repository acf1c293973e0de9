#include "server/worker/planning.h"

#include <algorithm>
#include <bit>
#include <set>

#include "device/posing_device.h"
#include "engine/discovery.h"
#include "engine/stored_settings.h"

namespace candor::server {
namespace {

constexpr std::uint32_t default_sequences = 4;
constexpr std::uint32_t texts_per_step = 16;

class Planner {
 public:
  Planner(const OpenModel& model, const WorkerSettings& worker, const PlanOrder& order)
      : file_(model.file), settings_(worker.engine) {
    settings_.model.embeddings = model.embeds;
    settings_.caches_prefixes = !model.embeds;
    settings_.sequences = worker.sequences.value_or(model.embeds ? texts_per_step : default_sequences);
    settings_.model_name = model.name;
    settings_.stored_as = order.settings_key;
    ceiling_ = build_model(file_, settings_.model).context_ceiling;
    // One flag serves models of every size.
    if (settings_.context && !worker.is_fixed) settings_.context = std::min(*settings_.context, ceiling_);
    settings_ = with_stored_settings(settings_);
    if (order.is_exact) settings_.context = std::min(order.least_context.value_or(ceiling_), ceiling_);

    real_ = discover_devices_for(settings_.devices);
    DeviceList roomier = real_;
    for (std::shared_ptr<Device>& device : roomier.devices) {
      DeviceInfo info = device->info();
      for (const HeldMemory& held : order.held) {
        if (info.free_bytes && held.identity == info.identity()) *info.free_bytes += held.bytes;
      }
      device = std::make_shared<PosingDevice>(*device, info);
    }
    choice_ = choose_devices(roomier, settings_.devices);
    may_serve_one_ = !worker.sequences;
    usual_sequences_ = settings_.sequences;
    settle_sequences(settings_.context);
  }

  Planned plan(const PlanOrder& order) {
    const bool may_shrink = settings_.model.embeddings || settings_.devices.allowed.value_or(Allowed{}).smaller_context;
    LoadPlan plan = arrange(settings_.context);
    const auto grow_to = [&](std::uint32_t context) {
      if (plan.fits() && plan.context >= context) return;
      if (LoadPlan other = arrange(context); other.fits()) plan = std::move(other);
    };
    if (plan.fits() && !order.is_exact) grow_to(std::min(order.wished_context, ceiling_));
    if (order.least_context) grow_to(std::min(*order.least_context, ceiling_));
    if (const std::uint32_t least = order.least_context.value_or(0);
        least > 0 && !may_shrink && (!plan.fits() || plan.context < least))
      refuse_context(least);
    if (!plan.fits()) plan_load(file_, settings_, choice_);  // Throws, with the ways out.

    settings_.context = plan.context;
    return {{.card = {.context = plan.context},
             .sequences = settings_.sequences,
             .devices = parts_of(plan),
             .accepts_smaller_context = may_shrink},
            settings_};
  }

  std::vector<Fit> list_fits() {
    constexpr std::uint32_t smallest_context = 512;
    const LoadPlan usual = arrange(settings_.context);
    if (may_serve_one_) settings_.sequences = 1;
    std::set<std::uint32_t> contexts = {usual.context, largest_fitting(), ceiling_};
    contexts.erase(0);
    for (std::uint64_t context = smallest_context; context < ceiling_; context *= 2)
      contexts.insert({static_cast<std::uint32_t>(context),
                       static_cast<std::uint32_t>(std::min<std::uint64_t>(context * 3 / 2, ceiling_))});
    std::vector<Fit> all;
    for (const std::uint32_t context : contexts) {
      Fit& fit = all.emplace_back(Fit{.context = context, .is_default = context == usual.context});
      try {
        settle_sequences(context);
        const LoadPlan plan = arrange(context);
        fit.fits = plan.fits() && plan.context >= context;
        fit.devices = parts_of(plan);
      } catch (const Error& error) {
        fit.problem = error.cause();
      }
    }
    return all;
  }

 private:
  // Each sequence of a model with windows or states takes memory of its own.
  void settle_sequences(std::optional<std::uint32_t> context) {
    settings_.sequences = usual_sequences_;
    if (may_serve_one_ && !arrange(context).fits()) settings_.sequences = 1;
  }

  LoadPlan arrange(std::optional<std::uint32_t> context) const {
    EngineSettings settings = settings_;
    settings.context = context;
    return arrange_load(file_, settings, choice_);
  }

  // A cache can be too large for a GPU to address, which is an Error.
  bool fits(std::uint32_t context) const {
    try {
      return arrange(context).fits();
    } catch (const Error&) {
      return false;
    }
  }

  // 0 if none does.
  std::uint32_t largest_fitting() const {
    std::uint32_t fitting = 0;
    for (std::uint32_t step = std::bit_floor(ceiling_); step >= Arranger::context_step; step /= 2) {
      if (fitting + step <= ceiling_ && fits(fitting + step)) fitting += step;
    }
    return fits(ceiling_) ? ceiling_ : fitting;
  }

  // Returns if no context fits at all.
  void refuse_context(std::uint32_t wanted) const {
    const std::uint32_t fitting = largest_fitting();
    if (fitting == 0) return;
    throw context_refusal(settings_.model_name, wanted, fitting,
                          fitting == ceiling_ ? "the model was made for no more" : "more does not fit the memory");
  }

  const ModelFile& file_;
  EngineSettings settings_;
  std::uint32_t ceiling_ = 0;
  std::uint32_t usual_sequences_ = 0;
  bool may_serve_one_ = false;
  DeviceList real_;  // Those that `choice_` poses as.
  DeviceChoice choice_;
};

}  // namespace

Planned plan_serving(const OpenModel& model, const WorkerSettings& settings, const PlanOrder& order) {
  Planner planner(model, settings, order);
  if (order.wants_fits) return {.layout = {.fits = planner.list_fits()}};
  Planned planned = planner.plan(order);
  const std::uint32_t context = planned.layout.card.context;
  planned.layout.card = model.card();
  planned.layout.card.context = context;
  return planned;
}

std::vector<DevicePart> parts_of(const LoadPlan& plan) {
  std::vector<DevicePart> parts;
  for (const DeviceUse& use : plan.uses) {
    const DeviceInfo& info = use.device->info();
    parts.push_back({info.id, info.identity(), info.name, info.is_gpu(), use.layers, use.total_bytes(),
                     use.budget_bytes, use.weight_bytes, use.cache_bytes});
  }
  return parts;
}

}  // namespace candor::server
