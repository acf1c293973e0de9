#include "cli/engine_flags.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/strings.h"
#include "base/thread_pool.h"
#include "cli/device_list.h"
#include "cli/values.h"
#include "engine/stored_settings.h"
#include "store/printable.h"

namespace candor::cli {
namespace {

constexpr std::uint32_t max_batch = 65536;
constexpr std::size_t max_combinations = 1000;

void set_load_mode(LoadChoice& choice, std::string_view value) {
  const std::string mode = to_lower(value);
  if (mode == "mlock" || mode == "mmap+mlock" || mode == "dio") {
    log::notice(fmt::format("{} has no effect: Candor neither locks memory nor bypasses the page cache",
                            mode == "dio" ? "direct I/O" : "mlock"));
  } else if (mode != "mmap" && mode != "none" && !is_switch(mode)) {
    throw Error(fmt::format("{} is not mmap, none, on or off", quote(value)));
  }
  choice.mmap = is_switch(mode) ? parse_switch(mode).value_or(true) : mode.starts_with("mmap");
}

void set_device(LoadChoice& choice, std::string_view value) {
  choice.devices.id = value;
  choice.devices.ignores_stored_device = equal_ignoring_case(value, "auto");
  if (choice.devices.ignores_stored_device) choice.devices.id.reset();
}

void set_gpu_layers(LoadChoice& choice, std::string_view value) {
  choice.devices.gpu_layers.reset();
  if (value == "-1" || equal_ignoring_case(value, "auto")) return;
  choice.devices.gpu_layers = equal_ignoring_case(value, "all") ? max_count : parse_count(value);
}

void set_threads(LoadChoice& choice, std::string_view value) {
  const std::int64_t threads = parse_integer(value, -1, ThreadPool::max_threads);
  choice.devices.threads.reset();
  if (threads > 0) choice.devices.threads = static_cast<unsigned>(threads);
}

void set_proportions(LoadChoice& choice, std::string_view value) {
  std::string commas(value);
  std::ranges::replace(commas, '/', ',');
  choice.devices.proportions.clear();
  for (const std::string_view item : split(commas, ','))
    choice.devices.proportions.push_back(parse_real(item, 0, 1e12F));
}

void set_split_mode(LoadChoice& choice, std::string_view value) {
  const std::string mode = to_lower(value);
  if (mode != "none" && mode != "layer") {
    throw Error(fmt::format("Candor divides a model only by layer, and has no mode {}", quote(value)),
                "pass layer, or none for one GPU");
  }
  choice.devices.one_gpu = mode == "none";
}

CacheType name_cache_type(LoadChoice& choice, std::string_view value) {
  choice.names_cache_type = true;
  return parse_cache_type(value);
}

struct Setting {
  const char* names;
  const char* value_name;
  const char* help;
  void (*apply)(LoadChoice& choice, std::string_view value);

  void set(LoadChoice& choice, std::string_view value) const {
    try {
      apply(choice, value);
    } catch (const Error& error) {
      throw error.about(spellings(names));
    }
  }
};

constexpr std::size_t load_mode = 0;
constexpr std::size_t cpu_experts = 3;
constexpr auto settings = std::to_array<Setting>({
    {"-lm,--load-mode", "mmap|none", "Whether weights may stay in the mapped file (mmap)", set_load_mode},
    {"-dev,--device", "ID", "cpu, vulkan0, hip0, or several: vulkan0,vulkan1 (the best GPU)", set_device},
    {"-ngl,--gpu-layers,--n-gpu-layers", "N", "Layers on the GPU: a number, all or auto (auto)", set_gpu_layers},
    {"-ncmoe,--n-cpu-moe", "N", "Run the experts of the first N layers on the CPU (0)",
     [](LoadChoice& choice, std::string_view value) { choice.devices.cpu_expert_layers = parse_count(value); }},
    {"-ts,--tensor-split", "N,N", "The GPUs' shares of the layers, as in 3,1 (by free memory)", set_proportions},
    {"-sm,--split-mode", "layer|none", "Whether a model may be spread over several GPUs (layer)", set_split_mode},
    {"-t,--threads", "N", "CPU threads (one for each usable core)", set_threads},
    {"-b,--batch-size", "N", "A cap on the tokens in one step (2048)",
     [](LoadChoice& choice, std::string_view value) { choice.batch = parse_count(value, 1, max_batch); }},
    {"-ub,--ubatch-size", "N", "Tokens in one step (512)",
     [](LoadChoice& choice, std::string_view value) { choice.micro_batch = parse_count(value, 1, max_batch); }},
    {"--cache-type", "TYPE", "Of the KV cache: f16, q8_0 or q4_0 (f16)",
     [](LoadChoice& choice, std::string_view value) {
       choice.key_type = choice.value_type = name_cache_type(choice, value);
     }},
    {"-ctk,--cache-type-k", "TYPE", "Of its keys alone",
     [](LoadChoice& choice, std::string_view value) { choice.key_type = name_cache_type(choice, value); }},
    {"-ctv,--cache-type-v", "TYPE", "Of its values alone",
     [](LoadChoice& choice, std::string_view value) { choice.value_type = name_cache_type(choice, value); }},
});

// "1,4-6" is 1, 4, 5 and 6.
std::vector<std::string> expand(const std::vector<std::string>& lists) {
  std::vector<std::string> values;
  for (const std::string& list : lists) {
    for (const std::string_view item : split(list, ',')) {
      if (item.find('-', 1) == std::string_view::npos) {
        values.emplace_back(item);
        continue;
      }
      for (const std::uint32_t count : parse_counts(item)) values.push_back(std::to_string(count));
    }
  }
  return values;
}

// llama.cpp's flags for what Candor does in one way only.
void declare_fixed_flags(Flags& flags) {
  flags.option_or_toggle("-fa,--flash-attn", "[on|off|auto]", "Attention is always fused; off gets a notice", is_switch,
                         [](const std::string& list) {
                           for (const std::string_view value : split(list, ',')) {
                             if (parse_switch(value).value_or(true)) continue;
                             log::notice("flash attention stays on: Candor has no other kind of attention");
                           }
                         });
  flags.toggle("--mlock", "Has no effect, and gets a notice", [] {
    LoadChoice unused;
    set_load_mode(unused, "mlock");
  });
}

}  // namespace

EngineSettings LoadChoice::settings() const {
  return {.devices = devices,
          .model = {key_type, value_type},
          .batch_rows = std::min(batch, micro_batch),
          .keep_mapped = mmap,
          .names_cache_type = names_cache_type};
}

void declare_allow(Flags& flags, std::optional<Allowed>& allowed) {
  flags.option("--allow", "WHAT", "In place of a refusal: cpu, split, smaller-context, or none",
               [&allowed](const std::string& list) {
                 if (!allowed) allowed.emplace();
                 for (const std::string_view name : split(list, ',')) allowed->add(name);
               });
}

EngineFlags::EngineFlags(Flags& flags) : values_(settings.size()) {
  const auto collect = [this](std::size_t index) {
    return [this, index](const std::string& value) { values_[index].push_back(value); };
  };
  flags.heading("Devices and memory");
  for (std::size_t i = 0; i < settings.size(); ++i) {
    flags.option(settings[i].names, settings[i].value_name, settings[i].help, collect(i));
  }
  flags.toggle("-cmoe,--cpu-moe", "Run all experts on the CPU",
               [this] { values_[cpu_experts].push_back(std::to_string(max_count)); });
  declare_allow(flags, allowed_);
  flags.option_or_toggle("-mmp,--mmap", "[0|1]", "The same as --load-mode mmap, or none", is_switch,
                         collect(load_mode));
  flags.toggle("--no-mmap", "The same as --load-mode none", [this] { values_[load_mode].emplace_back("none"); });
  declare_fixed_flags(flags);
  flags.toggle("--list-devices", "List the devices and leave", [] {
    print_devices();
    throw Answered();
  });
}

LoadChoice EngineFlags::choice() const {
  LoadChoice choice{.devices = {.allowed = allowed_}};
  for (std::size_t i = 0; i < settings.size(); ++i) {
    for (const std::string& value : values_[i]) settings[i].set(choice, value);
  }
  return choice;
}

bool EngineFlags::any_given() const {
  return allowed_ || std::ranges::any_of(values_, [](const auto& values) { return !values.empty(); });
}

std::vector<LoadChoice> EngineFlags::combinations() const {
  std::vector<LoadChoice> choices = {{.devices = {.allowed = allowed_}}};
  for (std::size_t i = 0; i < settings.size(); ++i) {
    const std::vector<std::string> values = expand(values_[i]);
    if (values.empty()) continue;
    if (choices.size() * values.size() > max_combinations) {
      throw Error(fmt::format("the lists make more than {} ways to load a model", max_combinations), "shorten them");
    }
    std::vector<LoadChoice> longer;
    for (const LoadChoice& choice : choices) {
      for (const std::string& value : values) settings[i].set(longer.emplace_back(choice), value);
    }
    choices = std::move(longer);
  }
  return choices;
}

std::string settings_key(const store::LocalModel& model) {
  // A stored model's name is never that of its file, which may move at an update.
  const bool own_file = model.name == store::printable(model.path.filename().string());
  return own_file ? std::filesystem::weakly_canonical(std::filesystem::absolute(model.path)).string() : model.name;
}

LoadPlan plan_exact_context(const store::LocalModel& model, const ModelFile& file, EngineSettings settings,
                            std::string_view what_sets_it) {
  settings.model_name = model.name;
  settings.needs_whole_context = true;
  try {
    return plan_configured_load(file, settings);
  } catch (const Error& error) {
    if (what_sets_it.empty() || error.remedy().find("-c ") == std::string::npos) throw;
    throw Error(error.cause(), fmt::format("{}\nin place of -c, this command takes {}", error.remedy(), what_sets_it));
  }
}

void announce(const std::string& model_name, const Engine& engine) {
  std::vector<std::string> places;
  for (const DeviceShare& share : engine.devices()) {
    const DeviceInfo& info = share.device->info();
    const char* only = share.device.get() == engine.drafter_device() ? ", the draft model" : ", experts";
    const std::string part = share.layers == 0 ? only : fmt::format(", {} layers", share.layers);
    places.push_back(fmt::format("{} ({}{})", info.id, info.name, engine.devices().size() > 1 ? part : ""));
    log::detail(fmt::format("{}: {}", info.id, info.detail));
  }
  log::info(fmt::format("{} on {}, context {} tokens", model_name, join(places, " and "), engine.context()));
}

}  // namespace candor::cli
