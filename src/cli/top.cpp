#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/console.h"
#include "base/signals.h"
#include "base/strings.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/values.h"
#include "store/printable.h"
#include "system/sample.h"

namespace candor::cli {
namespace {

constexpr std::size_t max_live_processes = 8;  // For each GPU, so that two fit on a screen.

using system::GpuSample;
using system::Sample;

Json to_json(const Sample& sample) {
  Json gpus = Json::array();
  for (const GpuSample& one : sample.gpus) {
    const auto& [gpu, sensors, clients] = one;
    Json processes = clients ? Json::array() : Json();
    for (const auto& [pid, name, holding] : clients.value_or(std::vector<system::Client>())) {
      processes.push_back({{"pid", pid},
                           {"name", name},
                           {"vram_bytes", or_null(holding.vram_bytes)},
                           {"gtt_bytes", or_null(holding.gtt_bytes)},
                           {"evicted_bytes", or_null(holding.evicted_bytes)}});
    }
    gpus.push_back({{"name", gpu.name},
                    {"pci_address", or_null(gpu.pci_address)},
                    {"driver", or_null(gpu.driver)},
                    {"driver_version", or_null(gpu.driver_version)},
                    {"integrated", or_null(gpu.integrated)},
                    {"asleep", sensors.asleep},
                    {"busy_percent", or_null(sensors.busy_percent)},
                    {"vram_used_bytes", or_null(gpu.vram.used_bytes)},
                    {"vram_total_bytes", or_null(gpu.vram.total_bytes)},
                    {"gtt_used_bytes", or_null(gpu.gtt.used_bytes)},
                    {"gtt_total_bytes", or_null(gpu.gtt.total_bytes)},
                    {"temperature_celsius", or_null(sensors.temperature_celsius)},
                    {"power_watts", or_null(sensors.power_watts)},
                    {"power_limit_watts", or_null(sensors.power_limit_watts)},
                    {"processes", processes}});
  }
  return {{"gpus", gpus}, {"hidden_processes", or_null(sample.hidden_processes)}};
}

std::string bytes_text(std::optional<std::uint64_t> bytes) { return bytes ? format_bytes(*bytes) : "unknown"; }

std::string figure(std::optional<double> value, std::string_view unit) {
  return value ? fmt::format("{:.0f}{}", *value, unit) : "unknown";
}

std::string gauge(std::string_view name, std::optional<double> share, const std::string& text) {
  constexpr std::size_t width = 30;
  const std::string bar =
      share ? std::string(std::lround(std::min(*share, 1.0) * width), '#') : std::string(width, '?');
  return fmt::format("  {:<5}[{:<{}}] {}\n", name, bar, width, text);
}

std::string gauge(std::string_view name, const system::Pool& pool) {
  std::optional<double> share;
  if (pool.used_bytes && pool.total_bytes > 0U)
    share = static_cast<double>(*pool.used_bytes) / static_cast<double>(pool.total_bytes.value_or(1));
  return gauge(name, share, fmt::format("{} of {}", bytes_text(pool.used_bytes), bytes_text(pool.total_bytes)));
}

std::string process_table(const std::vector<system::Client>& clients, std::size_t max_rows) {
  if (clients.empty()) return {};
  const auto row = [](const auto&... cells) { return fmt::format("  {:>8}  {:<16}{:>12}{:>12}{:>12}\n", cells...); };
  std::string text = row("PID", "PROCESS", "VRAM", "GTT", "EVICTED");
  for (std::size_t i = 0; i < std::min(clients.size(), max_rows); ++i) {
    const auto& [pid, name, holding] = clients[i];
    text += row(pid, store::printable(name), bytes_text(holding.vram_bytes), bytes_text(holding.gtt_bytes),
                bytes_text(holding.evicted_bytes));
  }
  if (clients.size() > max_rows) text += fmt::format("  and {} more\n", clients.size() - max_rows);
  return text;
}

std::string to_table(const Sample& sample, std::size_t max_processes) {
  std::string text;
  for (const GpuSample& one : sample.gpus) {
    const auto& [gpu, sensors, clients] = one;
    text += fmt::format("{}{}{}\n", store::printable(gpu.label()), gpu.integrated == true ? ", integrated" : "",
                        gpu.driver_version ? ", driver " + store::printable(*gpu.driver_version) : "");
    if (sensors.asleep) {
      text += "  asleep\n";
    } else {
      text += fmt::format("  temperature {}, power {}{}\n", figure(sensors.temperature_celsius, " C"),
                          figure(sensors.power_watts, " W"),
                          sensors.power_limit_watts ? " of " + figure(sensors.power_limit_watts, " W") : "");
      const auto busy = sensors.busy_percent;
      text += gauge("load", busy ? std::optional(*busy / 100) : std::nullopt, figure(busy, "%"));
    }
    text += gauge("VRAM", gpu.vram) + gauge("GTT", gpu.gtt);
    text += clients ? process_table(*clients, max_processes) : "  its processes are unknown\n";
    text += '\n';
  }
  if (sample.gpus.empty()) return "The system shows no GPU; `candor doctor` may say why.\n";
  if (sample.hidden_processes > 0U) text += "Other users' processes are hidden; `sudo candor top` shows them.\n";
  return text;
}

// The terminal's second screen, without a cursor or wrapped lines, for as long as this lives.
class Screen {
 public:
  Screen() { console::print("\x1b[?1049h\x1b[?25l\x1b[?7l"); }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() {
    try {
      console::print("\x1b[?7h\x1b[?25h\x1b[?1049l");
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the terminal is gone.
    }
  }

  // Over the last frame, which does not flicker as clearing would.
  static void show(std::string_view text) {
    std::string frame = "\x1b[H";
    for (const std::string_view line : split(trim(text), '\n')) frame += fmt::format("{}\x1b[K\n", line);
    console::print(frame + "\x1b[J");
  }
};

[[noreturn]] void watch(const system::Sampler& sampler, std::chrono::duration<float> interval) {
  using Clock = std::chrono::steady_clock;
  const CtrlC ctrl_c;
  const Screen screen;
  while (true) {
    Screen::show(to_table(sampler.take(), max_live_processes) + "Ctrl-C quits.");
    for (const auto start = Clock::now(); Clock::now() - start < interval;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      CtrlC::throw_if_pressed();
    }
  }
}

}  // namespace

void top(Flags& flags) {
  bool json = false;
  std::chrono::duration<float> interval{1};
  system::Root root;
  flags.toggle("--json", "Print one sample as JSON", json);
  flags.option("--interval", "SECONDS", "Time between samples (default: 1)", [&](const std::string& value) {
    interval = std::chrono::duration<float>(parse_real(value, 0.1F, 3600));
  });
  flags.option("--sysroot", "DIR", "Read a folder that `candor doctor --snapshot` wrote",
               [&](const std::string& value) { root = system::open_sysroot(value); });
  flags.parse();

  const system::Sampler sampler(root);
  const Sample first = sampler.take();
  if (json) return console::print(to_ascii_text(to_json(first)) + "\n");
  if (!first.gpus.empty() && console::is_terminal(console::Stream::output)) watch(sampler, interval);
  console::print(to_table(first, std::numeric_limits<std::size_t>::max()));
}

}  // namespace candor::cli
