#include "tuning/tune.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/environment.h"
#include "base/log.h"
#include "cli/backend_race.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/json.h"
#include "cli/model_flags.h"
#include "cli/values.h"
#include "engine/gpu_watch.h"
#include "engine/stored_settings.h"
#include "formats/model_file.h"
#include "verify/prove.h"

namespace candor::cli {
namespace {

using tuning::Finding;
using tuning::Record;

// As `run` and `serve` have it: a step that checks drafted tokens needs the logits of each.
constexpr std::uint32_t usual_draft = 15;

bool was_timed(const Finding& finding) { return finding.record.default_seconds > 0; }

const std::string& chosen(const Finding& finding) {
  return finding.record.winner.empty() ? finding.problem.candidates.front() : finding.record.winner;
}

void print_table(const DeviceInfo& device, const tuning::Report& report) {
  std::size_t problem_width = std::string_view("PROBLEM").size();
  std::size_t faster = 0;
  std::size_t open = 0;
  for (const Finding& finding : report.findings) {
    problem_width = std::max(problem_width, finding.problem.name.size());
    faster += finding.record.winner.empty() ? 0 : 1;
    open += finding.record.state == Record::State::unreached || finding.record.state == Record::State::quick ? 1 : 0;
  }
  const auto row = [&](const auto& problem, const auto& before, const auto& after, const auto& speed, const auto& who) {
    return fmt::format("{:<{}} {:>12} {:>12} {:>6}  {}\n", problem, problem_width, before, after, speed, who);
  };
  std::string text = fmt::format("{}: {} ({})\n", device.id, device.name, device.detail);
  if (faster > 0) text += row("PROBLEM", "DEFAULT", "NOW", "SPEED", "WINNER");
  for (const auto& [problem, record, weight] : report.findings) {
    if (record.winner.empty()) continue;
    text += row(problem.name, fmt::format("{:.3f} ms", 1e3 * record.default_seconds),
                fmt::format("{:.3f} ms", 1e3 * record.winner_seconds),
                fmt::format("{:.2f}x", record.default_seconds / record.winner_seconds),
                fmt::format("{}, in place of {}", record.winner, problem.candidates.front()));
  }
  text += fmt::format("{} of {} problems have a faster kernel than their default.\n", faster, report.findings.size());
  for (const auto& [size, seconds] : report.savings) {
    if (seconds == 0) continue;
    text += fmt::format("A step of {} token{} takes about {:.2f} ms less.\n", size.rows, size.rows == 1 ? "" : "s",
                        1e3 * seconds);
  }
  if (open > 0) text += fmt::format("{} have not had the full search. The same command goes on with them.\n", open);
  console::print(text);
}

Json report_on(const DeviceInfo& device, const tuning::Report& report) {
  Json problems = Json::array();
  for (const Finding& finding : report.findings) {
    const auto if_timed = [&](double seconds) { return was_timed(finding) ? Json(1e9 * seconds) : Json(); };
    problems.push_back({{"name", finding.problem.name},
                        {"weight", finding.weight},
                        {"search", name_of(finding.record.state)},
                        {"candidates", finding.problem.candidates},
                        {"chosen", chosen(finding)},
                        {"default_ns", if_timed(finding.record.default_seconds)},
                        {"chosen_ns", if_timed(finding.record.winner_seconds)}});
  }
  Json savings = Json::array();
  for (const auto& [size, seconds] : report.savings) savings.push_back({{"tokens", size.rows}, {"ns", 1e9 * seconds}});
  return {{"id", device.id},
          {"name", device.name},
          {"driver", device.detail},
          {"problems", problems},
          {"savings", savings}};
}

Error nothing_to_tune() {
  return Error("there is nothing to tune: the model would not run on a GPU that can time its kernels",
               "`candor doctor` says why; --device names a software GPU");
}

// The card that a load would choose, as each API sees it.
std::vector<DeviceInfo> card_to_race() {
  std::vector<DeviceInfo> card = cards_by_api().front();
  if (card.front().kind == DeviceKind::software_gpu)
    throw Error("there is no real GPU to choose a back end for", "`candor bench --device all` compares software ones");
  if (const std::optional<std::string> device = read_stored_settings().device) {
    throw Error(fmt::format("the device {} is stored, so no load would use the back end that wins", quote(*device)),
                "`candor config --device auto` drops it");
  }
  return card;
}

// Races the card's back ends, and stores a clear winner for later loads.
Json choose_backend(const store::LocalModel& model, const ModelFile& file, const LoadChoice& choice,
                    const std::vector<DeviceInfo>& card, bool json) {
  constexpr std::uint32_t rounds = 5;
  const std::uint32_t ceiling = build_model(file, choice.settings().model).context_ceiling;
  const std::array tests = {BenchTest{.prompt = std::min(512U, ceiling)},
                            BenchTest{.generated = std::min(128U, ceiling)}};
  const BackendRace race(model, file, choice, card, tests, rounds);
  if (!json) console::print(race.table());
  if (const DeviceInfo* best = race.fastest()) {
    change_stored_settings([&](StoredSettings& stored) { stored.api = best->api; });
    log::info(fmt::format("Models now run through {}; `candor config --device auto` undoes that.", name_of(best->api)));
  }
  return race.json();
}

}  // namespace

void tune(Flags& flags) {
  const ModelFlags model_flags(flags);
  std::optional<std::uint32_t> context;
  std::uint32_t sequences = 4;
  tuning::Seconds limit = std::chrono::minutes(5);
  bool afresh = false;
  bool json = false;
  flags.heading("Options");
  flags.option("-c,--ctx-size", "N", "Tokens of context; 0 for the model's limit (what `run` would take)",
               [&](const std::string& value) { context = parse_count(value); });
  flags.option("-np,--parallel", "N", "The most replies in one step (4)",
               [&](const std::string& value) { sequences = parse_count(value, 1, 256); });
  flags.option("--time", "DURATION", "The longest that it searches on each GPU, as in 90s or 1h (5m)",
               [&](const std::string& value) { limit = parse_duration(value); });
  flags.toggle("--reset", "First forget all that tuning has found on the GPU", afresh);
  flags.toggle("--json", "Print JSON", json);
  const EngineFlags engine_flags(flags);
  flags.parse();
  if (!environment::tuning_is_on())
    throw Error("CANDOR_TUNING is off, so no load would use what is found", "unset CANDOR_TUNING");

  // What can be refused is refused before a download.
  const store::ModelRequest request = model_flags.request();
  LoadChoice choice = engine_flags.choice();
  std::vector<DeviceInfo> card;
  if (names_all_devices(choice)) {
    card = card_to_race();
  } else if (!choose_devices(with_stored_settings(choice.settings()).devices).devices.front()->info().is_gpu()) {
    throw nothing_to_tune();
  }

  const store::LocalModel model = fetch_model(request);
  const ModelFile file(model.path);
  Json results;
  if (!card.empty()) {
    results["backends"] = choose_backend(model, file, choice, card, json);
    choice.devices.id.reset();
  }
  EngineSettings settings = choice.settings();
  settings.context = context;
  settings.model_name = model.name;
  settings.stored_as = settings_key(model);
  settings.model.embeddings = is_embedding_model(file.metadata());
  settings.sequences = sequences;
  settings.speculation.max_draft = usual_draft;
  const LoadPlan load = plan_configured_load(file, settings);

  Json reports = Json::array();
  for (const DeviceUse& use : load.uses) {
    Device& device = *use.device;
    const std::vector<StageLayout> stages = load.layouts_on(device);
    if (device.tuner() == nullptr || stages.empty()) continue;
    const std::string setting = gpu_setting(device.info());
    const candor::verify::Proof proof = candor::verify::prove(load.model.plan, stages, device, setting);
    log::info(fmt::format("tuning {} for {}; Ctrl-C keeps what has been found", device.info().name, model.name));
    const tuning::Report report =
        tuning::tune_thoroughly({load.model.plan, stages, device, proof.excluded}, setting, limit, afresh);
    reports.push_back(report_on(device.info(), report));
    if (!json) print_table(device.info(), report);
  }
  if (reports.empty()) throw nothing_to_tune();
  results["devices"] = reports;
  if (json) console::print(to_text(results, 2) + "\n");
}

}  // namespace candor::cli
