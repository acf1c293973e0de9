#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/platform.h"
#include "doctor/doctor.h"
#include "doctor/ollama_log.h"
#include "doctor/ollama_server.h"
#include "doctor/runtime_view.h"
#include "doctor/vulkan_view.h"
#include "system/gpus.h"

namespace candor::doctor {

// What the checks judge. They read further files through `root`; all that is not a file is here.
struct Machine {
  system::Root root;
  Platform platform = Platform::gnu_linux;
  std::vector<system::Gpu> gpus;                   // Without mere display adapters.
  std::optional<std::string> why_gpus_are_hidden;  // If `gpus` is empty although there may be some.
  std::optional<std::string> kernel_release;
  system::Reading hangs;  // The kernel's lines on GPU jobs that it stopped since the machine started.

  VulkanView vulkan;
  std::map<std::string, RuntimeView> runtimes;  // By name_of(Api). Empty for a folder that does not say.
  std::map<std::string, std::string> gfx_overrides;
  // By GPU: the versions of its driver, the kernel and its firmware when a model last ran on it.
  std::map<std::string, std::map<std::string, std::string>> last_used;

  OllamaLog ollama_log;
  OllamaServer ollama_server;

  // One that Candor refuses to pass over for the CPU.
  bool has_strong_gpu() const;
  // The name of the first that has a real GPU.
  std::optional<std::string> runtime_with_gpu() const;
  std::vector<RuntimeGpu> gpus_of_every_api() const;
  bool has_ollama() const { return !ollama_log.starts.empty() || !ollama_log.problem.empty() || ollama_server.asked; }
};

// What is not a file comes from the root's /candor/seen.json as far as that has it, else from this machine.
Machine look_at_machine(const system::Root& root, const Request& request);

}  // namespace candor::doctor
