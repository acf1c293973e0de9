#include <algorithm>
#include <charconv>
#include <map>

#include "base/adapters.h"
#include "base/strings.h"

namespace candor {
namespace {

// Adds up the adapter's instances by the number that follows `label` in their names; without a label, under 0.
std::map<std::uint64_t, double> sums(const std::vector<CounterValue>& values, const Adapter& adapter,
                                     std::string_view label = {}) {
  std::map<std::uint64_t, double> by_number;
  for (const CounterValue& counter : values) {
    const std::string name = to_lower(counter.instance);
    const std::size_t at = name.find(label);
    if (name.find(adapter.key + "_") == std::string::npos || at == std::string::npos) continue;
    std::uint64_t number = 0;
    if (!label.empty()) std::from_chars(name.data() + at + label.size(), name.data() + name.size(), number);
    by_number[number] += counter.value;
  }
  return by_number;
}

std::optional<std::uint64_t> bytes_at(const std::map<std::uint64_t, double>& sums, std::uint64_t number) {
  const auto found = sums.find(number);
  return found == sums.end() ? std::nullopt : std::optional(static_cast<std::uint64_t>(found->second));
}

}  // namespace

void apply_counters(const GpuCounters& counters, Adapter& adapter) {
  adapter.vram_used_bytes = bytes_at(sums(counters.adapter_dedicated, adapter), 0);
  adapter.shared_used_bytes = bytes_at(sums(counters.adapter_shared, adapter), 0);
  // Task Manager's figure: that of the busiest engine.
  for (const auto& [engine, percent] : sums(counters.engine_percent, adapter, "_eng_"))
    adapter.busy_percent = std::clamp(percent, adapter.busy_percent.value_or(0), 100.0);

  const auto dedicated = sums(counters.process_dedicated, adapter, "pid_");
  const auto shared = sums(counters.process_shared, adapter, "pid_");
  if (dedicated.empty()) return;
  std::vector<AdapterClient>& clients = adapter.clients.emplace();
  for (const auto& [pid, bytes] : dedicated) {
    if (bytes > 0 || bytes_at(shared, pid) > 0U)
      clients.push_back({.pid = pid, .vram_bytes = bytes_at(dedicated, pid), .shared_bytes = bytes_at(shared, pid)});
  }
  std::ranges::stable_sort(clients, std::greater(), &AdapterClient::vram_bytes);
}

}  // namespace candor
