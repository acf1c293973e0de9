#include "engine/devices.h"

#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/device_list.h"
#include "cli/json.h"
#include "engine/discovery.h"
#include "engine/stored_settings.h"

namespace candor::cli {
namespace {

std::vector<std::string> all_problems(const DeviceList& list) {
  std::vector<std::string> problems = list.problems;
  for (const UnusableGpu& gpu : list.unusable) problems.emplace_back(gpu.why.what());
  return problems;
}

Json unless_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

// Empty unless an earlier API has the card too.
std::string first_id_of_card(const DeviceList& list, const DeviceInfo& info) {
  for (const auto& device : list.devices) {
    if (device->info().api < info.api && is_same_card(device->info(), info)) return device->info().id;
  }
  return "";
}

void print_devices_as_json() {
  const DeviceList list = discover_devices();
  Json entries = Json::array();
  for (const auto& device : list.devices) {
    const DeviceInfo& info = device->info();
    entries.push_back({{"id", info.id},
                       {"kind", describe(info.kind)},
                       {"api", info.is_gpu() ? Json(name_of(info.api)) : Json()},
                       {"same_card_as", unless_empty(first_id_of_card(list, info))},
                       {"name", info.name},
                       {"detail", info.detail},
                       {"pci_address", unless_empty(info.pci_address)},
                       {"uuid", unless_empty(info.uuid)},
                       {"free_bytes", or_null(info.free_bytes)},
                       {"total_bytes", or_null(info.total_bytes)}});
  }
  console::print(to_text({{"devices", entries}, {"problems", all_problems(list)}}, 2) + "\n");
}

}  // namespace

void print_devices() {
  const DeviceList list = discover_devices();
  const auto row = [](std::string_view id, std::string_view kind, std::string_view free, std::string_view name) {
    console::print(fmt::format("{:<11}{:<16}{:<11}{}\n", id, kind, free, name));
  };
  row("DEVICE", "KIND", "FREE", "NAME");
  for (const auto& device : list.devices) {
    const DeviceInfo& info = device->info();
    const std::string first = first_id_of_card(list, info);
    row(info.id, describe(info.kind), info.free_bytes ? format_bytes(*info.free_bytes) : "unknown",
        (!first.empty() ? "the same card as " + first
                        : info.name + (info.pci_address.empty() ? "" : " at " + info.pci_address)) +
            (info.detail.empty() ? "" : " (" + info.detail + ")"));
  }
  for (const std::string& problem : all_problems(list)) log::notice(problem);
}

void devices(Flags& flags) {
  bool json = false;
  flags.toggle("--json", "Print JSON", json);
  bool forget = false;
  flags.toggle("--forget", "Stop expecting the GPUs that were used last time", forget);
  flags.parse();
  if (forget)
    log::info(forget_used_gpus() ? "The GPUs that were used last time are forgotten." : "No GPU was remembered.");
  json ? print_devices_as_json() : print_devices();
}

}  // namespace candor::cli
