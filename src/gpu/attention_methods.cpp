#include "gpu/attention_methods.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/limits.h"

namespace candor::gpu {
namespace {

constexpr std::uint32_t assumed_compute_units = 32;
// Up to here a step is a draft or a few replies, and the kernel for one row may do as well as tiles.
constexpr std::uint32_t most_decode_rows = 16;

struct Candidate {
  AttentionMethod method;
  std::uint32_t unit_workgroups = 0;  // Pages are split until each compute unit has so many.
};

Specialization specialize(const AttentionWork& work, Kernel kernel, Rung rung, const std::vector<std::uint32_t>& own) {
  const KvCache& cache = work.cache;
  Specialization specialization{
      kernel, {cache.head_width, word(cache.key_type), word(cache.value_type), word(work.has_sinks)}, rung};
  std::ranges::copy(own, specialization.constants.begin() + 4);
  return specialization;
}

// With 16 KiB of shared memory and 64 registers, four workgroups fit a Radeon's compute unit.
Candidate for_one_row(const AttentionWork& work, Rung rung) {
  const std::uint32_t query_bytes = sizeof(float) * (round_up(work.cache.head_width, 128U) + 5 * page_tokens + 3);
  const std::uint32_t head_tiles = divide_up(work.group, std::min(16 * 1024 / query_bytes, 8U));
  const std::uint32_t pair_threads = std::max(std::bit_ceil(work.cache.head_width / 2), 16U);
  return {{specialize(work, Kernel::attention_decode, rung, {divide_up(work.group, head_tiles), pair_threads}),
           head_tiles, work.rows},
          4};
}

// A thread has 32 sums of values at most. For a quantized cache it has 64, so that more queries share the unpacking.
Candidate in_floats(const AttentionWork& work, Rung rung) {
  const std::uint32_t width = std::bit_ceil(work.cache.head_width);
  const std::uint32_t thread_sums = work.cache.value_type == CacheType::f16 ? 32 : 64;
  const std::uint32_t queries = std::min(64 * thread_sums / width, 16U);
  return {{specialize(work, Kernel::attention, rung, {queries, work.group, std::clamp(width / 4, 16U, 64U)}), 1,
           divide_up(work.rows * work.group, queries)},
          8};
}

// The queries take 16 KiB of shared memory at most.
std::optional<Candidate> in_matrices(const AttentionWork& work, const ShaderLimits& limits) {
  const auto [m, n, k] = limits.multipliers.f16_matrices.value();
  const std::uint32_t queries = work.cache.head_width <= 256 ? 32 : 16;
  const std::uint32_t threads = limits.subgroup_size.value() * page_tokens / n;
  if (m > queries || threads < queries || threads > std::min(limits.threads, 256U)) return std::nullopt;
  return Candidate{
      {specialize(work, Kernel::attention, Rung::cooperative_matrix, {queries, work.group, threads, m, n, k}), 1,
       divide_up(work.rows * work.group, queries)},
      2};
}

// A tile passes over the cache once for each sequence in it, so it only pays when runs are long.
bool has_long_runs(const AttentionWork& work) { return work.rows > 2 * work.sequences; }

std::vector<Candidate> list_candidates(const AttentionWork& work, const ShaderLimits& limits, const Choices& choices) {
  std::vector<Candidate> all;
  for (const Rung rung : has_long_runs(work) ? choices.rungs(Kernel::attention) : std::vector<Rung>()) {
    const auto tiled = rung == Rung::cooperative_matrix ? in_matrices(work, limits) : in_floats(work, rung);
    if (tiled) all.push_back(*tiled);
  }
  if (!has_long_runs(work) || work.rows <= most_decode_rows) {
    for (const Rung rung : choices.rungs(Kernel::attention_decode)) all.push_back(for_one_row(work, rung));
  }
  if (all.empty()) throw Error("every variant of a kernel is excluded on this GPU", "choose another device");
  const Candidate best = all.front();
  for (const std::uint32_t count : {best.unit_workgroups / 2, best.unit_workgroups * 2, best.unit_workgroups / 4}) {
    if (count > 0) all.push_back({best.method, count});
  }
  return all;
}

// As few as give each split the same number of pages at most. Merging costs about as much as a page.
std::uint32_t count_splits(const AttentionWork& work, const Candidate& candidate, std::uint32_t compute_units) {
  const std::uint32_t tiles = work.cache.kv_heads * candidate.method.head_tiles * candidate.method.row_tiles;
  const std::uint32_t wanted = std::clamp(compute_units * candidate.unit_workgroups / tiles, 1U, work.most_splits);
  return work.pages <= 2 ? 1 : divide_up(work.pages, divide_up(work.pages, wanted));
}

}  // namespace

// Candidates say how full to make the GPU, which holds at any depth. So the depth is no part of the problem.
AttentionMethod choose_attention(const AttentionWork& work, const ShaderLimits& limits, Choices& choices) {
  const std::vector<Candidate> candidates = list_candidates(work, limits, choices);
  std::vector<std::string> names(candidates.size());
  std::ranges::transform(candidates, names.begin(), [](const Candidate& candidate) {
    const Variant& variant = shader_of(candidate.method.specialization).variant;
    return fmt::format("{}.{} {}", variant.kernel, variant.rung, candidate.unit_workgroups);
  });
  const KvCache& cache = work.cache;
  const std::string problem =
      fmt::format("attention {}x{}x{} {} {} window {} {} in {} runs", cache.kv_heads, work.group, cache.head_width,
                  name_of(cache.key_type), name_of(cache.value_type), cache.window, std::bit_ceil(work.rows),
                  has_long_runs(work) ? "long" : "short");
  const Candidate& chosen = candidates[choices.pick(problem, std::move(names))];
  AttentionMethod method = chosen.method;
  method.splits = count_splits(work, chosen, limits.compute_units.value_or(assumed_compute_units));
  return method;
}

}  // namespace candor::gpu
