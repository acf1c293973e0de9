#include "cli/bench_history.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/disk.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "base/processor.h"
#include "base/strings.h"
#include "base/units.h"
#include "cli/statistics.h"
#include "store/printable.h"
#include "system/last_used.h"

// The file has a JSON object on each line, so that benchmarks that run at once can each add theirs.
namespace candor::cli {
namespace {

using server::Field;

constexpr std::uint32_t format_version = 1;
// Past this many lines, the older half goes.
constexpr std::size_t max_lines = 4000;
// A slowdown is at least this share of the speed, and so many times the spread of the runs.
constexpr double least_slowdown = 0.05;
constexpr double least_deviations = 3;

// Of a row of results: all that a speed depends on, beside the test and the software.
constexpr std::array setting_fields = {"model_type",   "model_size", "cpu_info",     "gpu_info",
                                       "n_ubatch",     "n_threads",  "type_k",       "type_v",
                                       "n_gpu_layers", "n_cpu_moe",  "tensor_split", "use_mmap"};

std::filesystem::path history_file() { return environment::data_folder() / "bench-history.jsonl"; }

// Nothing for an entry of another format, which is kept for the Candor that wrote it. Throws if it is damaged.
std::optional<Field> parse_entry(std::string_view line) {
  Field entry = Field::parse(line, "entry");
  if (entry["format"].as<std::uint32_t>() != format_version) return std::nullopt;
  for (const char* name : {"time", "model", "test", "devices", "build"}) entry[name].as<std::string>();
  if (!(entry["avg_ts"].as<double>() > 0) || !(entry["stddev_ts"].as<double>() >= 0)) throw Error("it has no speed");
  if (!entry["setting"].is_object() || !entry["versions"].is_object()) throw Error("it has no setting");
  for (const auto& [part, version] : entry["versions"].members()) version.as<std::string>();
  return entry;
}

// "driver: radv Mesa 25.0.7, now radv Mesa 25.1.0". A version that was or is unknown shows no change.
std::vector<std::string> updates_between(const Field& before, const Field& now) {
  std::vector<std::string> updates;
  for (const auto& [part, version] : now["versions"].members()) {
    const Field earlier = before["versions"][part];
    if (earlier && earlier.text() != version.text())
      updates.push_back(store::printable(fmt::format("{}: {}, now {}", part, earlier.text(), version.text())));
  }
  return updates;
}

}  // namespace

BenchHistory::BenchHistory() {
  try {
    const std::filesystem::path path = history_file();
    const std::string text = file_bytes(path) ? read_file(path, 64 * MiB) : "";
    std::vector<std::string_view> lines = split(text, '\n');
    std::erase(lines, "");
    const std::size_t first = lines.size() > max_lines ? lines.size() - max_lines / 2 : 0;
    std::string kept;
    std::size_t damaged = 0;
    for (const std::string_view line : std::span(lines).subspan(first)) {
      try {
        if (const std::optional<Field> entry = parse_entry(line)) entries_.push_back(*entry);
        kept += fmt::format("{}\n", line);
      } catch (const Error&) {
        ++damaged;
      }
    }
    if (damaged > 0) log::notice(fmt::format("damaged lines are dropped from {}: {}", path.string(), damaged));
    if (kept != text) write_file(path, kept);
  } catch (const Error& error) {
    log::notice(error.about("the history of earlier benchmarks is not in order").what());
  }
}

Json BenchHistory::add(const Json& row, const std::string& test, std::span<const DeviceShare> devices) {
  Json setting = {{"tuning", environment::tuning_is_on()}, {"identities", Json::array()}};
  for (const char* name : setting_fields) setting[name] = row[name];
  Json versions = Json::object();
  for (const DeviceShare& share : devices) {
    const DeviceInfo& info = share.device->info();
    const std::string api = info.api == Api::vulkan ? "" : name_of(info.api) + " ";
    // A driver's UUID for a card may change with its version.
    setting["identities"].push_back(info.is_gpu() ? api + info.pci_address : info.id + " " + info.detail);
    for (const auto& [part, version] : system::current_versions({}, info.identity(), info.is_gpu() ? info.detail : ""))
      versions[devices.size() > 1 && part != "kernel" ? info.id + " " + part : part] = version;
  }
  const Json entry = {{"format", format_version},
                      {"time", row["test_time"]},
                      {"model", std::filesystem::path(row["model_filename"].get<std::string>()).filename().string()},
                      {"test", test},
                      {"devices", row["devices"]},
                      {"avg_ts", row["avg_ts"]},
                      {"stddev_ts", row["stddev_ts"]},
                      {"versions", versions},
                      {"build", program_stamp()},
                      {"setting", setting}};
  append(entry);
  return compare(Field::parse(to_text(entry), "entry"));
}

void BenchHistory::append(const Json& entry) const {
  try {
    make_folder(history_file().parent_path());
    const std::string line = to_text(entry) + "\n";
    GrowingFile(history_file()).append(std::as_bytes(std::span(line)));
  } catch (const Error& error) {
    log::notice(error.about("this result is not kept").what());
  }
}

// With all the runs under the last versions that were not today's.
Json BenchHistory::compare(const Field& now) const {
  std::vector<Field> alike;
  for (const Field& entry : entries_) {
    if (entry["test"].text() == now["test"].text() && entry["setting"].json() == now["setting"].json() &&
        !updates_between(entry, now).empty()) {
      alike.push_back(entry);
    }
  }
  if (alike.empty()) return {};
  const Field& last = alike.back();
  Statistics before;
  for (const Field& entry : alike) {
    if (updates_between(entry, last).empty()) before.add(entry["avg_ts"].as<double>());
  }
  const auto speed = now["avg_ts"].as<double>();
  const double spread =
      std::hypot(std::max(before.standard_deviation(), last["stddev_ts"].as<double>()), now["stddev_ts"].as<double>());
  if (before.mean() - speed < std::max(least_slowdown * before.mean(), least_deviations * spread)) return {};

  std::vector<std::string> updates = updates_between(last, now);
  if (last["build"].text() != now["build"].text()) updates.emplace_back("Candor is another build too");
  const double share = 1 - speed / before.mean();
  log::notice(fmt::format("{} is {:.0f}% slower than before an update: {:.2f} t/s, and {:.2f} until {}\n  {}",
                          now["test"].text(), 100 * share, speed, before.mean(), store::printable(last["time"].text()),
                          join(updates, "\n  ")));
  return {{"share", share}, {"earlier_ts", before.mean()}, {"earlier_time", last["time"].text()}, {"updates", updates}};
}

void BenchHistory::print(bool as_json) const {
  if (as_json) {
    Json list = Json::array();
    for (const Field& entry : entries_) list.push_back(entry.json());
    return console::print(to_ascii_text(list) + "\n");
  }
  const auto row = [](const auto&... cells) {
    console::print(fmt::format("{:<21} {:<28} {:<15} {:<9} {:>10}  {}\n", store::printable(cells)...));
  };
  row("TIME", "MODEL", "TEST", "DEVICE", "T/S", "UNDER");
  for (const Field& entry : entries_) {
    std::vector<std::string> versions;
    for (const auto& [part, version] : entry["versions"].members()) {
      if (!part.ends_with("firmware")) versions.push_back(fmt::format("{} {}", part, version.text()));
    }
    row(entry["time"].text(), entry["model"].text(), entry["test"].text(), entry["devices"].text(),
        fmt::format("{:.2f}", entry["avg_ts"].as<double>()), join(versions, ", "));
  }
}

}  // namespace candor::cli
