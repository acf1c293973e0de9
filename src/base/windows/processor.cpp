#include "base/processor.h"

#include <algorithm>
#include <vector>

#include "base/strings.h"
#include "base/windows/registry.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

std::optional<MEMORYSTATUSEX> memory_status() {
  MEMORYSTATUSEX status{.dwLength = sizeof status};
  return GlobalMemoryStatusEx(&status) ? std::optional(status) : std::nullopt;
}

}  // namespace

std::string processor_name() {
  const auto name = windows::registry_text(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                                           L"ProcessorNameString");
  return name ? std::string(trim(*name)) : "unnamed processor";
}

// Of the process's group of up to 64 logical processors.
unsigned usable_cores(const fs::path& /*root*/) {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  GetLogicalProcessorInformation(parts.data(), &bytes);
  const auto cores = std::ranges::count_if(parts, [&](const auto& part) {
    return part.Relationship == RelationProcessorCore && (allowed == 0 || (part.ProcessorMask & allowed) != 0);
  });
  return std::max(1U, static_cast<unsigned>(cores));
}

std::optional<std::uint64_t> total_memory_bytes(const fs::path& /*root*/) {
  const auto status = memory_status();
  return status ? std::optional(status->ullTotalPhys) : std::nullopt;
}

std::optional<std::uint64_t> available_memory_bytes(const fs::path& /*root*/) {
  const auto status = memory_status();
  return status ? std::optional(std::min(status->ullAvailPhys, status->ullAvailPageFile)) : std::nullopt;
}

}  // namespace candor
