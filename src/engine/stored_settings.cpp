#include "engine/stored_settings.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/disk.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/file_lock.h"
#include "base/log.h"
#include "base/strings.h"
#include "formats/json.h"
#include "system/last_used.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t format_version = 1;
constexpr std::uint64_t max_context = 0x7fffffff;

fs::path used_gpus_file() { return environment::data_folder() / "used-gpus.json"; }

// Does nothing if there is no such file.
void read_versioned(const fs::path& path, const std::string& remedy, FunctionRef<void(const Json&)> read) {
  if (!file_bytes(path)) return;
  std::uint64_t version = 0;
  try {
    const Json root = Json::read(path);
    version = root["format"].count(1, max_context);
    if (version == format_version) return read(root);
  } catch (const Error& error) {
    throw Error(error.cause(), remedy);
  }
  throw Error(fmt::format("{} has format {}, and this Candor knows only {}", path.string(), version, format_version),
              "update Candor, or set CANDOR_HOME to another folder");
}

void write_versioned(const fs::path& path, const nlohmann::ordered_json& content) {
  nlohmann::ordered_json root = {{"format", format_version}};
  root.update(content);
  make_folder(path.parent_path());
  try {
    write_file(path, root.dump(2) + "\n");
  } catch (const nlohmann::json::type_error&) {
    throw Error("a name that is not UTF-8 cannot be stored", "rename the file");
  }
}

Api parse_api(std::string_view name) {
  for (const Api api : apis) {
    if (equal_ignoring_case(name, name_of(api))) return api;
  }
  throw Error(fmt::format("the back end {} is not Vulkan, HIP, CUDA or OpenCL", quote(name)));
}

std::vector<KnownGpu> read_used_gpus() {
  std::vector<KnownGpu> gpus;
  read_versioned(used_gpus_file(), "`candor devices --forget` removes the file", [&](const Json& root) {
    for (const Json& gpu : root["gpus"].items())
      gpus.push_back({to_lower(gpu["identity"].string()), std::string(gpu["name"].string())});
  });
  return gpus;
}

}  // namespace

fs::path stored_settings_file() { return environment::data_folder() / "config.json"; }

CacheType parse_cache_type(std::string_view name) {
  for (const CacheType type : cache_types) {
    if (equal_ignoring_case(name, name_of(type))) return type;
  }
  throw Error(fmt::format("the KV cache cannot be {}", quote(name)), "choose f16, q8_0 or q4_0");
}

StoredSettings read_stored_settings() {
  StoredSettings stored;
  const fs::path path = stored_settings_file();
  read_versioned(path, fmt::format("mend {}, or remove it to start afresh", path.string()), [&](const Json& root) {
    if (root["device"]) stored.device = root["device"].string();
    if (root["backend"]) stored.api = parse_api(root["backend"].string());
    for (const Json& name : root["allow"].items()) stored.allowed.add(name.string());
    for (const auto& [name, entry] : root["models"].members()) {
      StoredModelSettings& model = stored.models[std::string(name)];
      if (entry["context"]) model.context = entry["context"].count(0, max_context);
      if (entry["cache_type"]) model.cache_type = parse_cache_type(entry["cache_type"].string());
    }
  });
  return stored;
}

void change_stored_settings(FunctionRef<void(StoredSettings&)> change) {
  make_folder(environment::data_folder() / "locks");
  const FileLock lock(environment::data_folder() / "locks" / "config",
                      [] { std::this_thread::sleep_for(std::chrono::milliseconds(10)); });
  StoredSettings stored = read_stored_settings();
  change(stored);

  nlohmann::ordered_json content;
  if (stored.device) content["device"] = *stored.device;
  if (stored.api) content["backend"] = name_of(*stored.api);
  content["allow"] = stored.allowed.names();
  for (const auto& [name, model] : stored.models) {
    if (model.context) content["models"][name]["context"] = *model.context;
    if (model.cache_type) content["models"][name]["cache_type"] = name_of(*model.cache_type);
  }
  write_versioned(stored_settings_file(), content);
}

void remember_gpus(const LoadPlan& plan, const DeviceRequest& request, const DeviceChoice& choice) {
  std::vector<KnownGpu> used;
  nlohmann::ordered_json entries;
  for (const DeviceUse& use : plan.uses) {
    const DeviceInfo& info = use.device->info();
    if (info.kind != DeviceKind::discrete_gpu && info.kind != DeviceKind::integrated_gpu) continue;
    used.push_back({info.identity(), info.name});
    entries.push_back({{"identity", info.identity()}, {"name", info.name}});
  }
  if (used.empty() || used == request.used_before || choice.is_substitute) return;
  if (request.id && file_bytes(used_gpus_file())) return;
  try {
    write_versioned(used_gpus_file(), {{"gpus", entries}});
  } catch (const Error& error) {
    log::notice(fmt::format("{}; if this GPU goes missing, that may pass unnoticed", error.cause()));
  }
}

bool forget_used_gpus() {
  const bool any = file_bytes(used_gpus_file()).has_value();
  remove_file(used_gpus_file());
  return any;
}

EngineSettings with_stored_settings(EngineSettings settings) {
  const StoredSettings stored = read_stored_settings();
  DeviceRequest& request = settings.devices;
  if (!request.allowed) request.allowed = stored.allowed;
  // -ngl says whether a GPU is wanted, and a flag outranks what is stored.
  const bool stored_host = stored.device == "cpu" || stored.device == "reference";
  const bool overruled = request.gpu_layers && (request.gpu_layers == 0U || stored_host);
  if (!request.id && !request.ignores_stored_device && !overruled) request.id = stored.device;
  if (!request.id && !request.ignores_stored_device) request.api = stored.api;
  if (!request.id && request.gpu_layers != 0U) request.used_before = read_used_gpus();

  if (const auto entry = stored.models.find(settings.stored_as); entry != stored.models.end()) {
    const StoredModelSettings& model = entry->second;
    if (!settings.context) settings.context = model.context;
    if (model.cache_type && !settings.names_cache_type)
      settings.model.key_type = settings.model.value_type = *model.cache_type;
  }
  return settings;
}

LoadPlan plan_configured_load(const ModelFile& file, const EngineSettings& settings) {
  const EngineSettings complete = with_stored_settings(settings);
  const DeviceChoice choice = choose_devices(complete.devices);
  LoadPlan plan = plan_load(file, complete, choice);
  remember_gpus(plan, complete.devices, choice);
  for (const DeviceUse& use : plan.uses) {
    if (const DeviceInfo& info = use.device->info(); info.is_gpu())
      system::remember_versions(info.lasting_name(), system::current_versions({}, info.identity(), info.detail));
  }
  return plan;
}

}  // namespace candor
