#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/json.h"
#include "cli/model_flags.h"
#include "cli/values.h"
#include "engine/refusal.h"
#include "engine/stored_settings.h"
#include "formats/model_file.h"
#include "store/printable.h"

namespace candor::cli {
namespace {

bool is_auto(const std::string& value) { return equal_ignoring_case(trim(value), "auto"); }

// Ids follow the loader's order, which changes, so it is identities that are stored.
std::optional<std::string> identities(const std::string& names) {
  if (is_auto(names)) return std::nullopt;
  std::vector<std::string> all;
  for (const auto& device : choose_devices({.id = names}).devices) all.push_back(device->info().lasting_name());
  return join(all, ",");
}

// The settings of a model that has since been removed can still be reset, under the name that is shown.
std::string key_to_reset(const store::ModelRequest& request) {
  return read_stored_settings().models.contains(request.model) ? request.model : settings_key(store::locate(request));
}

std::optional<std::uint32_t> checked_context(const std::string& value, const store::LocalModel& local) {
  if (is_auto(value)) return std::nullopt;
  const EngineSettings settings{.context = parse_count(value), .needs_whole_context = true, .model_name = local.name};
  const ModelFile file(local.path);
  const Model model = build_model(file, {.embeddings = is_embedding_model(file.metadata()), .pooling = Pooling::mean});
  if (settings.context > model.context_ceiling) throw above_ceiling(model, settings);
  return settings.context;
}

void print_json(const StoredSettings& stored) {
  Json models = Json::object();
  for (const auto& [name, model] : stored.models) {
    models[name] = {{"context", or_null(model.context)},
                    {"cache_type", model.cache_type ? Json(name_of(*model.cache_type)) : Json()}};
  }
  console::print(to_text({{"file", stored_settings_file().string()},
                          {"device", or_null(stored.device)},
                          {"backend", stored.api ? Json(name_of(*stored.api)) : Json()},
                          {"allow", stored.allowed.names()},
                          {"models", models}},
                         2) +
                 "\n");
}

void print_table(const StoredSettings& stored) {
  const auto row = [](std::string_view label, const std::string& value) {
    console::print(fmt::format("{:<8}{}\n", label, store::printable(value)));
  };
  row("file", stored_settings_file().string());
  row("device", stored.device.value_or("auto"));
  if (stored.api) row("backend", name_of(*stored.api));
  row("allow", stored.allowed.names().empty() ? "none" : join(stored.allowed.names(), ","));
  for (const auto& [name, model] : stored.models) {
    row("model", name + (model.context ? fmt::format(" -c {}", *model.context) : "") +
                     (model.cache_type ? fmt::format(" --cache-type {}", name_of(*model.cache_type)) : ""));
  }
}

// It also takes the place of a back end that `candor tune` chose.
void store_device(StoredSettings& stored, const std::string& device) {
  stored.device = identities(device);
  stored.api.reset();
}

}  // namespace

void config(Flags& flags) {
  const ModelFlags model_flags(flags);
  std::optional<std::string> device, context, cache_type;
  std::optional<Allowed> allowed;
  bool reset = false;
  bool json = false;
  flags.option("-c,--ctx-size", "N", "Its context; 0 for its limit, auto for the most that fit", context);
  flags.option("--cache-type", "TYPE", "Its KV cache: f16, q8_0, q4_0 or auto", cache_type);
  flags.heading("All models");
  flags.option("-dev,--device", "ID", "The device or devices to run on, or auto", device);
  declare_allow(flags, allowed);
  flags.heading("Options");
  flags.toggle("--reset", "Drop the settings of MODEL or, without one, all", reset);
  flags.toggle("--json", "Print JSON", json);
  flags.parse();
  const bool for_model = model_flags.names_one();
  if (!for_model && (context || cache_type))
    throw flags.usage_error("-c and --cache-type are stored for a model: name one");
  if (for_model && (device || allowed))
    throw flags.usage_error("--device and --allow are stored for all models: name none");
  if (reset && (context || cache_type || device || allowed)) throw flags.usage_error("--reset takes no settings");

  if (reset && for_model) {
    const std::string key = key_to_reset(model_flags.request());
    change_stored_settings([&](StoredSettings& stored) { stored.models.erase(key); });
  } else if (reset) {
    change_stored_settings([](StoredSettings& stored) { stored = {}; });
  } else if (context || cache_type) {
    const store::LocalModel local = store::locate(model_flags.request());
    change_stored_settings([&](StoredSettings& stored) {
      StoredModelSettings& model = stored.models[settings_key(local)];
      if (context) model.context = checked_context(*context, local);
      if (cache_type)
        model.cache_type = is_auto(*cache_type) ? std::nullopt : std::optional(parse_cache_type(*cache_type));
    });
  } else if (device || allowed) {
    change_stored_settings([&](StoredSettings& stored) {
      if (device) store_device(stored, *device);
      if (allowed) stored.allowed = *allowed;
    });
  }

  StoredSettings stored = read_stored_settings();
  if (for_model && !reset) {
    const std::string key = settings_key(store::locate(model_flags.request()));
    std::erase_if(stored.models, [&](const auto& entry) { return entry.first != key; });
  }
  json ? print_json(stored) : print_table(stored);
}

}  // namespace candor::cli
