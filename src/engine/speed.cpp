#include "engine/speed.h"

#include <set>

#include "base/log.h"

namespace candor {

std::uint64_t bytes_read_per_token(const Plan& plan, std::size_t first_op, std::size_t end_op, std::uint32_t depth) {
  std::uint64_t bytes = 0;
  std::set<WeightId> weights;
  for (const Op& op : std::span(plan.ops).subspan(first_op, end_op - first_op)) {
    const Operands used = operands(op);
    if (used.state) bytes += plan.states[*used.state].floats * sizeof(float);
    if (const auto* embed = std::get_if<op::Embed>(&op); embed && plan.weights[embed->table].use != WeightUse::table)
      continue;  // A tied table counts where it is multiplied.
    weights.insert(used.weights.begin(), used.weights.end());
    if (const auto* experts = std::get_if<op::Experts>(&op)) {
      for (const ExpertProjection& stack : {experts->gate, experts->up, experts->down})
        bytes += plan.weights[stack.matrices].bytes() / experts->scores.count * experts->chosen;
    } else if (const auto* attention = std::get_if<op::Attention>(&op)) {
      const KvCache& cache = plan.caches[attention->cache];
      bytes += (depth - window_start(cache.window, depth)) * cache.kv_heads *
               (entry_bytes(cache.key_type, cache.head_width) + entry_bytes(cache.value_type, cache.head_width));
    }
  }
  for (const WeightId id : weights) {
    const Weight& weight = plan.weights[id];
    if (weight.use != WeightUse::experts)
      bytes += weight.use == WeightUse::table ? weight.tensor.row_bytes() : weight.bytes();
  }
  return bytes;
}

std::optional<double> Bandwidths::of(Device& device) {
  const auto [entry, is_new] = known_.try_emplace(&device);
  try {
    if (is_new) entry->second = device.measure_read_bytes_per_second();
  } catch (const Error& error) {
    log::detail(fmt::format("the bandwidth of {} is unknown: {}", device.info().name, error.cause()));
  }
  return entry->second;
}

std::optional<double> tokens_per_second(const Plan& plan, const Stages& stages, std::uint32_t depth,
                                        Bandwidths& bandwidths) {
  double seconds = 0;
  for (std::size_t stage = 0; stage < stages.layouts.size(); ++stage) {
    const std::optional<double> bandwidth = bandwidths.of(*stages.shares[stage].device);
    if (!bandwidth) return std::nullopt;
    const StageLayout& layout = stages.layouts[stage];
    seconds += static_cast<double>(bytes_read_per_token(plan, layout.first_op, layout.end_op, depth)) / *bandwidth;
  }
  return 1 / seconds;
}

}  // namespace candor
