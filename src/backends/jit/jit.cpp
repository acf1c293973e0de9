#include "backends/jit/jit.h"

#include <algorithm>
#include <mutex>

#include "backends/jit/module_cards.h"
#include "backends/jit/opencl_cards.h"
#include "backends/jit/queue.h"
#include "base/command_output.h"
#include "base/platform.h"
#include "base/strings.h"

namespace candor::jit {
namespace {

// A runtime can take seconds to come from a cold disk, and to wake each card.
[[maybe_unused]] constexpr std::chrono::seconds patience{30};

enum class Health { absent, present, dangerous };

Health try_in_a_copy([[maybe_unused]] Api api) {
  CommandOutput output{.whole = true};
  if constexpr (this_platform == Platform::gnu_linux) {
    output = output_of_copy(
        [&] {
          const gpu::Discovery found = discover_at_risk(api);
          return std::string(found.devices.empty() && found.problems.empty() ? "" : "present");
        },
        patience, KiB);
  }
  return !output.whole ? Health::dangerous : output.text.empty() ? Health::absent : Health::present;
}

// Only once, because a runtime that has started in this process does not work in a copy of it.
Health health_of(Api api) {
  static std::mutex mutex;
  static std::map<Api, Health> known;
  const std::scoped_lock lock(mutex);
  if (!known.contains(api)) known[api] = try_in_a_copy(api);
  return known[api];
}

gpu::Discovery find_devices(Api api, const gpu::Amend& amend, bool tries_compilers) {
  gpu::Discovery found;
  try {
    for (Card& card : api == Api::opencl ? find_opencl_cards(found.problems) : find_module_cards(api, found.problems)) {
      DeviceInfo& info = card.info;
      info.api = api;
      info.id = fmt::format("{}{}", to_lower(name_of(api)), card.number.value_or(found.devices.size()));
      info.max_arena_bytes = info.max_region_bytes = std::min(info.max_arena_bytes, gpu::max_buffer_bytes);
      info.region_alignment = 256;
      if (amend) amend(info);
      card.abilities.has_clock = true;
      card.abilities.assumed_cost_per_second = gpu::assume_cost_per_second(info.kind == DeviceKind::discrete_gpu);
      found.devices.push_back(gpu::make_device(info, card.abilities, [card] { return open_queue(card); }));
      try {
        if (tries_compilers) card.try_compiler();
      } catch (const Error& error) {
        found.problems.emplace_back(error.about("an empty kernel for " + info.id).what());
      }
    }
  } catch (const Error& error) {
    found.problems.emplace_back(error.what());
  }
  return found;
}

}  // namespace

gpu::Discovery discover_at_risk(Api api, const gpu::Amend& amend) { return find_devices(api, amend, false); }

gpu::Discovery examine_at_risk(Api api) { return find_devices(api, {}, true); }

gpu::Discovery discover(Api api, const gpu::Amend& amend, bool is_the_only_one) {
  const Health health = health_of(api);
  if (health == Health::absent) return {};
  if (health == Health::present) {
    // A maker's OpenCL is built on its HIP or CUDA, so no copy can try the one once the other has started here.
    if (!is_the_only_one) std::ranges::for_each(apis, health_of);
    return discover_at_risk(api, amend);
  }
  return {.problems = {fmt::format("{}'s runtime crashed or hung while it listed its devices\n  reinstall or remove it",
                                   name_of(api))}};
}

}  // namespace candor::jit
