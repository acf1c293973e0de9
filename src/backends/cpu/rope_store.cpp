#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/stage.h"
#include "device/cache_rounding.h"

namespace candor::cpu {
namespace {

// A cache line of transposed keys spans this many positions, so threads seldom write the same line.
constexpr std::size_t task_rows = 32;

// The rotation of one position, shared by all its heads.
class Rotation {
 public:
  Rotation(const Rope& rope, const float* frequencies, std::size_t position) : rope_(rope) {
    for (std::size_t pair = 0; pair < rope.dimensions / 2; ++pair) {
      const float angle = static_cast<float>(position) * frequencies[pair];
      cosines_[pair] = std::cos(angle) * rope.magnitude;
      sines_[pair] = std::sin(angle) * rope.magnitude;
    }
  }

  void turn(float* head) const {
    if (rope_.pairs == RopePairs::adjacent) {
      turn<2>(head, head + 1);
    } else {
      turn<1>(head, head + rope_.dimensions / 2);
    }
  }

 private:
  template <std::size_t Stride>
  void turn(float* firsts, float* seconds) const {
    for (std::size_t pair = 0; pair < rope_.dimensions / 2; ++pair) {
      const float a = firsts[pair * Stride];
      const float b = seconds[pair * Stride];
      firsts[pair * Stride] = a * cosines_[pair] - b * sines_[pair];
      seconds[pair * Stride] = a * sines_[pair] + b * cosines_[pair];
    }
  }

  const Rope& rope_;
  std::array<float, KvCache::max_head_width / 2> cosines_;
  std::array<float, KvCache::max_head_width / 2> sines_;
};

// Where a key or a value goes in its page; see PageFormat. Strides count levels, or steps.
struct Entry {
  CacheType type;
  std::byte* levels;
  std::byte* steps;
  std::size_t stride;
};

Entry key_entry(const PageFormat& format, std::byte* page, std::size_t slot) {
  return {format.key_type, page + slot * (format.key_type == CacheType::f16 ? 2 : 1),
          page + format.key_steps + 2 * slot, page_tokens};
}

Entry value_entry(const PageFormat& format, std::byte* page, std::size_t slot) {
  const std::size_t width = padded_head_width(format.head_width);
  return {format.value_type, page + format.value_levels + slot * PageFormat::level_bytes(format.value_type, width),
          page + format.value_steps + 2 * slot * (width / cache_group_width), 1};
}

void store(const Kernels& kernels, std::span<const float> head, const Entry& entry) {
  if (entry.type == CacheType::f16) {
    auto* halves = reinterpret_cast<std::uint16_t*>(entry.levels);
    if (entry.stride == 1) return kernels.narrow_to_f16(head.data(), head.size(), halves);
    std::array<std::uint16_t, KvCache::max_head_width> narrow;
    kernels.narrow_to_f16(head.data(), head.size(), narrow.data());
    for (std::size_t d = 0; d < head.size(); ++d) halves[d * entry.stride] = narrow[d];
    return;
  }
  const std::size_t group_bytes = PageFormat::level_bytes(entry.type, cache_group_width);
  for (std::size_t group = 0; group < head.size() / cache_group_width; ++group) {
    const auto [step, levels] =
        round_group(entry.type, head.subspan(group * cache_group_width).first<cache_group_width>());
    reinterpret_cast<std::uint16_t*>(entry.steps)[group * entry.stride] = step;
    for (std::size_t i = 0; i < group_bytes; ++i) {
      const int byte = entry.type == CacheType::q8_0 ? levels[i] : (levels[i] + 8) | (levels[i + group_bytes] + 8) << 4;
      entry.levels[(group * group_bytes + i) * entry.stride] = static_cast<std::byte>(byte);
    }
  }
}

}  // namespace

void CpuStage::store_row(const op::RopeStore& op, const SequenceRun& run, std::size_t row) const {
  const KvCache& shape = plan().caches[op.cache];
  const std::size_t head_width = shape.head_width;
  const std::size_t heads = width(op.out) / head_width;
  const std::size_t position = run.first_position + row - run.first_row;
  std::optional<Rotation> rotation;
  if (op.rope) rotation.emplace(*op.rope, floats(op.rope->frequencies), position);

  const auto take = [&](std::size_t head, bool normed, const float* scale, float* out) {
    const float* in = row_of(op.in, row) + head * head_width;
    if (normed) return workers_.kernels.norm({head_width, op.norm->epsilon, scale}, in, out);
    std::copy_n(in, head_width, out);
  };
  const auto prepare = [&](std::size_t head, float* out) {
    take(head, op.norm.has_value(),
         op.norm ? floats(head < heads ? op.norm->query_scale : op.norm->key_scale) : nullptr, out);
    if (rotation) rotation->turn(out);
    for (std::size_t first = 0; shape.key_type != CacheType::f16 && first < head_width; first += cache_group_width)
      mix_group(std::span<float, cache_group_width>(out + first, cache_group_width));
  };
  for (std::size_t head = 0; head < heads; ++head) prepare(head, row_of(op.out, row) + head * head_width);
  if (op.queries_only) return;

  const PagedCache cache = paged(op.cache);
  std::array<float, KvCache::max_head_width> buffer;
  for (std::size_t head = 0; head < shape.kv_heads; ++head) {
    std::byte* page = cache.page(head, page_table(shape, run)[position / page_tokens]);
    prepare(heads + head, buffer.data());
    store(workers_.kernels, {buffer.data(), head_width}, key_entry(cache.format, page, position % page_tokens));
    take(heads + shape.kv_heads + head, op.norm && op.norm->values, nullptr, buffer.data());
    store(workers_.kernels, {buffer.data(), head_width}, value_entry(cache.format, page, position % page_tokens));
  }
}

void CpuStage::compute(const op::RopeStore& op, const Step& step) const {
  workers_.pool.for_each(divide_up(step.tokens.size(), task_rows), [&](std::size_t index, unsigned /*thread*/) {
    for (std::size_t row = index * task_rows; row < std::min(step.tokens.size(), (index + 1) * task_rows); ++row)
      store_row(op, run_of(step, row), row);
  });
}

}  // namespace candor::cpu
