#include "system/report.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace candor::system {
namespace {

using nlohmann::json;

constexpr const char* report_file = "/candor/adapters.json";

void for_each_field(auto& adapter, auto visit) {
  visit("device_id", adapter.device_id);
  visit("pci_address", adapter.pci_address);
  visit("driver", adapter.driver);
  visit("driver_version", adapter.driver_version);
  visit("problem", adapter.problem);
  visit("vram_bytes", adapter.vram_bytes);
  visit("vram_used_bytes", adapter.vram_used_bytes);
  visit("shared_used_bytes", adapter.shared_used_bytes);
  visit("busy_percent", adapter.busy_percent);
  visit("temperature_celsius", adapter.temperature_celsius);
  visit("power_watts", adapter.power_watts);
}

// Without the clients: what else someone runs is their own business.
json to_json(const Report& report) {
  json saved = {{"system", report.platform == Platform::macos ? "macos" : "windows"}};
  if (report.release) saved["release"] = *report.release;
  if (!report.adapters) return saved;
  saved["adapters"] = json::array();
  for (const Adapter& adapter : *report.adapters) {
    json one = {{"name", adapter.name}, {"vendor_id", adapter.vendor_id}};
    for_each_field(adapter, [&](const char* name, const auto& field) {
      if (field) one[name] = *field;
    });
    saved["adapters"].push_back(one);
  }
  return saved;
}

Report from_json(const json& saved) {
  Report report{.platform = saved.at("system") == "macos" ? Platform::macos : Platform::windows};
  if (saved.contains("release")) report.release = saved.at("release").get<std::string>();
  if (!saved.contains("adapters")) return report;
  std::vector<Adapter>& adapters = report.adapters.emplace();
  for (const json& one : saved.at("adapters")) {
    Adapter adapter{.key = std::to_string(adapters.size()), .name = one.at("name"), .vendor_id = one.at("vendor_id")};
    for_each_field(adapter, [&]<class Value>(const char* name, std::optional<Value>& field) {
      if (one.contains(name)) field = one.at(name).get<Value>();
    });
    adapters.push_back(std::move(adapter));
  }
  return report;
}

std::optional<Report> saved_report(const Root& root) {
  const std::optional<std::string> text = root.read(report_file).text;
  try {
    return text ? std::optional(from_json(json::parse(*text))) : std::nullopt;
  } catch (const json::exception& error) {
    throw Error(fmt::format("the snapshot's {} is damaged: {}", report_file, quote(error.what())),
                "take the snapshot again with `candor doctor --snapshot DIR`");
  }
}

}  // namespace

std::optional<Report> read_report(const Root& root, AdapterDetail detail) {
  if (!root.is_this_machine()) return saved_report(root);
  if (this_platform == Platform::gnu_linux) return std::nullopt;
  Report report{this_platform, system_release(), list_adapters(detail)};
  if (detail != AdapterDetail::identity)
    root.keep(report_file, {.text = to_json(report).dump(2, ' ', false, json::error_handler_t::replace)});
  return report;
}

Platform platform_of(const Root& root) {
  if (root.is_this_machine()) return this_platform;
  const std::optional<Report> report = saved_report(root);
  return report ? report->platform : Platform::gnu_linux;
}

std::optional<std::string> reported_release(const Root& root) {
  return root.is_this_machine() ? system_release() : saved_report(root).value_or(Report{}).release;
}

}  // namespace candor::system
