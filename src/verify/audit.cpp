#include "verify/audit.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "base/arithmetic.h"
#include "verify/rounding.h"

namespace candor::verify {
namespace {

using reference::Focus;
using reference::Product;

// A sum of n products in fp32 is off by about 2^-24 * sqrt(n) of a typical result: 2^-16 for 65,536 columns. Vulkan's
// exponentials and roots add less than that. This is 16 times as much, as a share of the row's largest result.
constexpr double rounding = 0x1p-12;
// A state is multiplied by a decay at each of thousands of tokens, and the error of that may have one sign throughout.
constexpr double recurrent_rounding = 0x1p-8;
// In fp16 a factor is off by up to 2^-10, and by 2^-11.5 on average if the device cuts bits off. That has one sign
// throughout, and passes through up to three products in an op.
constexpr double fp16_rounding = 0x1p-8;
// Rounding to int8 needs no tolerance, since `reference` rounds alike, except for Ties. These are their doubts, in
// steps: four fp32 roundings of 127 steps; and for values that an op computes on its way, the error of a sum as well.
constexpr double input_doubt = 0x1p-14;
constexpr double hidden_doubt = 0x1p-10;
// The last few roundings, relative to the number itself, which a residual can make far larger than the op's own result.
constexpr double own_rounding = 0x1p-21;
// For results that should be zero. It is far below anything that a norm's epsilon lets matter.
constexpr double absolute_floor = 1e-7;
constexpr double smallest_normal_f16 = 0x1p-14;  // A device may flush what is below.

float largest(std::span<const float> numbers) {
  float most = 0;
  for (const float number : numbers) most = std::max(most, std::fabs(number));
  return most;
}

// Whether it multiplies by a matrix what it has computed itself.
bool has_hidden_values(const Op& op) {
  return std::holds_alternative<op::Experts>(op) || std::holds_alternative<op::Adapter>(op);
}

void shake(std::span<float> numbers, float share, std::minstd_rand& random) {
  for (float& number : numbers) number *= 1 + std::uniform_real_distribution(-share, share)(random);
}

// NaN counts as largest. In blocks, because only a plain maximum is vectorized.
std::size_t index_of_largest(std::span<const float> numbers) {
  constexpr std::size_t block_size = 1024;
  const auto magnitude = [](float number) { return std::bit_cast<std::int32_t>(number) & INT32_MAX; };
  std::size_t index = 0;
  for (std::size_t start = 0; start < numbers.size(); start += block_size) {
    const std::span<const float> block = numbers.subspan(start, std::min(block_size, numbers.size() - start));
    std::int32_t most = 0;
    for (const float number : block) most = std::max(most, magnitude(number));
    if (most > magnitude(numbers[index])) index = start + (std::ranges::find(block, most, magnitude) - block.begin());
  }
  return index;
}

// The last, and others at an odd stride, so that they fall on different places of a tile.
std::vector<std::size_t> spread(std::size_t size, std::size_t count) {
  const std::size_t stride = divide_up(size, count) | (size > count ? 1 : 0);
  std::vector<std::size_t> picked;
  for (std::size_t index = (size - 1) % stride; index < size; index += stride) picked.push_back(index);
  return picked;
}

// Rounding may go either way at the edge between two levels. Where two dimensions tie for a group's extreme, all of its
// levels move.
double cache_tolerance(CacheType type, std::span<const float> entry, std::size_t dimension) {
  const double inherited = rounding * largest(entry);
  if (type == CacheType::f16) return inherited + 0x1p-10 * std::fabs(entry[dimension]) + smallest_normal_f16;
  const double levels = type == CacheType::q8_0 ? 127 : 8;
  const double step =
      largest(entry.subspan(dimension / cache_group_width * cache_group_width, cache_group_width)) / levels;
  return inherited + 2 * step + levels * smallest_normal_f16;
}

// For an op that only moves numbers.
Deviation compare_exactly(std::span<const float> actual, std::span<const float> expected) {
  const auto bits = [](float number) { return std::bit_cast<std::uint32_t>(number); };
  const auto [got, wanted] = std::ranges::mismatch(actual, expected, {}, bits, bits);
  return got == actual.end() ? Deviation() : Deviation{INFINITY, *got, *wanted, 0};
}

}  // namespace

void Deviation::include(float got, float wanted, double allowed) {
  const double off = std::isfinite(got) ? std::fabs(double{got} - wanted) / allowed : INFINITY;
  if (off > share) *this = {off, got, wanted, allowed};
}

Auditor::Auditor(const Plan& plan, const StageLayout& layout, std::size_t sampled_columns)
    : plan_(plan), sampled_columns_(sampled_columns), follower_(plan, layout) {
  for (std::uint32_t index = 0; index < plan.weights.size(); ++index) {
    if (!layout.weights[WeightId{index}].empty()) follower_.upload(WeightId{index});
  }
}

Focus Auditor::focus_for(const Op& op, const Step& step) {
  const ValueId out = operands(op).output;
  const std::size_t width = plan_.values[out].width;
  const std::span<const float> actual = values(out, step);
  const std::size_t rows = actual.size() / width;
  Focus focus;
  const bool is_product = std::holds_alternative<op::MatMul>(op) || std::holds_alternative<op::GatedMatMul>(op);
  if (is_product || std::holds_alternative<op::DeltaScan>(op)) {
    focus.column_stride = width / sampled_columns_ | 1;
    focus.more_columns = {width - 1};
  }
  if (is_product || std::holds_alternative<op::Norm>(op)) focus.rows = spread(rows, 12);
  if (std::holds_alternative<op::Attention>(op)) focus.rows = spread(rows, 5);
  if (has_hidden_values(op)) focus.rows = spread(rows, rows > 64 ? 2 : 1);

  // A huge number would spoil the next op for `reference` too, and so pass for the model's fault.
  if (!focus.rows.empty()) {
    const std::size_t index = index_of_largest(actual);
    if (!focus.has_row(index / width))
      focus.rows.insert(std::ranges::lower_bound(focus.rows, index / width), index / width);
    focus.more_columns.push_back(index % width);
  }
  return focus;
}

// The follower holds what is expected. `slack` is further tolerance for each row, or empty.
Deviation Auditor::compare(const Op& op, const Step& step, const Focus& focus, std::span<const float> actual,
                           std::span<const double> slack) {
  const ValueId out = operands(op).output;
  const std::size_t width = plan_.values[out].width;
  const std::span<const float> expected = values(out, step);
  std::span<const float> residual;
  if (const auto* product = std::get_if<op::MatMul>(&op); product != nullptr && product->residual)
    residual = values(*product->residual, step);
  if (const auto* experts = std::get_if<op::Experts>(&op); experts != nullptr && experts->residual)
    residual = values(*experts->residual, step);
  float residual_factor = 1;
  if (const auto* adapter = std::get_if<op::Adapter>(&op)) {
    residual = values(adapter->stream, step);
    residual_factor = adapter->factor;
  }
  const double share = std::holds_alternative<op::DeltaScan>(op) ? recurrent_rounding
                       : rounds_to_fp16_                         ? fp16_rounding
                                                                 : rounding;
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < width; ++column) {
    if (focus.has_column(column)) columns.push_back(column);
  }

  Deviation worst;
  for (std::size_t row = 0, start = 0; start < actual.size(); ++row, start += width) {
    if (!focus.has_row(row)) continue;
    float size = 0;
    for (const std::size_t column : columns) {
      const std::size_t i = start + column;
      if (!std::isfinite(expected[i])) return {.expected = NAN};
      size = std::max(size, std::fabs(expected[i] - (residual.empty() ? 0 : residual_factor * residual[i])));
    }
    const double for_row = share * size + absolute_floor + (slack.empty() ? 0 : slack[row]);
    for (const std::size_t column : columns) {
      const std::size_t i = start + column;
      worst.include(actual[i], expected[i], for_row + own_rounding * std::fabs(expected[i]));
    }
  }
  return worst;
}

// How far each row of what is expected moves when it is computed again. It is then put back.
std::vector<double> Auditor::moves(const Op& op, const Step& step, const Focus& focus) {
  const ValueId output = operands(op).output;
  const std::size_t width = plan_.values[output].width;
  const std::span<float> out = values(output, step);
  const std::vector<float> expected(out.begin(), out.end());
  follower_.recompute(op, step, focus);

  std::vector<double> moved(out.size() / width);
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (focus.has_row(i / width) && focus.has_column(i % width))
      moved[i / width] = std::max<double>(moved[i / width], std::fabs(out[i] - expected[i]));
  }
  std::ranges::copy(expected, out.begin());
  return moved;
}

// Where large terms cancel, rounding errors dwarf the result. How far each row moves when its input is shaken by
// `share` shows by how much. Activations that are rounded to int8 are shaken afterwards, so that none changes its step.
std::vector<double> Auditor::conditioning(const Op& op, const Step& step, const Focus& focus, float share) {
  if (focus.round_activations) {
    Focus shaken = focus;
    shaken.round_activations = [&](std::span<float> row, Product /*product*/) {
      round_to_int8(row);
      shake(row, share, random_);
    };
    return moves(op, step, shaken);
  }
  const std::span<float> in = values(operands(op).inputs.front(), step);
  const std::vector<float> given(in.begin(), in.end());
  shake(in, share, random_);
  std::vector<double> moved = moves(op, step, focus);
  std::ranges::copy(given, in.begin());
  return moved;
}

// The first shake is a thousand fp32 roundings. One of fp16 is only eight of its roundings and may be small by chance,
// so the largest of several counts. Ties add what they move the result by, doubled since one turn's may cancel.
Deviation Auditor::compare_with_conditioning(const Op& op, const Step& step, const Focus& focus) {
  std::vector<double> slack = conditioning(op, step, focus, 0x1p-14F);
  Deviation worst = compare(op, step, focus, actual_, slack);
  const bool rounds = rounds_to_fp16_ || focus.round_activations;
  for (unsigned turn = 0; rounds && turn < Ties::turns && worst.share > 1; ++turn) {
    if (rounds_to_fp16_) {
      std::ranges::transform(slack, conditioning(op, step, focus, fp16_rounding), slack.begin(),
                             [](double so_far, double moved) { return std::max(so_far, moved); });
    }
    // The products take turns too: a tie that tips in the first moves the numbers of the later off their own ties.
    for (const Product tipping : {Product::first, Product::later}) {
      if (!focus.round_activations || (tipping == Product::later && !has_hidden_values(op))) continue;
      const Ties ties{has_hidden_values(op) ? hidden_doubt : input_doubt, turn};
      Focus tipped = focus;
      tipped.round_activations = [&](std::span<float> row, Product product) {
        round_to_int8(row, product == tipping ? ties : Ties());
      };
      std::ranges::transform(slack, moves(op, step, tipped), slack.begin(),
                             [](double so_far, double moved) { return so_far + 2 * moved; });
    }
    worst = compare(op, step, focus, actual_, slack);
  }
  return worst;
}

// Some models' scores are in the thousands. An error of a few of their roundings changes a share by as much.
std::vector<double> Auditor::score_rounding(const op::Attention& op, const Step& step) {
  const KvCache& cache = plan_.caches[op.cache];
  const std::size_t head_width = cache.head_width;
  double longest_key = 0;
  double largest_value = 0;
  for (const SequenceRun& run : step.runs) {
    for (std::size_t head = 0; head < cache.kv_heads; ++head) {
      for (std::size_t position = 0; position < run.first_position + run.rows; ++position) {
        const std::span<const float> entry =
            follower_.page(op.cache, head, page_table(cache, run)[position / page_tokens])
                .subspan(position % page_tokens * 2 * head_width, 2 * head_width);
        longest_key = std::max(longest_key, std::sqrt(reference::dot(entry.first(head_width), entry)));
        largest_value = std::max<double>(largest_value, largest(entry.last(head_width)));
      }
    }
  }
  const std::span<const float> queries = values(op.in, step);
  std::vector<double> slack(step.tokens.size());
  for (std::size_t start = 0; start < queries.size(); start += head_width) {
    const std::span<const float> query = queries.subspan(start, head_width);
    double& for_row = slack[start / plan_.values[op.in].width];
    for_row = std::max(for_row,
                       own_rounding * op.scale * std::sqrt(reference::dot(query, query)) * longest_key * largest_value);
  }
  return slack;
}

// Every page of the step's sequences that it wrote to is compared, which also shows damage to a page's earlier entries.
void Auditor::adopt_cache(CacheId id, const Step& step, Inspector& device, Deviation& worst) {
  const KvCache& cache = plan_.caches[id];
  for (const SequenceRun& run : step.runs) {
    const std::size_t end = run.first_position + run.rows;
    for (std::size_t index = run.first_position / page_tokens; index * page_tokens < end; ++index) {
      const std::size_t entries = 2 * std::min<std::size_t>(end - index * page_tokens, page_tokens);
      for (std::uint32_t head = 0; head < cache.kv_heads; ++head) {
        const std::vector<float> actual = device.read_page(id, head, page_table(cache, run)[index]);
        const std::span<float> page = follower_.page(id, head, page_table(cache, run)[index]);
        for (std::size_t entry = 0; entry < entries; ++entry) {
          const std::span<const float> expected = page.subspan(entry * cache.head_width, cache.head_width);
          for (std::size_t d = 0; d < expected.size(); ++d) {
            const float stored = actual[entry * cache.head_width + d];
            if (stored == expected[d] || !std::isfinite(expected[d])) continue;
            worst.include(stored, expected[d],
                          cache_tolerance(entry % 2 == 0 ? cache.key_type : cache.value_type, expected, d));
          }
        }
        std::ranges::copy(actual, page.begin());
      }
    }
  }
}

std::optional<Deviation> Auditor::judge(const Op& op, const Step& step, std::span<const Variant> variants,
                                        Inspector& device) {
  const Operands used = operands(op);
  const std::span<float> out = values(used.output, step);
  if (out.empty()) return Deviation();
  const auto rounds_to = [&](Precision precision) {
    return std::ranges::count(variants, precision, &Variant::precision) > 0;
  };
  rounds_to_fp16_ = rounds_to(Precision::fp16);
  Focus focus = focus_for(op, step);
  if (rounds_to(Precision::int8))
    focus.round_activations = [](std::span<float> row, Product /*product*/) { round_to_int8(row); };
  actual_.assign(out.begin(), out.end());
  const std::span<const float> actual = actual_;
  follower_.recompute(op, step, focus);

  if (std::holds_alternative<op::TopK>(op)) return compare_exactly(actual, out);
  Deviation worst = compare(op, step, focus, actual, {});
  if (std::isnan(worst.expected)) return std::nullopt;
  // Working these out costs as much again, so it is done only for an op that would fail without.
  if (const auto* attention = std::get_if<op::Attention>(&op); worst.share > 1 && attention != nullptr) {
    worst = compare(op, step, focus, actual, score_rounding(*attention, step));
  } else if (worst.share > 1 && !used.cache && !used.state && !used.inputs.empty()) {
    worst = compare_with_conditioning(op, step, focus);
  }
  if (std::holds_alternative<op::DeltaScan>(op) &&
      !std::ranges::all_of(actual, [](float number) { return std::isfinite(number); }))
    worst.include(NAN, 0, 0);
  if (const auto* store = std::get_if<op::RopeStore>(&op); store != nullptr && !store->queries_only)
    adopt_cache(store->cache, step, device, worst);
  std::ranges::copy(actual, out.begin());
  return worst;
}

}  // namespace candor::verify
