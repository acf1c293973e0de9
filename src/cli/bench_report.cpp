#include "cli/bench_report.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/processor.h"
#include "base/strings.h"
#include "base/units.h"
#include "cli/bench_profile.h"
#include "cli/json.h"
#include "cli/statistics.h"
#include "cli/version.h"
#include "convert/quantization.h"
#include "formats/model_file.h"

namespace candor::cli {
namespace {

// "qwen2 7B Q4_K_M".
std::string model_type(const Metadata& metadata) {
  std::vector<std::string> words{std::string(metadata.string("general.architecture"))};
  if (const auto size = metadata.find_string("general.size_label")) words.emplace_back(*size);
  if (const auto type = metadata.find_count("general.file_type")) {
    if (const auto name = file_type_name(*type)) words.emplace_back(*name);
  }
  return join(words, " ");
}

Json fields(const ModelFile& file, const LoadChoice& choice, const Engine& engine, const BenchResult& result) {
  std::vector<std::string> device_ids;
  std::vector<std::string> gpu_names;
  std::vector<std::string> gpu_apis;
  std::uint32_t gpu_layers = 0;
  for (const DeviceShare& share : engine.devices()) {
    const DeviceInfo& info = share.device->info();
    device_ids.push_back(info.id);
    if (info.kind == DeviceKind::cpu || info.kind == DeviceKind::reference) continue;
    gpu_names.push_back(info.name);
    if (std::ranges::count(gpu_apis, name_of(info.api)) == 0) gpu_apis.push_back(name_of(info.api));
    gpu_layers += share.layers;
  }
  Statistics durations_ns;
  Statistics rates;
  std::vector<double> samples_ts;
  for (const std::int64_t sample_ns : result.samples_ns) {
    durations_ns.add(static_cast<double>(sample_ns));
    rates.add(samples_ts.emplace_back(1e9 * (result.test.prompt + result.test.generated) / sample_ns));
  }
  const double bytes_per_second = result.bytes_read * rates.mean() / (result.test.prompt + result.test.generated);

  Json row;
  row["build_commit"] = fmt::format("candor {}", version());
  row["cpu_info"] = processor_name();
  row["gpu_info"] = join(gpu_names, ", ");
  row["backends"] = !gpu_apis.empty() ? join(gpu_apis, ",") : device_ids[0] == "cpu" ? "CPU" : "reference";
  row["model_filename"] = file.path().string();
  row["model_type"] = model_type(file.metadata());
  row["model_size"] = file.tensor_bytes();
  row["model_n_params"] = file.parameters();
  row["n_batch"] = choice.batch;
  row["n_ubatch"] = choice.settings().batch_rows;
  row["n_threads"] = choice.devices.threads.value_or(usable_cores());
  row["type_k"] = name_of(choice.key_type);
  row["type_v"] = name_of(choice.value_type);
  row["n_gpu_layers"] = gpu_layers;
  row["n_cpu_moe"] = choice.devices.cpu_expert_layers;
  row["split_mode"] = choice.devices.one_gpu ? "none" : "layer";
  row["tensor_split"] =
      choice.devices.proportions.empty() ? "0.00" : fmt::format("{:.2f}", fmt::join(choice.devices.proportions, "/"));
  row["flash_attn"] = 1;
  row["devices"] = join(device_ids, "/");
  row["load_mode"] = choice.mmap ? "mmap" : "none";
  row["use_mmap"] = choice.mmap;
  row["n_prompt"] = result.test.prompt;
  row["n_gen"] = result.test.generated;
  row["n_depth"] = result.test.depth;
  row["test_time"] = fmt::format("{:%FT%TZ}", fmt::gmtime(result.started));
  row["avg_ns"] = std::llround(durations_ns.mean());
  row["stddev_ns"] = std::llround(durations_ns.standard_deviation());
  row["avg_ts"] = rates.mean();
  row["stddev_ts"] = rates.standard_deviation();
  row["read_bytes_per_second"] = std::llround(bytes_per_second);
  row["device_bytes_per_second"] = std::llround(result.device_bytes_per_second);
  row["bandwidth_share"] = bytes_per_second / result.device_bytes_per_second;
  row["samples_ns"] = result.samples_ns;
  row["samples_ts"] = samples_ts;
  if (!result.profile.empty()) row["profile"] = profile_json(result.profile);
  return row;
}

std::string cell(const Json& value) { return value.is_string() ? value.get<std::string>() : to_text(value); }

std::string csv(const Json& row, bool with_header) {
  std::vector<std::string> names;
  std::vector<std::string> cells;
  for (const auto& field : row.items()) {
    if (field.value().is_structured()) continue;
    names.push_back(field.key());
    std::string& quoted = cells.emplace_back("\"");
    for (const char c : cell(field.value())) quoted.append(c == '"' ? 2 : 1, c);
    quoted += '"';
  }
  return (with_header ? join(names, ",") + "\n" : "") + join(cells, ",") + "\n";
}

std::string markdown(const Json& row, const BenchTest& test, const std::vector<LoadChoice>& choices, bool with_header) {
  std::string header = "|";
  std::string rule = "|";
  std::string line = "|";
  const auto column = [&](std::string_view title, std::size_t width, const std::string& text) {
    const bool is_first = line.size() == 1;
    const auto padded = [&](std::string_view content) {
      return is_first ? fmt::format(" {:<{}} |", content, width) : fmt::format(" {:>{}} |", content, width);
    };
    header += padded(title);
    rule += padded(std::string(width - 1, '-') + (is_first ? '-' : ':'));
    line += padded(text);
  };
  const auto varies = [&](auto setting) {
    return std::any_of(choices.begin(), choices.end(),
                       [&](const LoadChoice& choice) { return setting(choice) != setting(choices[0]); });
  };
  const auto number = [&](const char* name) { return row[name].get<double>(); };
  const double parameters = number("model_n_params");

  column("model", 22, cell(row["model_type"]));
  column("size", 9, format_bytes(row["model_size"].get<std::uint64_t>()));
  column("params", 8,
         parameters < 1e9 ? fmt::format("{:.2f} M", parameters / 1e6) : fmt::format("{:.2f} B", parameters / 1e9));
  column("device", 11, cell(row["devices"]));
  if (varies([](const LoadChoice& choice) { return choice.devices.gpu_layers; }))
    column("ngl", 3, cell(row["n_gpu_layers"]));
  if (varies([](const LoadChoice& choice) { return choice.devices.cpu_expert_layers; }))
    column("n_cpu_moe", 9, cell(row["n_cpu_moe"]));
  if (varies([](const LoadChoice& choice) { return choice.devices.one_gpu; })) column("sm", 5, cell(row["split_mode"]));
  if (varies([](const LoadChoice& choice) { return choice.devices.proportions; }))
    column("ts", 9, cell(row["tensor_split"]));
  column("threads", 7, cell(row["n_threads"]));
  if (varies([](const LoadChoice& choice) { return choice.batch; })) column("n_batch", 7, cell(row["n_batch"]));
  if (varies([](const LoadChoice& choice) { return choice.micro_batch; })) column("n_ubatch", 8, cell(row["n_ubatch"]));
  if (std::ranges::any_of(choices, [](const LoadChoice& choice) {
        return choice.key_type != CacheType::f16 || choice.value_type != CacheType::f16;
      })) {
    for (const char* name : {"type_k", "type_v"}) column(name, 6, cell(row[name]));
  }
  if (varies([](const LoadChoice& choice) { return choice.mmap; })) column("mmap", 5, cell(row["use_mmap"]));
  column("test", 15, test.name());
  column("t/s", 18, fmt::format("{:.2f} ± {:.2f}", number("avg_ts"), number("stddev_ts")));
  column(
      "bandwidth", 19,
      fmt::format("{:.0f}% of {:.1f} GB/s", 100 * number("bandwidth_share"), number("device_bytes_per_second") / 1e9));
  return (with_header ? header + "\n" + rule + "\n" : "") + line + "\n";
}

}  // namespace

std::string BenchTest::name() const {
  std::vector<std::string> parts;
  if (prompt > 0) parts.push_back(fmt::format("pp{}", prompt));
  if (generated > 0) parts.push_back(fmt::format("tg{}", generated));
  return join(parts, "+") + (depth > 0 ? fmt::format(" @ d{}", depth) : "");
}

BenchReport::Format BenchReport::parse_format(std::string_view name) {
  const std::string lower = to_lower(name);
  if (lower == "md") return Format::md;
  if (lower == "json") return Format::json;
  if (lower == "jsonl") return Format::jsonl;
  if (lower == "csv") return Format::csv;
  throw Error(fmt::format("{} is not md, json, jsonl or csv", quote(name)));
}

void BenchReport::add(const ModelFile& file, const LoadChoice& choice, const Engine& engine,
                      const BenchResult& result) {
  Json row = fields(file, choice, engine, result);
  const Json slowdown = history_ ? history_->add(row, result.test.name(), engine.devices()) : Json();
  if (!slowdown.is_null()) row["slowdown"] = slowdown;
  const bool first = !std::exchange(started_, true);
  switch (format_) {
    case Format::md:
      if (!result.profile.empty()) {
        profiles_ +=
            fmt::format("\n{}, {}\n\n{}", cell(row["model_type"]), result.test.name(), profile_table(result.profile));
      }
      return console::print(markdown(row, result.test, choices_, first));
    case Format::json:
      return console::print((first ? "[\n" : ",\n") + to_text(row, 2));
    case Format::jsonl:
      return console::print(to_text(row) + "\n");
    case Format::csv:
      return console::print(csv(row, first));
  }
}

void BenchReport::finish() const {
  if (started_ && format_ == Format::json) console::print("\n]\n");
  console::print(profiles_);
}

}  // namespace candor::cli
