#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/json.h"
#include "cli/model_flags.h"
#include "cli/version.h"
#include "engine/gpu_watch.h"
#include "engine/stored_settings.h"
#include "formats/model_file.h"
#include "system/gpus.h"
#include "system/last_used.h"
#include "verify/prove.h"
#include "verify/specimen.h"
#include "verify/trial.h"

namespace candor::cli {
namespace {

using candor::verify::Result;

const char* status_of(const Result& result) {
  return !result.fault.empty() ? "wrong" : result.share ? "right" : "not run";
}

void print_table(const DeviceInfo& device, const std::vector<Result>& results) {
  console::print(fmt::format("{}: {} ({})\n", device.id, device.name, device.detail));
  const auto row = [](std::string_view kernel, std::string_view rung, std::string_view status,
                      std::string_view detail) {
    console::print(fmt::format("{:<17}{:<19}{:<9}{}\n", kernel, rung, status, detail));
  };
  row("KERNEL", "RUNG", "RESULT", "DETAIL");
  for (const Result& result : results) {
    row(result.variant.kernel, result.variant.rung, status_of(result),
        result.share ? fmt::format("at most {:.1f}% of the tolerance", 100 * *result.share) : result.fault);
  }
}

Json report_on(const DeviceInfo& device, const std::vector<Result>& results) {
  Json report = {{"id", device.id},
                 {"name", device.name},
                 {"driver", device.detail},
                 {"firmware", nullptr},
                 {"variants", Json::array()}};
  for (const system::Gpu& gpu : system::find_gpus()) {
    if (gpu.pci_address == device.pci_address) report["firmware"] = gpu.firmware;
  }
  for (const Result& result : results) {
    report["variants"].push_back({{"kernel", result.variant.kernel},
                                  {"rung", result.variant.rung},
                                  {"result", status_of(result)},
                                  {"tolerance_share", or_null(result.share)},
                                  {"fault", result.fault.empty() ? Json() : Json(result.fault)}});
  }
  return report;
}

}  // namespace

void verify(Flags& flags) {
  ModelFlags model_flags(flags);
  bool json = false;
  flags.toggle("--json", "Print a report to attach to a bug", json);
  EngineFlags engine_flags(flags);
  flags.parse();
  const EngineSettings settings = with_stored_settings(engine_flags.choice().settings());

  const std::vector<std::shared_ptr<Device>> devices = choose_devices(settings.devices).devices;
  if (!devices.front()->info().is_gpu()) {
    throw Error("there is no GPU to check", settings.devices.id
                                                ? "name one with --device; `candor devices` lists them"
                                                : "`candor doctor` says why; --device names a software GPU");
  }

  std::optional<ModelFile> file;
  std::optional<candor::verify::Specimen> specimen;
  Plan plan;
  if (model_flags.names_one()) {
    file.emplace(fetch_model(model_flags.request()).path);
    ModelOptions options = settings.model;
    options.embeddings = is_embedding_model(file->metadata());
    plan = build_ranked_model(*file, options).plan;
  } else {
    plan = specimen.emplace().plan();
  }

  Json reports = Json::array();
  std::size_t faults = 0;
  for (const std::shared_ptr<Device>& device : devices) {
    const DeviceInfo& info = device->info();
    const StageLayout whole{
        .end_op = plan.ops.size(),
        .capacity = {.rows = settings.batch_rows, .output_rows = 1, .pages = candor::verify::max_trial_pages}};
    log::info(fmt::format("checking the plainest kernels on {}", info.id));
    const std::vector<Result> results = candor::verify::examine(plan, whole, *device, gpu_setting(info));
    system::remember_versions(info.lasting_name(), system::current_versions({}, info.identity(), info.detail));
    faults += std::ranges::count_if(results, [](const Result& result) { return !result.fault.empty(); });
    reports.push_back(report_on(info, results));
    if (!json) print_table(info, results);
  }
  if (json) {
    const Json architecture = file ? Json(file->metadata().string("general.architecture")) : Json();
    console::print(to_text({{"version", version()},
                            {"kernel_release", or_null(system::kernel_release())},
                            {"architecture", architecture},
                            {"batch", settings.batch_rows},
                            {"devices", reports}},
                           2) +
                   "\n");
  }
  if (faults > 0) {
    throw Error(fmt::format("{} of the kernels computed wrongly", faults),
                "Candor passes over each that has a plainer rung; please report this with `candor verify --json`");
  }
}

}  // namespace candor::cli
