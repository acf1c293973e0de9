#pragma once

#include "backends/cpu/kernels/blocks.h"
#include "backends/cpu/kernels/tile.h"

namespace candor::cpu::CANDOR_ISA {

// Adds one group of 32 columns to a tile: exact integer dot products, then the scales in fp32. Token t's activations
// are at activations[t * chunk_groups].
template <class Weights, std::size_t Tokens, std::size_t Vectors>
CANDOR_INLINE void add_group(Tile<Tokens, Vectors>& tile, const Weights (&weights)[Vectors], std::size_t group,
                             const ActivationGroup* activations) {
  constexpr std::size_t steps = group_steps / Weights::parts;
  CANDOR_UNROLL
  for (std::size_t part = 0; part < Weights::parts; ++part) {
    ByteDot<Weights::bits, Weights::zero_point> dots[Tokens][Vectors];
    CANDOR_UNROLL
    for (std::size_t step = 0; step < steps; ++step) {
      CANDOR_UNROLL
      for (std::size_t t = 0; t < Tokens; ++t) {
        const ActivationGroup& a = activations[t * chunk_groups];
        const Words four = Words{} + load<std::uint32_t>(&a.q[(part * steps + step) * 4]);
        CANDOR_UNROLL
        for (std::size_t v = 0; v < Vectors; ++v) {
          if (step == 0) dots[t][v].start(a.negative_sums[Weights::parts == 1 ? 2 : part]);
          dots[t][v].add(step, weights[v].quants(group, part * steps + step), four);
        }
      }
    }
    CANDOR_UNROLL
    for (std::size_t t = 0; t < Tokens; ++t) {
      const ActivationGroup& a = activations[t * chunk_groups];
      CANDOR_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v) {
        tile.sums[t][v] += to_floats(dots[t][v].total()) * weights[v].scale(group, part) * a.scale;
        if constexpr (Weights::has_offset) {
          if (part == 0) tile.sums[t][v] += weights[v].offset(group) * a.scaled_sum;
        }
      }
    }
  }
}

// For a few tokens, memory is the limit: reads a panel front to back, unpacking in registers.
template <class Block, std::size_t Tokens>
[[gnu::noinline]] void stream_panel(const Product& p, std::size_t row) {
  constexpr std::size_t block_bytes = panel_rows * Block::bytes;
  constexpr std::size_t lines = (block_bytes + cache_line_bytes - 1) / cache_line_bytes;
  constexpr std::size_t vectors = lanes == 8 && Tokens == 1 ? 2 : 1;
  for (std::size_t lane = 0; lane < panel_rows; lane += vectors * lanes) {
    Tile<Tokens, vectors> tile(nullptr, 0, false);
    const std::byte* start = p.panels + row / panel_rows * p.panel_bytes;
    for (std::size_t first = 0; first < p.columns / group_columns; first += Block::groups, start += block_bytes) {
      const ActivationGroup* activations = p.quantized + first / chunk_groups * p.chunk_stride + first % chunk_groups;
      Block blocks[vectors];
      CANDOR_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) blocks[v] = {{start, lane + v * lanes}};
      CANDOR_UNROLL
      for (std::size_t group = 0; group < Block::groups; ++group) {
        CANDOR_UNROLL
        for (std::size_t line = group * lines / Block::groups; line < (group + 1) * lines / Block::groups; ++line)
          prefetch(start + prefetch_distance_bytes + line * cache_line_bytes);
        add_group(tile, blocks, group, activations + group);
        // Left alone, the compiler issues a block's prefetches in one burst, which stalls the arithmetic behind it.
        finish_before_going_on(tile.sums[0][0]);
      }
    }
    tile.write(p.out + row + lane, p.rows);
  }
}

// For many tokens, arithmetic is the limit: unpacks two vectors of rows, one chunk deep, and runs every token past
// them.
template <class Block>
[[gnu::noinline]] void multiply_chunk(const Product& p, std::size_t row, std::size_t chunk) {
  constexpr std::size_t vectors = 2;
  constexpr std::size_t block_bytes = panel_rows * Block::bytes;
  constexpr std::size_t chunk_bytes = chunk_groups / Block::groups * block_bytes;
  const std::size_t groups = std::min(chunk_groups, p.columns / group_columns - chunk * chunk_groups);

  UnpackedGroup<Block> strip[chunk_groups][vectors];
  const std::byte* starts[vectors];
  for (std::size_t v = 0; v < vectors; ++v) {
    const std::size_t first_row = row + v * lanes;
    starts[v] = p.panels + first_row / panel_rows * p.panel_bytes + chunk * chunk_bytes;
    for (std::size_t index = 0; index < groups / Block::groups; ++index) {
      const Block block{{starts[v] + index * block_bytes, first_row % panel_rows}};
      CANDOR_UNROLL
      for (std::size_t group = 0; group < Block::groups; ++group)
        strip[index * Block::groups + group][v].unpack(block, group);
    }
  }

  std::size_t prefetched_bytes = 0;  // Of the next chunk of these rows, a little with each tile.
  for (std::size_t token = 0; token < p.tokens; token += tile_tokens) {
    const ActivationGroup* activations = p.quantized + chunk * p.chunk_stride + token * chunk_groups;
    float* out = p.out + token * p.rows + row;
    Tile<tile_tokens, vectors> tile(out, p.rows, chunk > 0);
    for (std::size_t group = 0; group < groups; ++group) {
      if (prefetched_bytes < chunk_bytes) {
        for (const std::byte* start : starts) prefetch(start + chunk_bytes + prefetched_bytes);
        prefetched_bytes += cache_line_bytes;
      }
      add_group(tile, strip[group], 0, activations + group);
    }
    tile.write(out, p.rows);
  }
}

template <class Block>
void multiply_quantized(const Product& p) {
  constexpr std::size_t few_tokens = lanes == 4 ? 1 : 4;
  static_assert(token_padding % few_tokens == 0 && token_padding % tile_tokens == 0);
  if (p.tokens > few_tokens) {
    for (std::size_t chunk = 0; chunk * chunk_columns < p.columns; ++chunk) {
      for (std::size_t row = 0; row < p.rows; row += 2 * lanes) multiply_chunk<Block>(p, row, chunk);
    }
    return;
  }
  for (std::size_t row = 0; row < p.rows; row += panel_rows) {
    (p.tokens == 1 ? stream_panel<Block, 1> : stream_panel<Block, few_tokens>)(p, row);
  }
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
    const std::uint32_t first = fold<Fold::sum>(halves[0]);
    const std::uint32_t last = fold<Fold::sum>(halves[1]);
    group.negative_sums = {as<std::int32_t>(first), as<std::int32_t>(last), as<std::int32_t>(first + last)};
    group.scale = largest / 127;
    group.scaled_sum = -group.scale * static_cast<float>(group.negative_sums[2]);
  }
}

}  // namespace candor::cpu::CANDOR_ISA
