#include <algorithm>
#include <numbers>

#include "base/arithmetic.h"
#include "gpu/attention_methods.h"
#include "gpu/lowering.h"

namespace candor::gpu {
namespace {

std::uint32_t record_bytes(const KvCache& cache) { return sizeof(float) * (cache.head_width + 2); }

}  // namespace

std::uint64_t attention_scratch_bytes(const Plan& plan, const op::Attention& op, const Capacity& capacity) {
  const KvCache& cache = plan.caches[op.cache];
  const std::uint64_t heads = plan.values[op.in].width / cache.head_width;
  const std::uint64_t for_every_page =
      heads * std::min(capacity.rows, 8U) * std::min(capacity.pages, max_attention_splits);
  // About 8 MiB, which is enough for a thousand tiles.
  const std::uint64_t most = 1024 * (16 / divide_up(cache.head_width, 128));
  return record_bytes(cache) * std::min(for_every_page, most);
}

void Lowering::lower(const op::RopeStore& op) {
  const KvCache& cache = plan_.caches[op.cache];
  const std::uint32_t group = width(op.out) / cache.head_width / cache.kv_heads;
  const std::uint32_t members = group + (op.queries_only ? 0 : 2);
  const Rope rope = op.rope.value_or(Rope());
  const HeadNorm norm = op.norm.value_or(HeadNorm());
  Bindings bindings{.in = region(op.in), .out = region(op.out), .writes_cache = !op.queries_only};
  if (op.rope) bindings.vectors[0] = region(rope.frequencies);
  if (op.norm) bindings.vectors = {bindings.vectors[0], region(norm.query_scale), region(norm.key_scale)};

  for (const Slice& slice : layout_.caches[op.cache]) {
    bindings.cache = slice.region;
    dispatches_.push_back({.specialization = {Kernel::rope_store,
                                              {cache.head_width, word(cache.key_type), word(cache.value_type),
                                               word(op.norm.has_value()), word(rope.pairs == RopePairs::adjacent)}},
                           .bindings = bindings,
                           .arguments = {group, cache.kv_heads, slice.first, page_count(cache, layout_.capacity),
                                         rope.dimensions / 2, word(rope.magnitude), word(norm.epsilon), members,
                                         width(op.in), word(norm.values), cache.window},
                           .width = slice.count * members,
                           .height = shape_.rows,
                           .cost = pass_cost(op.in)});
  }
}

void Lowering::lower(const op::Attention& op) {
  const KvCache& cache = plan_.caches[op.cache];
  const std::uint32_t heads = width(op.in) / cache.head_width;
  const std::uint32_t group = heads / cache.kv_heads;
  const std::uint32_t pages = cache.window == 0 ? shape_.pages : std::min(shape_.pages, cache.window / page_tokens + 2);
  const std::uint64_t room = layout_.scratch.bytes / record_bytes(cache) / heads / shape_.rows;
  const AttentionWork work{
      .cache = cache,
      .group = group,
      .has_sinks = op.sinks.has_value(),
      .rows = shape_.rows,
      .sequences = shape_.sequences,
      .pages = pages,
      .most_splits = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(room, 1, max_attention_splits))};
  const AttentionMethod method = choose_attention(work, limits_, choices_);
  const std::uint32_t splits = method.splits;

  // Keys and values cost a multiplication for each query, and two bytes each, which other tiles mostly find cached.
  const double entries = 2.0 * pages * page_tokens * cache.head_width;
  const double head_cost = entries * (2.0 * shape_.rows * group + 2 * Dispatch::byte_cost * shape_.sequences);
  const float scale = op.scale * std::numbers::log2e_v<float>;
  const Columns gates = op.gates.value_or(Columns{op.in});
  const Region gate_region = op.gates ? region(gates.value) : Region();
  for (const Slice& slice : layout_.caches[op.cache]) {
    dispatches_.push_back(
        {.specialization = method.specialization,
         .bindings = {.in = region(op.in),
                      .out = splits > 1 ? layout_.scratch : region(op.out),
                      .residual = gate_region,
                      .cache = slice.region,
                      .vectors = {region_or_none(op.sinks)}},
         .arguments = {group, cache.kv_heads, slice.first, page_count(cache, layout_.capacity), shape_.rows, splits,
                       word(scale), cache.window, word(op.causal), width(gates.value), gates.first, gates.count},
         .width = slice.count * method.head_tiles * splits,
         .height = method.row_tiles,
         .cost = slice.count * head_cost});
  }
  if (splits == 1) return;
  constexpr std::uint32_t merged_dimensions = 64;  // By one workgroup.
  dispatches_.push_back({.specialization = {Kernel::attention_merge},
                         .bindings = {.in = layout_.scratch, .out = region(op.out), .residual = gate_region},
                         .arguments = {heads, cache.head_width, splits, width(gates.value), gates.first, gates.count},
                         .width = heads * divide_up(cache.head_width, merged_dimensions),
                         .height = shape_.rows,
                         .cost = pass_cost(op.out) * splits});
}

}  // namespace candor::gpu
