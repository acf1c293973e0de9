#include <cmath>

#include "base/strings.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/fit_report.h"
#include "cli/model_flags.h"
#include "cli/speculation_flags.h"
#include "cli/store_progress.h"
#include "cli/suggestions.h"
#include "cli/values.h"
#include "engine/discovery.h"
#include "engine/stored_settings.h"

namespace candor::cli {

void fit(Flags& flags) {
  const ModelFlags model_flags(flags);
  std::optional<std::uint32_t> context;
  std::optional<std::uint64_t> vram_bytes;
  std::optional<double> bandwidth;
  bool json = false;
  flags.heading("Options");
  flags.option("-c,--ctx-size", "N", "Tokens of context; 0 for the model's limit (what `run` would take)",
               [&](const std::string& value) { context = parse_count(value); });
  flags.option("--vram", "SIZE", "Answer for a card with this much free memory, as in 8GiB",
               [&](const std::string& value) { vram_bytes = parse_size(value, MiB); });
  flags.option("--bandwidth", "GB/S", "The card's memory bandwidth (measured)",
               [&](const std::string& value) { bandwidth = 1e9 * parse_real(value, 0.1F, 1e6F); });
  flags.toggle("--json", "Print JSON", json);
  SpeculationFlags speculation_flags(flags);
  const EngineFlags engine_flags(flags);
  flags.parse();
  EngineSettings settings = engine_flags.choice().settings();
  settings.context = context;
  const std::optional<store::ModelRequest> draft_model = speculation_flags.apply(settings);
  if (!model_flags.names_one() && (draft_model || settings.model.prediction_block != PredictionBlock::unused))
    throw flags.usage_error("-md and --spec-type draft-mtp need a model to draft for");
  if (vram_bytes && settings.devices.id) throw flags.usage_error("--vram describes a card in place of --device");
  settings.devices.ignores_stored_device |= vram_bytes.has_value();

  store::Preview model;
  if (model_flags.names_one()) {
    with_store_progress(
        [&](const store::Observer& observer) { model = store::preview(model_flags.request(), observer); });
    settings.model_name = model.name;
    settings.stored_as = settings_key({model.file.value().path(), model.name});
    settings.model.embeddings = is_embedding_model(model.file.value().metadata());
  }
  if (draft_model) {
    with_store_progress([&](const store::Observer& observer) {
      settings.model.draft_model =
          std::make_shared<const ModelFile>(store::preview(*draft_model, observer).file.value());
    });
  }
  settings = with_stored_settings(settings);
  if (vram_bytes) settings.devices.used_before.clear();
  const DeviceChoice choice =
      vram_bytes ? choose_devices(imagine_devices(*vram_bytes, settings.devices.threads), settings.devices)
                 : choose_devices(settings.devices);
  Bandwidths bandwidths;
  if (bandwidth || vram_bytes) {
    for (const auto& devices : {choice.devices, choice.spares}) {
      for (const std::shared_ptr<Device>& device : devices) bandwidths.assume(*device, bandwidth);
    }
  }
  if (!model.file) return print_suggestions(settings, choice, bandwidths, json);
  const FitReport report(model, settings, choice, bandwidths);
  json ? report.print_json() : report.print_table();
}

}  // namespace candor::cli
