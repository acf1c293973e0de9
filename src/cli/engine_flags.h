#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/flags.h"
#include "engine/memory_plan.h"

namespace candor::cli {

// One way to load a model.
struct LoadChoice {
  DeviceRequest devices;
  // llama.cpp's two batch sizes. A step has the smaller.
  std::uint32_t batch = 2048;
  std::uint32_t micro_batch = 512;
  bool mmap = true;
  CacheType key_type = CacheType::f16;
  CacheType value_type = CacheType::f16;

  EngineSettings settings() const;
};

// The flags that say where and how a model runs.
class EngineFlags {
 public:
  explicit EngineFlags(Flags& flags);

  // After parse(). The last value of each flag.
  LoadChoice choice() const;
  // Every combination of the values of comma lists, ranges and repeated flags.
  std::vector<LoadChoice> combinations() const;

 private:
  std::vector<std::vector<std::string>> values_;  // As typed, for each setting.
};

// For a command that has no -c, whose context is `what_sets_it`; a refusal's advice then says so.
LoadPlan plan_implied_context(const ModelFile& file, const EngineSettings& settings, std::string_view what_sets_it);

// Names the devices and the context in use on standard error.
void announce(const std::string& model_name, const Engine& engine);

}  // namespace candor::cli
