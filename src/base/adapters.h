#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The GPUs as Windows and macOS report them. Linux has files for this, which `system` reads. What is not reported is
// empty.
namespace candor {

struct AdapterClient {
  std::uint64_t pid = 0;
  std::string name;
  std::optional<std::uint64_t> vram_bytes;
  std::optional<std::uint64_t> shared_bytes;
};

struct Adapter {
  std::string key;  // Tells it from the others until the machine restarts.
  std::string name;
  std::uint16_t vendor_id = 0;
  std::optional<std::uint16_t> device_id;
  std::optional<std::string> pci_address;  // "0000:03:00.0"
  std::optional<std::string> driver;
  std::optional<std::string> driver_version;
  std::optional<std::uint32_t> problem;  // The code that Device Manager shows for one that does not work.

  std::optional<std::uint64_t> vram_bytes;
  std::optional<std::uint64_t> vram_used_bytes;    // By all processes.
  std::optional<std::uint64_t> shared_used_bytes;  // Of the system's memory.
  std::optional<double> busy_percent;
  std::optional<double> temperature_celsius;
  std::optional<double> power_watts;
  std::optional<std::vector<AdapterClient>> clients;
};

// Each level adds to the one before, and on Windows takes longer.
enum class AdapterDetail { identity, memory, activity };

// Nothing if the system cannot be asked, as Linux cannot.
std::optional<std::vector<Adapter>> list_adapters(AdapterDetail detail);

// "Windows build 26100.2605", "macOS 14.6.1". Nothing on Linux.
std::optional<std::string> system_release();

// The rest reads what the systems answer, and is the same on all of them so that any can test it.

// From the output of macOS's `ioreg -l -w 0`, or of a part of it.
std::vector<Adapter> parse_io_registry(std::string_view text);

// One instance of a performance counter of Windows: "pid_12_luid_0x00000000_0x0000C2F3_phys_0_eng_1_engtype_Copy".
struct CounterValue {
  std::string instance;
  double value = 0;
};
struct GpuCounters {
  std::vector<CounterValue> adapter_dedicated, adapter_shared, process_dedicated, process_shared, engine_percent;
};
// To the adapter whose key, as "luid_0x00000000_0x0000c2f3", is in their names. Clients are left without names.
void apply_counters(const GpuCounters& counters, Adapter& adapter);

}  // namespace candor
