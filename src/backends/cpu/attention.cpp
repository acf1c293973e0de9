#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/stage.h"

namespace candor::cpu {
namespace {

constexpr std::size_t max_queries = AttentionTile::max_queries;
// With fewer tiles than this for each thread, as in generation, each tile's pages are split among several tasks.
constexpr std::size_t tasks_per_thread = 4;
constexpr std::size_t min_split_pages = 4;

// The scratch space of one task: [queries | results | tops | totals].
std::size_t slot_floats(const KvCache& shape) { return max_queries * (2 * padded_head_width(shape.head_width) + 2); }

// The query heads that share a KV head are numbered token by token, and cut into tiles that read each page once.
class Attention {
 public:
  struct Queries {
    const SequenceRun* run;
    std::size_t kv_head, first, count;
  };

  Attention(const Workers& workers, const op::Attention& op, const Step& step, const KvCache& shape,
            const PagedCache& cache, std::size_t heads)
      : workers_(workers),
        op_(op),
        step_(step),
        shape_(shape),
        cache_(cache),
        heads_(heads),
        group_(heads / shape.kv_heads) {}

  std::size_t tile_count() const {
    std::size_t count = 0;
    for (const SequenceRun& run : step_.runs) count += tiles_per_head(run) * shape_.kv_heads;
    return count;
  }

  // Within a head the longest tiles come first, so that the last to finish are short.
  Queries tile(std::size_t index) const {
    const SequenceRun* run = step_.runs.data();
    for (; index >= tiles_per_head(*run) * shape_.kv_heads; ++run) index -= tiles_per_head(*run) * shape_.kv_heads;
    const std::size_t tiles = tiles_per_head(*run);
    const std::size_t first = (tiles - 1 - index % tiles) * max_queries;
    return {run, index / tiles, first, std::min(max_queries, run->rows * group_ - first)};
  }

  // Attends over part `part` of `parts` of the tile's pages, leaving the results in scratch slot `slot`.
  void attend(const Queries& queries, const float* in, std::size_t part, std::size_t parts, std::size_t slot) const {
    const std::size_t head_width = shape_.head_width;
    const SequenceRun& run = *queries.run;
    const float scale = op_.scale;
    std::array<std::uint32_t, max_queries> starts{};
    std::array<std::uint32_t, max_queries> ends{};
    float* scaled = slot_start(slot);
    for (std::size_t i = 0; i < queries.count; ++i) {
      const std::size_t position = run.first_position + (queries.first + i) / group_;
      starts[i] = static_cast<std::uint32_t>(window_start(shape_.window, position));
      ends[i] = static_cast<std::uint32_t>(op_.causal ? position + 1 : run.first_position + run.rows);
      const float* query = in + offset(queries, i);
      std::transform(query, query + head_width, scaled + i * head_width, [=](float x) { return x * scale; });
    }
    const std::size_t first_page = starts[0] / page_tokens;
    const std::size_t pages = divide_up(ends[queries.count - 1], page_tokens) - first_page;
    workers_.kernels.attend({.cache = &cache_,
                             .kv_head = queries.kv_head,
                             .pages = page_table(shape_, run).data(),
                             .first_page = first_page + pages * part / parts,
                             .end_page = first_page + pages * (part + 1) / parts,
                             .count = queries.count,
                             .queries = scaled,
                             .starts = starts.data(),
                             .ends = ends.data(),
                             .results = results(slot),
                             .tops = tops(slot),
                             .totals = totals(slot)});
  }

  // Merges the parts in `parts` slots from `first_slot` on, and divides by the softmax's total. `sinks` may be null.
  void finish(const Queries& queries, std::size_t first_slot, std::size_t parts, const float* sinks, float* out) const {
    const std::size_t head_width = shape_.head_width;
    for (std::size_t i = 0; i < queries.count; ++i) {
      const float sink = sinks != nullptr ? sinks[head_of(queries, i)] : -INFINITY;
      float top = sink;
      for (std::size_t slot = first_slot; slot < first_slot + parts; ++slot) top = std::max(top, tops(slot)[i]);
      float total = std::exp(sink - top);
      for (std::size_t slot = first_slot; slot < first_slot + parts; ++slot)
        total += totals(slot)[i] * std::exp(tops(slot)[i] - top);

      float* head = out + offset(queries, i);
      std::fill_n(head, head_width, 0.0F);
      for (std::size_t slot = first_slot; slot < first_slot + parts; ++slot) {
        const float share = std::exp(tops(slot)[i] - top) / total;
        const float* result = results(slot) + i * padded_head_width(head_width);
        for (std::size_t d = 0; d < head_width; ++d) head[d] += share * result[d];
      }
    }
  }

 private:
  std::size_t tiles_per_head(const SequenceRun& run) const { return divide_up(run.rows * group_, max_queries); }

  std::size_t head_of(const Queries& queries, std::size_t i) const {
    return queries.kv_head * group_ + (queries.first + i) % group_;
  }

  // Of query i of a tile, in the op's input and output.
  std::size_t offset(const Queries& queries, std::size_t i) const {
    const std::size_t row = queries.run->first_row + (queries.first + i) / group_;
    return (row * heads_ + head_of(queries, i)) * shape_.head_width;
  }

  float* slot_start(std::size_t slot) const {
    return reinterpret_cast<float*>(workers_.scratch) + slot * slot_floats(shape_);
  }
  float* results(std::size_t slot) const {
    return slot_start(slot) + max_queries * padded_head_width(shape_.head_width);
  }
  float* tops(std::size_t slot) const { return slot_start(slot + 1) - 2 * max_queries; }
  float* totals(std::size_t slot) const { return slot_start(slot + 1) - max_queries; }

  const Workers& workers_;
  const op::Attention& op_;
  const Step& step_;
  const KvCache& shape_;
  const PagedCache& cache_;
  std::size_t heads_;
  std::size_t group_;
};

}  // namespace

std::uint64_t attention_scratch_bytes(const KvCache& shape, unsigned threads) {
  return tasks_per_thread * threads * slot_floats(shape) * sizeof(float);
}

void CpuStage::compute(const op::Attention& op, const Step& step) const {
  const KvCache& shape = plan().caches[op.cache];
  const PagedCache cache = paged(op.cache);
  const Attention work(workers_, op, step, shape, cache, width(op.in) / shape.head_width);
  const float* in = floats(op.in);
  const float* sinks = floats_or_null(op.sinks);
  float* out = floats(op.out);
  const std::size_t tiles = work.tile_count();
  std::size_t longest_pages = 0;
  for (const SequenceRun& run : step.runs) {
    longest_pages =
        std::max(longest_pages, run.pages.size() - window_start(shape.window, run.first_position) / page_tokens);
  }
  const std::size_t parts =
      std::min(tasks_per_thread * workers_.pool.threads() / tiles, longest_pages / min_split_pages);

  if (parts <= 1) {
    workers_.pool.for_each(tiles, [&](std::size_t index, unsigned thread) {
      const Attention::Queries queries = work.tile(index);
      work.attend(queries, in, 0, 1, thread);
      work.finish(queries, thread, 1, sinks, out);
    });
    return;
  }
  workers_.pool.for_each(tiles * parts, [&](std::size_t index, unsigned /*thread*/) {
    work.attend(work.tile(index / parts), in, index % parts, parts, index);
  });
  workers_.pool.for_each(tiles, [&](std::size_t index, unsigned /*thread*/) {
    work.finish(work.tile(index), index * parts, parts, sinks, out);
  });
}

}  // namespace candor::cpu
