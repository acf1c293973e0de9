#include "base/processor.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <thread>
#include <vector>

#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

// Empty if the kernel does not offer the file.
std::string kernel_file(const fs::path& path) {
  try {
    return read_file(path, 16 * MiB);
  } catch (const Error&) {
    return {};
  }
}

// Nothing for "max" and "-1", the kernel's words for no limit.
std::optional<std::uint64_t> leading_number(std::string_view text) {
  text = trim(text);
  std::uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

// What follows `name` on the line that starts with it.
std::string_view field(std::string_view text, std::string_view name) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(name)) return trim(line.substr(name.size()));
  }
  return {};
}

// This process's cgroup and its ancestors, in the unified hierarchy and in the older one of `controller`.
std::vector<fs::path> cgroup_folders(const fs::path& root, std::string_view controller) {
  std::vector<fs::path> folders;
  const std::string membership = kernel_file(root / "proc/self/cgroup");
  for (const std::string_view line : split(membership, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');  // id:controllers:path
    if (fields.size() < 3) continue;
    const std::vector<std::string_view> controllers = split(fields[1], ',');
    if (!fields[1].empty() && std::find(controllers.begin(), controllers.end(), controller) == controllers.end()) {
      continue;
    }
    folders.push_back(root / "sys/fs/cgroup" / fields[1]);
    const fs::path below = fs::path(line.substr(fields[0].size() + fields[1].size() + 2)).relative_path();
    for (const fs::path& part : below) folders.push_back(folders.back() / part);
  }
  return folders;
}

std::optional<std::uint64_t> quota_cores(const fs::path& cgroup) {
  std::string limit = kernel_file(cgroup / "cpu.max");  // "quota period"
  if (limit.empty()) {
    limit =
        fmt::format("{} {}", trim(kernel_file(cgroup / "cpu.cfs_quota_us")), kernel_file(cgroup / "cpu.cfs_period_us"));
  }
  const std::vector<std::string_view> fields = split(limit, ' ');
  const auto quota = leading_number(fields.front());
  const auto period = leading_number(fields.back());
  if (!quota || !period || *period == 0) return std::nullopt;
  // Rounded down: a throttled thread stalls all the others at the next barrier.
  return std::max<std::uint64_t>(1, *quota / *period);
}

std::optional<std::uint64_t> memory_left_bytes(const fs::path& cgroup) {
  const std::string statistics = kernel_file(cgroup / "memory.stat");
  // Only anonymous memory counts as used, because the page cache gives way.
  for (const auto& [limit_file, used_field] :
       {std::pair{"memory.max", "anon "}, {"memory.limit_in_bytes", "total_rss "}}) {
    if (const auto limit = leading_number(kernel_file(cgroup / limit_file))) {
      return *limit - std::min(*limit, leading_number(field(statistics, used_field)).value_or(0));
    }
  }
  return std::nullopt;
}

std::uint64_t cores_in_affinity_mask(const fs::path& root) {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return std::max(1U, std::thread::hardware_concurrency());
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &mask)) continue;
    const std::string siblings =
        kernel_file(root / fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  return cores.size();
}

}  // namespace

std::string processor_name() {
  const std::string info = kernel_file("/proc/cpuinfo");
  const std::string_view name = field(info, "model name\t:");
  return name.empty() ? "unnamed processor" : std::string(name);
}

unsigned usable_cores(const fs::path& root) {
  std::uint64_t cores = cores_in_affinity_mask(root);
  for (const fs::path& cgroup : cgroup_folders(root, "cpu"))
    cores = std::min(cores, quota_cores(cgroup).value_or(cores));
  return static_cast<unsigned>(cores);
}

std::optional<std::uint64_t> total_memory_bytes(const fs::path& root) {
  const auto total_kib = leading_number(field(kernel_file(root / "proc/meminfo"), "MemTotal:"));
  return total_kib ? std::optional(*total_kib * KiB) : std::nullopt;
}

std::optional<std::uint64_t> available_memory_bytes(const fs::path& root) {
  const auto available_kib = leading_number(field(kernel_file(root / "proc/meminfo"), "MemAvailable:"));
  if (!available_kib) return std::nullopt;
  std::uint64_t bytes = *available_kib * KiB;
  for (const fs::path& cgroup : cgroup_folders(root, "memory")) {
    bytes = std::min(bytes, memory_left_bytes(cgroup).value_or(bytes));
  }
  return bytes;
}

}  // namespace candor
