#include "server/worker/worker.h"

#include "base/log.h"
#include "engine/stored_settings.h"
#include "server/worker/planning.h"
#include "server/worker/serving.h"
#include "server/worker/surveying.h"

namespace candor::server {
namespace {

const char* describe(Verification verification) {
  if (verification == Verification::verified) return "verified";
  if (verification == Verification::replaced) return "verified with replacements";
  return verification == Verification::partial ? "partly verified" : "";
}

// The other workers have made way, so this plans again on the devices as they are.
void load_and_serve(Channel& channel, const OpenModel& model, const WorkerSettings& settings, Planned planned) {
  log::copy_notices_to([&](std::string_view text) { channel.send(encode(Report(Notice{std::string(text)}))); });
  LoadPlan plan = plan_configured_load(model.file, planned.settings);
  Layout& layout = planned.layout;
  layout.card.context = plan.context;
  layout.devices = parts_of(plan);
  for (const DeviceUse& use : plan.uses) {
    const DeviceInfo& info = use.device->info();
    if (info.is_gpu()) layout.arenas.push_back({info.identity(), use.total_bytes() - use.reserve_bytes});
  }
  try {
    Engine engine(model.file, std::move(plan));
    const std::vector<DeviceShare> devices = engine.devices();
    for (std::size_t index = 0; index < devices.size(); ++index)
      layout.devices[index].verification = describe(engine.verification(*devices[index].device));
    channel.send(encode(Report(layout)));
    serve_requests(channel, model, settings, engine);
  } catch (const std::exception& error) {
    Failed failed = Failed::from(error);
    failed.kind = Failure::Kind::broken;
    failed.blames_gpu = dynamic_cast<const Error*>(&error) != nullptr;
    channel.send(encode(Report(failed)));
  }
}

}  // namespace

void run_worker(const WorkerSettings& settings) {
  Channel channel = Channel::to_parent();
  std::optional<OpenModel> model;
  std::optional<Planned> planned;
  while (const std::optional<std::string> message = channel.receive()) {
    const Order order = decode_order(*message);
    try {
      if (std::holds_alternative<LoadOrder>(order))
        return load_and_serve(channel, model.value(), settings, planned.value());
      if (const auto* survey = std::get_if<SurveyOrder>(&order))
        return channel.send(encode(Report(take_survey(*survey))));
      const auto& plan = std::get<PlanOrder>(order);
      model.emplace(plan, settings);
      planned = plan_serving(*model, settings, plan);
      channel.send(encode(Report(planned->layout)));
    } catch (const std::exception& error) {
      // What the model could do is of use even if it does not fit.
      if (model && std::holds_alternative<PlanOrder>(order)) channel.send(encode(Report(model->card())));
      channel.send(encode(Report(Failed::from(error))));
    }
  }
}

}  // namespace candor::server
