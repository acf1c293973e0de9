#include "doctor/doctor.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/error.h"
#include "base/strings.h"
#include "doctor/checks.h"

namespace candor::doctor {
namespace {

bool always(const Machine& /*machine*/) { return true; }
bool on_linux(const Machine& machine) { return machine.platform == Platform::gnu_linux; }
bool off_linux(const Machine& machine) { return !on_linux(machine); }
bool with_moltenvk(const Machine& machine) { return !machine.vulkan.moltenvk.empty(); }

struct Check {
  std::string_view id;
  Remarks (*run)(const Machine&);
  bool (*applies)(const Machine&) = always;
};

constexpr auto machine_checks = std::to_array<Check>({
    {"no-vulkan-driver", no_vulkan_driver},
    {"software-only", software_only},
    {"device-access", device_access},
    {"igpu-first", igpu_first, on_linux},
    {"wsl2", wsl2, on_linux},
    {"rocm-unsupported", rocm_unsupported, on_linux},
    {"gfx-override", gfx_override, on_linux},
    {"hip-runtime", hip_runtime, on_linux},
    {"cuda-runtime", cuda_runtime, on_linux},
    {"opencl-runtime", opencl_runtime, on_linux},
    {"moltenvk", moltenvk, with_moltenvk},
    {"old-driver", old_driver},
    {"old-kernel", old_kernel, on_linux},
    {"driver-changed", driver_changed},
    {"no-rebar", no_rebar, on_linux},
    {"apu-memory", apu_memory, on_linux},
    {"gpu-timeout", gpu_timeout, on_linux},
    {"vram-evicted", vram_evicted, on_linux},
    {"vram-in-use", vram_in_use, off_linux},
    {"missing-variants", missing_variants},
});

constexpr auto ollama_checks = std::to_array<Check>({
    {"ollama-cpu", ollama_cpu},
    {"ollama-backend-changed", ollama_backend_changed},
    {"ollama-igpu-ignored", ollama_igpu_ignored},
    {"ollama-split", ollama_split},
    {"ollama-context", ollama_context},
    {"ollama-truncated", ollama_truncated},
});

void add_once(std::vector<std::string>& list, const std::string& text) {
  if (!text.empty() && std::ranges::find(list, text) == list.end()) list.push_back(text);
}

// The worst remark sets the severity, and what is well goes unsaid beside what is not.
Finding run(const Check& check, const Machine& machine) {
  Remarks remarks = check.run(machine);
  if (remarks.empty() && machine.why_gpus_are_hidden) remarks = {{Severity::unknown, *machine.why_gpus_are_hidden}};
  if (remarks.empty()) remarks = {{Severity::ok, "there is no GPU that this applies to"}};
  std::ranges::stable_sort(remarks, std::greater(), &Remark::severity);
  const Severity worst = remarks.front().severity;
  std::vector<std::string> evidence;
  std::vector<std::string> fixes;
  for (const Remark& remark : remarks) {
    if (remark.severity == Severity::ok && worst != Severity::ok) break;
    add_once(evidence, remark.evidence);
    add_once(fixes, remark.fix);
  }
  return {.id = std::string(check.id), .severity = worst, .evidence = join(evidence, "\n"), .fix = join(fixes, "\n")};
}

}  // namespace

std::string_view describe(Severity severity) {
  constexpr std::array names{"ok", "unknown", "note", "warning", "error"};
  return names.at(static_cast<std::size_t>(severity));
}

std::vector<Finding> examine(const Request& request) {
  system::Root root = request.sysroot ? system::open_sysroot(*request.sysroot) : system::Root();
  if (request.snapshot) root.start_snapshot();
  const Machine machine = look_at_machine(root, request);
  std::vector<Finding> findings;
  findings.reserve(machine_checks.size() + ollama_checks.size());
  for (const Check& check : machine_checks) {
    if (check.applies(machine)) findings.push_back(run(check, machine));
  }
  if (machine.has_ollama()) {
    for (const Check& check : ollama_checks) findings.push_back(run(check, machine));
  }
  if (request.snapshot) root.save_snapshot(*request.snapshot);
  return findings;
}

}  // namespace candor::doctor
