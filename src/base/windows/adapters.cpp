#include "base/adapters.h"

#include <fmt/core.h>

#include <charconv>
#include <map>

#include "base/strings.h"
#include "base/windows/registry.h"
// After windows.h.
#include <cfgmgr32.h>
#include <pdh.h>
#include <setupapi.h>
#include <tlhelp32.h>

namespace candor {
namespace {

using windows::narrow;

// GUID_DEVCLASS_DISPLAY, and the property under which the graphics kernel publishes an adapter's LUID.
constexpr GUID display_class = {0x4d36e968, 0xe325, 0x11ce, {0xbf, 0xc1, 0x08, 0x00, 0x2b, 0xe1, 0x03, 0x18}};
constexpr DEVPROPKEY luid_property = {{0x60b193cb, 0x5276, 0x4d0f, {0x96, 0xfc, 0xf1, 0x73, 0xab, 0xad, 0x3e, 0xc6}},
                                      2};

// From "PCI\VEN_1002&DEV_744C&SUBSYS_...".
std::optional<std::uint16_t> id_after(std::string_view label, std::string_view hardware) {
  const std::size_t at = hardware.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  std::uint16_t id = 0;
  std::from_chars(hardware.data() + at + label.size(), hardware.data() + hardware.size(), id, 16);
  return id;
}

// Nothing for what is not on PCI, such as a remote desktop's display.
std::optional<Adapter> describe(HDEVINFO set, SP_DEVINFO_DATA& device) {
  const auto read = [&](DWORD property, auto& value) {
    return SetupDiGetDeviceRegistryPropertyW(set, &device, property, nullptr, reinterpret_cast<BYTE*>(&value),
                                             sizeof value, nullptr);
  };
  const auto text = [&](DWORD property) {
    std::array<wchar_t, 2048> value{};
    return read(property, value) ? std::optional(narrow(value.data())) : std::nullopt;
  };
  const std::string hardware = to_lower(text(SPDRP_HARDWAREID).value_or(""));
  const auto vendor_id = id_after("ven_", hardware);
  if (!vendor_id) return std::nullopt;
  Adapter adapter{.key = fmt::format("device_{}", device.DevInst),
                  .name = text(SPDRP_DEVICEDESC).value_or(""),
                  .vendor_id = *vendor_id,
                  .device_id = id_after("dev_", hardware),
                  .driver = text(SPDRP_SERVICE)};
  if (DWORD bus = 0, place = 0; read(SPDRP_BUSNUMBER, bus) && read(SPDRP_ADDRESS, place))
    adapter.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", bus >> 8, bus & 0xff, place >> 16, place & 0xffff);
  if (ULONG status = 0, problem = 0;
      CM_Get_DevNode_Status(&status, &problem, device.DevInst, 0) == CR_SUCCESS && (status & DN_HAS_PROBLEM) != 0)
    adapter.problem = problem;

  LUID luid{};
  DEVPROPTYPE type = 0;
  if (SetupDiGetDevicePropertyW(set, &device, &luid_property, &type, reinterpret_cast<BYTE*>(&luid), sizeof luid,
                                nullptr, 0))
    adapter.key = fmt::format("luid_0x{:08x}_0x{:08x}", static_cast<DWORD>(luid.HighPart), luid.LowPart);

  HKEY key = SetupDiOpenDevRegKey(set, &device, DICS_FLAG_GLOBAL, 0, DIREG_DRV, KEY_READ);
  if (key == INVALID_HANDLE_VALUE) return adapter;
  adapter.vram_bytes = windows::registry_number(key, nullptr, L"HardwareInformation.qwMemorySize");
  adapter.driver_version = windows::registry_text(key, nullptr, L"DriverVersion");
  // This is the number that AMD's downloads and their users go by.
  if (const auto release = windows::registry_text(key, nullptr, L"RadeonSoftwareVersion"))
    adapter.driver_version = fmt::format("{} (Adrenalin {})", adapter.driver_version.value_or("unknown"), *release);
  RegCloseKey(key);
  return adapter;
}

std::vector<CounterValue> values_of(PDH_HCOUNTER counter) {
  constexpr DWORD format = PDH_FMT_DOUBLE | PDH_FMT_NOCAP100;
  DWORD bytes = 0;
  DWORD count = 0;
  PdhGetFormattedCounterArrayW(counter, format, &bytes, &count, nullptr);
  // The names lie behind the items.
  std::vector<PDH_FMT_COUNTERVALUE_ITEM_W> items(bytes / sizeof(PDH_FMT_COUNTERVALUE_ITEM_W) + 1);
  std::vector<CounterValue> values;
  if (PdhGetFormattedCounterArrayW(counter, format, &bytes, &count, items.data()) != ERROR_SUCCESS) return values;
  for (DWORD i = 0; i < count; ++i) {
    if (items[i].FmtValue.CStatus <= 1)
      values.push_back({narrow(items[i].szName), items[i].FmtValue.doubleValue});  // Valid, or new.
  }
  return values;
}

// Those that Task Manager shows.
GpuCounters read_counters(AdapterDetail detail) {
  using Values = std::vector<CounterValue> GpuCounters::*;
  std::vector<std::pair<const wchar_t*, Values>> wanted = {
      {LR"(\GPU Adapter Memory(*)\Dedicated Usage)", &GpuCounters::adapter_dedicated},
      {LR"(\GPU Adapter Memory(*)\Shared Usage)", &GpuCounters::adapter_shared}};
  if (detail == AdapterDetail::activity) {
    wanted.insert(wanted.end(), {{LR"(\GPU Process Memory(*)\Dedicated Usage)", &GpuCounters::process_dedicated},
                                 {LR"(\GPU Process Memory(*)\Shared Usage)", &GpuCounters::process_shared},
                                 {LR"(\GPU Engine(*)\Utilization Percentage)", &GpuCounters::engine_percent}});
  }
  GpuCounters counters;
  PDH_HQUERY query = nullptr;
  if (PdhOpenQueryW(nullptr, 0, &query) != ERROR_SUCCESS) return counters;
  std::vector<std::pair<PDH_HCOUNTER, Values>> added;
  for (const auto& [path, values] : wanted) {
    if (PDH_HCOUNTER counter = nullptr; PdhAddEnglishCounterW(query, path, 0, &counter) == ERROR_SUCCESS)
      added.emplace_back(counter, values);
  }
  PdhCollectQueryData(query);
  if (detail == AdapterDetail::activity) {  // A share of time takes two samples.
    Sleep(100);
    PdhCollectQueryData(query);
  }
  for (const auto& [counter, values] : added) counters.*values = values_of(counter);
  PdhCloseQuery(query);
  return counters;
}

void name_clients(std::vector<AdapterClient>& clients) {
  std::map<std::uint64_t, std::string> names;
  const windows::Owned processes = windows::own(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
  PROCESSENTRY32W process{.dwSize = sizeof process};
  for (BOOL found = Process32FirstW(processes.get(), &process); found;
       found = Process32NextW(processes.get(), &process))
    names[process.th32ProcessID] = narrow(process.szExeFile);
  for (AdapterClient& client : clients) client.name = names.contains(client.pid) ? names[client.pid] : "unknown";
}

}  // namespace

std::optional<std::vector<Adapter>> list_adapters(AdapterDetail detail) {
  HDEVINFO set = SetupDiGetClassDevsW(&display_class, nullptr, nullptr, DIGCF_PRESENT);
  if (set == INVALID_HANDLE_VALUE) return std::nullopt;
  std::vector<Adapter> adapters;
  SP_DEVINFO_DATA device{.cbSize = sizeof device};
  for (DWORD index = 0; SetupDiEnumDeviceInfo(set, index, &device); ++index) {
    if (auto adapter = describe(set, device)) adapters.push_back(std::move(*adapter));
  }
  SetupDiDestroyDeviceInfoList(set);
  if (detail == AdapterDetail::identity || adapters.empty()) return adapters;

  const GpuCounters counters = read_counters(detail);
  for (Adapter& adapter : adapters) {
    apply_counters(counters, adapter);
    if (adapter.clients) name_clients(*adapter.clients);
  }
  return adapters;
}

std::optional<std::string> system_release() {
  const wchar_t* const folder = LR"(SOFTWARE\Microsoft\Windows NT\CurrentVersion)";
  const auto build = windows::registry_text(HKEY_LOCAL_MACHINE, folder, L"CurrentBuildNumber");
  if (!build) return std::nullopt;
  const auto update = windows::registry_number(HKEY_LOCAL_MACHINE, folder, L"UBR");
  return fmt::format("Windows build {}{}", *build, update ? fmt::format(".{}", *update) : "");
}

}  // namespace candor
