#include "cli/backend_race.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/strings.h"
#include "cli/bench_runner.h"
#include "engine/discovery.h"
#include "engine/refusal.h"

namespace candor::cli {
namespace {

// For each test and then for the largest context, what each round gave.
using Samples = std::vector<std::vector<double>>;

void run_round(const store::LocalModel& model, const ModelFile& file, const EngineSettings& settings,
               std::span<const BenchTest> tests, Samples& samples) {
  LoadPlan plan = plan_bench(model, file, settings, tests);
  if (plan.uses.front().budget_bytes) {
    const auto context =
        largest_context(file, settings, plan.arrangement, settings.model.key_type, plan.model.context_ceiling);
    if (context) samples.back().push_back(*context);
  }
  Engine engine(file, std::move(plan));
  BenchRunner runner(engine, settings.batch_rows);
  for (std::size_t index = 0; index < tests.size(); ++index) {
    const BenchTest& test = tests[index];
    runner.warm_up(test);
    samples[index].push_back(1e9 * (test.prompt + test.generated) / static_cast<double>(runner.time_ns(test)));
  }
}

}  // namespace

bool names_all_devices(const LoadChoice& choice) {
  return equal_ignoring_case(trim(choice.devices.id.value_or("")), "all");
}

std::vector<std::vector<DeviceInfo>> cards_by_api() {
  const DeviceList list = discover_devices();
  for (const std::string& problem : list.problems) log::notice(problem);
  std::vector<std::vector<DeviceInfo>> cards;
  std::vector<DeviceInfo> software;
  for (const std::shared_ptr<Device>& device : list.devices) {
    const DeviceInfo& info = device->info();
    if (info.kind == DeviceKind::software_gpu) software.push_back(info);
    if (!info.is_gpu() || info.kind == DeviceKind::software_gpu) continue;
    const auto card = std::ranges::find_if(cards, [&](const auto& known) { return is_same_card(known.front(), info); });
    (card == cards.end() ? cards.emplace_back() : *card).push_back(info);
  }
  std::ranges::stable_sort(cards, std::greater(), [](const std::vector<DeviceInfo>& card) {
    return std::pair(card.front().kind == DeviceKind::discrete_gpu, card.front().free_bytes);
  });
  if (!cards.empty()) return cards;
  if (software.empty()) throw Error("there is no GPU whose back ends could be compared", "`candor doctor` says why");
  return {software};
}

BackendRace::BackendRace(const store::LocalModel& model, const ModelFile& file, const LoadChoice& choice,
                         std::vector<DeviceInfo> devices, std::span<const BenchTest> tests, std::uint32_t rounds)
    : model_name_(model.name), rounds_(rounds) {
  if (rounds < least_rounds)
    throw Error(fmt::format("{} rounds give no range to go by", rounds),
                fmt::format("pass -r {} or more", least_rounds));
  EngineSettings settings = choice.settings();
  settings.devices.allowed = Allowed{};  // What ran on something else would not be this device's speed.
  std::vector samples(devices.size(), Samples(tests.size() + 1));
  for (std::uint32_t round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < devices.size(); ++turn) {
      const std::size_t index = (round + turn) % devices.size();
      if (samples[index].empty()) continue;
      const std::string& id = devices[index].id;
      log::info(fmt::format("round {} of {}: {}", round + 1, rounds, id));
      settings.devices.id = id;
      try {
        run_round(model, file, settings, tests, samples[index]);
      } catch (const Error& error) {
        log::notice(error.about(id + " is left out").what());
        failures_.emplace_back(id, error.cause());
        samples[index].clear();
      }
    }
  }

  for (const BenchTest& test : tests) measures_.push_back({test.name()});
  measures_.push_back({"largest context"});
  for (std::size_t index = 0; index < devices.size(); ++index) {
    if (samples[index].empty()) continue;
    devices_.push_back(std::move(devices[index]));
    for (std::size_t at = 0; at < measures_.size(); ++at)
      measures_[at].ranges.push_back(tuning::range_of(samples[index][at]));
  }
  for (Measure& measure : measures_) measure.winner = tuning::clear_winner(measure.ranges);
}

const DeviceInfo* BackendRace::fastest() const {
  std::optional<std::size_t> best;
  for (const Measure& test : std::span(measures_).first(measures_.size() - 1)) {
    if (best && test.winner && best != test.winner) return nullptr;
    if (test.winner) best = test.winner;
  }
  return best ? &devices_[*best] : nullptr;
}

std::string BackendRace::table() const {
  if (devices_.empty()) return "";
  std::string text = fmt::format("{} on {}: the median and range of {} rounds, in tokens a second\n\n{:<20}",
                                 model_name_, devices_.front().name, rounds_, "");
  for (const DeviceInfo& device : devices_) text += fmt::format("{:<30} ", device.id);
  text += "WINNER\n";
  for (const Measure& measure : measures_) {
    const int decimals = &measure == &measures_.back() ? 0 : 1;
    text += fmt::format("{:<19} ", measure.name);
    for (const std::optional<tuning::Range>& range : measure.ranges) {
      text += fmt::format("{:<30} ", !range ? "unknown"
                                            : fmt::format("{0:.{3}f} ({1:.{3}f} to {2:.{3}f})", range->median,
                                                          range->lowest, range->highest, decimals));
    }
    text += (measure.winner ? devices_[*measure.winner].id : "none") + "\n";
  }
  if (const DeviceInfo* best = fastest()) return text + fmt::format("\n{} is the fastest.\n", name_of(best->api));
  return text + (devices_.size() == 1
                     ? "\nThere is no other back end to compare it with.\n"
                     : "\nNo back end is clearly the fastest: the ranges overlap, or the tests disagree.\n");
}

Json BackendRace::json() const {
  Json devices = Json::array();
  for (const DeviceInfo& device : devices_)
    devices.push_back(
        {{"id", device.id}, {"api", name_of(device.api)}, {"name", device.name}, {"driver", device.detail}});
  Json measures = Json::array();
  for (const Measure& measure : measures_) {
    Json ranges = Json::object();
    for (std::size_t index = 0; index < devices_.size(); ++index) {
      const std::optional<tuning::Range>& range = measure.ranges[index];
      ranges[devices_[index].id] =
          range ? Json{{"lowest", range->lowest}, {"median", range->median}, {"highest", range->highest}} : Json();
    }
    measures.push_back({{"name", measure.name},
                        {"ranges", ranges},
                        {"winner", measure.winner ? Json(devices_[*measure.winner].id) : Json()}});
  }
  Json failures = Json::object();
  for (const auto& [id, cause] : failures_) failures[id] = cause;
  return {{"model", model_name_}, {"rounds", rounds_},
          {"devices", devices},   {"measures", measures},
          {"failures", failures}, {"fastest", fastest() != nullptr ? Json(fastest()->id) : Json()}};
}

}  // namespace candor::cli
