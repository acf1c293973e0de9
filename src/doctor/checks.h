#pragma once

#include <string>
#include <vector>

#include "doctor/doctor.h"
#include "doctor/machine.h"

namespace candor::doctor {

// What a check says of one GPU, model or setting.
struct Remark {
  Severity severity = Severity::ok;
  std::string evidence;
  std::string fix;
};
using Remarks = std::vector<Remark>;

// A check that has no GPU to remark on returns nothing.

constexpr const char* leave_wsl2 =
    "# Run the model's server on Windows, and reach it at localhost through mirrored networking. In PowerShell:\n"
    "Add-Content $env:USERPROFILE\\.wslconfig \"`n[wsl2]`nnetworkingMode=mirrored\"; wsl --shutdown";

// vulkan_checks.cpp
Remarks no_vulkan_driver(const Machine& machine);
Remarks software_only(const Machine& machine);
Remarks moltenvk(const Machine& machine);
Remarks old_driver(const Machine& machine);
Remarks driver_changed(const Machine& machine);
Remarks missing_variants(const Machine& machine);

// kernel_checks.cpp
Remarks device_access(const Machine& machine);
Remarks igpu_first(const Machine& machine);
Remarks wsl2(const Machine& machine);
Remarks old_kernel(const Machine& machine);
Remarks gpu_timeout(const Machine& machine);

// rocm_checks.cpp
Remarks rocm_unsupported(const Machine& machine);
Remarks gfx_override(const Machine& machine);

// runtime_checks.cpp
Remarks hip_runtime(const Machine& machine);
Remarks cuda_runtime(const Machine& machine);
Remarks opencl_runtime(const Machine& machine);

// memory_checks.cpp
Remarks no_rebar(const Machine& machine);
Remarks apu_memory(const Machine& machine);
Remarks vram_evicted(const Machine& machine);
Remarks vram_in_use(const Machine& machine);

// ollama_checks.cpp
Remarks ollama_cpu(const Machine& machine);
Remarks ollama_backend_changed(const Machine& machine);
Remarks ollama_igpu_ignored(const Machine& machine);
Remarks ollama_split(const Machine& machine);
Remarks ollama_context(const Machine& machine);
Remarks ollama_truncated(const Machine& machine);

}  // namespace candor::doctor
