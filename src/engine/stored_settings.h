#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/memory_plan.h"

// What lasts from one load to the next: the settings of `candor config`, and the GPUs that were used.
namespace candor {

struct StoredModelSettings {
  std::optional<std::uint32_t> context;
  std::optional<CacheType> cache_type;
};

struct StoredSettings {
  std::optional<std::string> device;  // Identities, as --device takes them.
  std::optional<Api> api;             // Through which a GPU is chosen if none is named.
  Allowed allowed;
  std::map<std::string, StoredModelSettings> models;  // By EngineSettings::stored_as.
};

std::filesystem::path stored_settings_file();
// Without a file they are empty. One that is damaged, or from a newer Candor, is an error.
StoredSettings read_stored_settings();
// Under a lock, so that no change made at the same time is lost.
void change_stored_settings(FunctionRef<void(StoredSettings&)> change);

// A GPU that was named, or was second best, never displaces the one that is expected.
void remember_gpus(const LoadPlan& plan, const DeviceRequest& request, const DeviceChoice& choice);
// Returns whether any were remembered.
bool forget_used_gpus();

// Fills in what `settings` leaves open. The settings of a model apply only if `stored_as` names it.
EngineSettings with_stored_settings(EngineSettings settings);

// plan_load() with the stored settings, after which its GPUs are expected at the next load.
LoadPlan plan_configured_load(const ModelFile& file, const EngineSettings& settings);

CacheType parse_cache_type(std::string_view name);

}  // namespace candor
