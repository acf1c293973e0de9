#include "engine/memory_plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/units.h"
#include "placement/placement.h"

namespace candor {
namespace {

constexpr std::uint32_t max_default_context = 65536;
constexpr std::uint32_t max_default_text = 8192;  // For a model whose steps must hold a whole text.
constexpr std::uint32_t context_step = 256;

// What a context that nobody asked for leaves to the desktop and other programs.
std::uint64_t headroom_bytes(std::uint64_t free_bytes) { return std::min(3 * GiB / 2, free_bytes * 15 / 100); }

struct MemoryPlan {
  std::uint32_t context = 0;
  std::vector<StageLayout> layouts;
};

class Planner {
 public:
  Planner(const Model& model, std::span<const DeviceShare> shares, const EngineSettings& settings)
      : model_(model), settings_(settings) {
    for (const DeviceShare& share : shares) spans_.push_back({share.device.get(), share.layers});
  }

  // Throws if the context does not fit.
  MemoryPlan plan(std::uint32_t context, bool leave_headroom) const {
    MemoryPlan result{context, layouts(context)};
    for (std::size_t stage = 0; stage < spans_.size(); ++stage) {
      expect_room(spans_[stage].device->info(), result.layouts[stage], context, leave_headroom);
    }
    return result;
  }

  // Throws if the devices cannot hold this layout, however much memory they have.
  std::vector<StageLayout> layouts(std::uint32_t context) const {
    const std::uint32_t rows = model_.needs_whole_texts ? context : std::min(settings_.batch_rows, context);
    // Each sequence but one may waste most of a page.
    const Capacity capacity{.rows = rows,
                            .output_rows = std::min(std::max(settings_.output_rows, settings_.sequences), rows),
                            .sequences = settings_.sequences,
                            .pages = divide_up(context, page_tokens) + settings_.sequences - 1};
    return place(model_.plan, spans_, {Retention(model_.plan).complete(capacity), settings_.keep_mapped});
  }

  // 0 if none does.
  std::uint32_t largest_context_that_fits(std::uint32_t limit, bool leave_headroom) const {
    if (fits(limit, leave_headroom)) return limit;
    std::uint32_t fitting = 0;  // In steps.
    for (std::uint32_t too_many = divide_up(limit, context_step); too_many - fitting > 1;) {
      const std::uint32_t middle = (fitting + too_many) / 2;
      (fits(middle * context_step, leave_headroom) ? fitting : too_many) = middle;
    }
    return fitting * context_step;
  }

 private:
  bool fits(std::uint32_t context, bool leave_headroom) const {
    try {
      plan(context, leave_headroom);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  static void expect_room(const DeviceInfo& device, const StageLayout& layout, std::uint32_t context,
                          bool leave_headroom) {
    if (!device.free_bytes) return;
    const std::uint64_t other_bytes = layout.bytes(ArenaUse::work) + device.reserve_bytes;
    const std::uint64_t needed_bytes = layout.bytes(ArenaUse::weights) + layout.bytes(ArenaUse::cache) + other_bytes;
    if (needed_bytes + (leave_headroom ? headroom_bytes(*device.free_bytes) : 0) <= *device.free_bytes) return;
    throw Error(
        fmt::format("this model with a {}-token context needs {}; {} has {} free", context, format_bytes(needed_bytes),
                    device.name, format_bytes(*device.free_bytes)),
        fmt::format("weights {}, KV cache {}, scratch and reserve {}", format_bytes(layout.bytes(ArenaUse::weights)),
                    format_bytes(layout.bytes(ArenaUse::cache)), format_bytes(other_bytes)));
  }

  const Model& model_;
  const EngineSettings& settings_;
  std::vector<LayerSpan> spans_;
};

std::uint32_t default_context(const Planner& planner, const Model& model) {
  const std::uint32_t limit =
      std::min(model.context_ceiling, model.needs_whole_texts ? max_default_text : max_default_context);
  // A model that only fits without the headroom still gets a context of some use.
  const std::uint32_t modest = std::min(limit, 16 * context_step);
  return std::max({planner.largest_context_that_fits(limit, true), planner.largest_context_that_fits(modest, false),
                   std::min(limit, context_step)});
}

MemoryPlan plan_memory(const Model& model, std::span<const DeviceShare> shares, const EngineSettings& settings) {
  if (settings.batch_rows == 0 || settings.sequences == 0)
    throw Error("a batch must have room for a token", "pass -ub 1 or more");
  const Planner planner(model, shares, settings);
  const std::uint32_t context = !settings.context        ? default_context(planner, model)
                                : settings.context == 0U ? model.context_ceiling
                                                         : *settings.context;
  if (context > model.context_ceiling) {
    throw Error(fmt::format("a context of {} tokens is more than the {} that this model was made for", context,
                            model.context_ceiling),
                fmt::format("pass -c {} or less", model.context_ceiling));
  }
  try {
    return planner.plan(context, false);
  } catch (const Error& error) {
    planner.layouts(1);  // If even that fails, a smaller context or model is no way out.
    const std::uint32_t fitting = planner.largest_context_that_fits(context, false);
    const bool on_gpu = shares.back().device->info().is_gpu();
    const std::string way_out = fitting > 0 ? fmt::format("-c {} fits", fitting)
                                : on_gpu    ? "choose a smaller quantization, or keep some layers on the CPU with -ngl"
                                            : "choose a smaller model or quantization";
    throw Error(error.cause(), error.remedy() + "\n" + way_out);
  }
}

}  // namespace

LoadPlan plan_load(const ModelFile& file, const EngineSettings& settings, std::vector<DeviceShare> devices) {
  Model model = build_model(file, settings.model);
  if (devices.empty()) devices = choose_devices(settings.devices, model.plan.layer_starts.size());
  MemoryPlan memory = plan_memory(model, devices, settings);
  return {std::move(model), std::move(devices), memory.context, std::move(memory.layouts)};
}

}  // namespace candor
