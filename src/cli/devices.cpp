#include "engine/devices.h"

#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/device_list.h"
#include "cli/json.h"

namespace candor::cli {
namespace {

void print_devices_as_json() {
  const DeviceList list = discover_devices();
  Json entries = Json::array();
  for (const auto& device : list.devices) {
    const DeviceInfo& info = device->info();
    entries.push_back({{"id", info.id},
                       {"kind", describe(info.kind)},
                       {"name", info.name},
                       {"detail", info.detail},
                       {"free_bytes", or_null(info.free_bytes)}});
  }
  console::print(to_text({{"devices", entries}, {"problems", list.problems}}, 2) + "\n");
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
    row(info.id, describe(info.kind), info.free_bytes ? format_bytes(*info.free_bytes) : "unknown",
        info.detail.empty() ? info.name : fmt::format("{} ({})", info.name, info.detail));
  }
  for (const std::string& problem : list.problems) log::notice(problem);
}

void devices(Flags& flags) {
  bool json = false;
  flags.toggle("--json", "Print JSON", json);
  flags.parse();
  json ? print_devices_as_json() : print_devices();
}

}  // namespace candor::cli
