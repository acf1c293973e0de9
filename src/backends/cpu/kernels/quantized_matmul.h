#pragma once

#include "backends/cpu/kernels/blocks.h"
#include "backends/cpu/kernels/tile.h"

namespace candor::cpu::CANDOR_ISA {

// Adds one group of 32 columns to a tile: exact integer dot products, then the scales in fp32. Token t's activations
// are at activations[t * chunk_groups].
template <class Weights, std::size_t Tokens, std::size_t Vectors>
CANDOR_INLINE void add_group(Tile<Tokens, Vectors>& tile, const Weights (&weights)[Vectors], std::size_t group,
                             const ActivationGroup* activations) {
  using Form = typename Weights::Form;
  constexpr std::size_t steps = group_steps / Form::parts;
  CANDOR_UNROLL
  for (std::size_t part = 0; part < Form::parts; ++part) {
    typename Form::Dot dots[Tokens][Vectors];
    CANDOR_UNROLL
    for (std::size_t step = 0; step < steps; ++step) {
      CANDOR_UNROLL
      for (std::size_t t = 0; t < Tokens; ++t) {
        const ActivationGroup& a = activations[t * chunk_groups];
        CANDOR_UNROLL
        for (std::size_t v = 0; v < Vectors; ++v) {
          if (step == 0) dots[t][v].start(a.negative_sums[Form::parts == 1 ? 2 : part]);
          dots[t][v].add(step, weights[v].quants(group, part * steps + step), &a.q[part * steps * 4]);
        }
      }
    }
    CANDOR_UNROLL
    for (std::size_t t = 0; t < Tokens; ++t) {
      const ActivationGroup& a = activations[t * chunk_groups];
      CANDOR_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v) {
        tile.sums[t][v] += to_floats(dots[t][v].total()) * weights[v].scale(group, part) * a.scale;
        if constexpr (Form::has_offset && Form::parts == 1) {
          tile.sums[t][v] += weights[v].offset(group, part) * a.scaled_sum;
        } else if constexpr (Form::has_offset) {
          tile.sums[t][v] -= weights[v].offset(group, part) * (to_floats(decode_sum(a.negative_sums[part])) * a.scale);
        }
      }
    }
  }
}

// How many groups one turn of a loop takes: a whole block, or one group whose number is a variable.
template <class Block>
inline constexpr std::size_t run_groups = Block::tuned ? Block::groups : 1;

// For a few tokens, memory is the limit: reads a panel front to back, unpacking in registers.
template <class Block, std::size_t Tokens, bool BypassCaches>
[[gnu::noinline]] void stream_panel(const Product& p, std::size_t row) {
  constexpr std::size_t block_bytes = panel_rows * Block::bytes;
  constexpr std::size_t run = run_groups<Block>;
  constexpr std::size_t run_bytes = block_bytes / Block::groups * run;
  constexpr std::size_t lines = (run_bytes + cache_line_bytes - 1) / cache_line_bytes;
  constexpr auto fetch = BypassCaches ? prefetch_past_caches : prefetch;
  constexpr std::size_t vectors = std::clamp<std::size_t>(stream_sums / Tokens, 1, panel_rows / lanes);
  const std::byte* panel = p.panels + row / panel_rows * p.panel_bytes;
  for (std::size_t lane = 0; lane < panel_rows; lane += vectors * lanes) {
    Tile<Tokens, vectors> tile;
    const std::byte* start = panel;
    for (std::size_t done = 0; done < p.columns / group_columns; done += Block::groups) {
      const ActivationGroup* activations = p.quantized + done / chunk_groups * p.chunk_stride + done % chunk_groups;
      Block blocks[vectors];
      CANDOR_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) blocks[v].open(start, lane + v * lanes);
      CANDOR_KEEP_LOOP
      for (std::size_t first = 0; first < Block::groups; first += run, start += run_bytes) {
        CANDOR_UNROLL
        for (std::size_t group = 0; group < run; ++group) {
          CANDOR_UNROLL
          for (std::size_t line = group * lines / run; line < (group + 1) * lines / run; ++line)
            fetch(start + prefetch_distance_bytes + line * cache_line_bytes);
          add_group(tile, blocks, first + group, activations + first + group);
          // Left alone, the compiler issues a block's prefetches in one burst, which stalls the arithmetic behind it.
          finish_before_going_on(tile.sums[0][0]);
        }
      }
    }
    tile.write(p.out + row + lane, p.rows, false);
  }
}

template <class Block, std::size_t Tokens>
void stream_panels(const Product& p) {
  // Narrower vectors may go through a panel twice, and then need it cached.
  constexpr bool can_bypass = lanes == panel_rows;
  const auto stream = p.bypass_caches ? stream_panel<Block, Tokens, can_bypass> : stream_panel<Block, Tokens, false>;
  for (std::size_t row = 0; row < p.rows; row += panel_rows) stream(p, row);
}

// A few vectors of rows, one chunk deep.
template <class Form>
struct Strip {
  UnpackedGroup<Form> unpacked[chunk_groups][strip_vectors];
  std::size_t groups;
  const std::byte* starts[strip_vectors];
  std::size_t chunk_bytes;
};

// Tiles of `Tokens` tokens, from `token` until `end`.
template <std::size_t Tokens, class Form>
[[gnu::noinline]] void multiply_strip(const Product& p, const Strip<Form>& strip, std::size_t row, std::size_t chunk,
                                      std::size_t token, std::size_t end) {
  // The next chunk of these rows is fetched a little with each group, over as many tiles as there are.
  const std::size_t turns = (end - token + Tokens - 1) / Tokens * strip.groups;
  const std::size_t turn_bytes = (strip.chunk_bytes + turns - 1) / turns;
  std::size_t prefetched_bytes = token == 0 ? 0 : strip.chunk_bytes;
  for (std::size_t due_bytes = 0; token < end; token += Tokens) {
    const ActivationGroup* activations = p.quantized + chunk * p.chunk_stride + token * chunk_groups;
    Tile<Tokens, strip_vectors> tile;
    for (std::size_t group = 0; group < strip.groups; ++group) {
      for (due_bytes += turn_bytes; prefetched_bytes < due_bytes; prefetched_bytes += cache_line_bytes) {
        for (std::size_t v = 0; v < strip_vectors; v += panel_rows / lanes)
          prefetch(strip.starts[v] + strip.chunk_bytes + prefetched_bytes);
      }
      add_group(tile, strip.unpacked[group], 0, activations + group);
    }
    tile.write(p.out + token * p.rows + row, p.rows, chunk > 0);
  }
}

// For many tokens, arithmetic is the limit: unpacks a strip, and runs every token past it.
template <class Block>
[[gnu::noinline]] void multiply_chunk(const Product& p, std::size_t row, std::size_t chunk) {
  constexpr std::size_t block_bytes = panel_rows * Block::bytes;
  constexpr std::size_t chunk_bytes = chunk_groups / Block::groups * block_bytes;
  constexpr std::size_t run = run_groups<Block>;
  const std::size_t groups = std::min(chunk_groups, p.columns / group_columns - chunk * chunk_groups);
  Strip<typename Block::Form> strip;
  strip.groups = groups;
  strip.chunk_bytes = chunk_bytes;
  CANDOR_KEEP_LOOP
  for (std::size_t v = 0; v < strip_vectors; ++v) {
    const std::size_t first_row = row + v * lanes;
    strip.starts[v] = p.panels + first_row / panel_rows * p.panel_bytes + chunk * chunk_bytes;
    CANDOR_KEEP_LOOP
    for (std::size_t done = 0; done < groups; done += Block::groups) {
      Block block;
      block.open(strip.starts[v] + done / Block::groups * block_bytes, first_row % panel_rows);
      CANDOR_KEEP_LOOP
      for (std::size_t first = 0; first < Block::groups; first += run) {
        CANDOR_UNROLL
        for (std::size_t group = 0; group < run; ++group)
          strip.unpacked[done + first + group][v].unpack(block, first + group);
      }
    }
  }
  // A last tile that would be half empty is a smaller one.
  constexpr std::size_t half_tile = tile_tokens / 2;
  const std::size_t rest = p.tokens % tile_tokens;
  const std::size_t end = Block::tuned && rest <= half_tile && rest < p.tokens ? p.tokens - rest : p.tokens;
  multiply_strip<tile_tokens>(p, strip, row, chunk, 0, end);
  if constexpr (Block::tuned) {
    if (end < p.tokens) multiply_strip<half_tile>(p, strip, row, chunk, end, p.tokens);
  }
}

template <class Block>
void multiply_quantized(const Product& p) {
  constexpr std::size_t few_tokens = Block::tuned ? 4 : 1;
  static_assert(token_padding % few_tokens == 0 && token_padding % tile_tokens == 0);
  if (p.tokens > few_tokens) {
    for (std::size_t chunk = 0; chunk * chunk_columns < p.columns; ++chunk) {
      for (std::size_t row = 0; row < p.rows; row += strip_vectors * lanes) multiply_chunk<Block>(p, row, chunk);
    }
    return;
  }
  if (p.tokens == 1) return stream_panels<Block, 1>(p);
  if (p.tokens == 2) return stream_panels<Block, std::min<std::size_t>(2, few_tokens)>(p);
  stream_panels<Block, few_tokens>(p);
}

// The sums of the first two and of the last two of each four lanes.
CANDOR_INLINE std::array<std::uint32_t, 2> fold_pairs(Words words) {
  const auto four = fold_to_four<Fold::sum>(words);
  return {four[0] + four[1], four[2] + four[3]};
}

inline void quantize(const float* in, std::size_t columns, ActivationGroup* groups, std::size_t chunk_stride) {
  constexpr std::size_t vectors = group_columns / lanes;
  for (std::size_t index = 0; index < columns / group_columns; ++index, in += group_columns) {
    ActivationGroup& group = groups[index / chunk_groups * chunk_stride + index % chunk_groups];
    // Compared as integers, a NaN is the largest, so it reaches the scale and the result instead of vanishing.
    Ints magnitudes{};
    for (std::size_t v = 0; v < vectors; ++v) magnitudes = larger(magnitudes, load<Ints>(in + v * lanes) & 0x7fffffff);
    const auto largest = as<float>(fold<Fold::max>(magnitudes));
    const float inverse = largest > 1e-30F ? 127 / largest : 0;

    Words halves[2] = {};
    for (std::size_t v = 0; v < vectors; ++v) {
      const Ints q = round_to_ints(load<Floats>(in + v * lanes) * inverse);
      store(&group.q[v * lanes], __builtin_convertvector(q, Bytes));
      halves[v * 2 / vectors] -= as<Words>(q);
    }
    const auto [first_front, first_back] = fold_pairs(halves[0]);
    const auto [last_front, last_back] = fold_pairs(halves[1]);
    group.negative_sums = {encode_sum(first_front, first_back), encode_sum(last_front, last_back),
                           encode_sum(first_front + last_front, first_back + last_back)};
    group.scale = largest / 127;
    group.scaled_sum =
        -group.scale * static_cast<float>(as<std::int32_t>(first_front + first_back + last_front + last_back));
  }
}

}  // namespace candor::cpu::CANDOR_ISA
