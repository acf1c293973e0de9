#include "quant/encode.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "quant/blocks.h"
#include "quant/encode_search.h"
#include "quant/half.h"

namespace candor {
namespace {

using encoding::Grid;
using encoding::Levels;
using Weights = std::span<const float>;

constexpr float largest_f16 = 65504;
constexpr float largest_bf16 = 0x1.fep127F;
constexpr float largest_f32 = std::numeric_limits<float>::max();

std::uint16_t saturated_f16(float value) { return to_f16(std::clamp(value, -largest_f16, largest_f16)); }

// A scale is rounded away from zero where f16 is coarse, since a grid that is too short clips its largest weights.
std::uint16_t scale_f16(float scale) {
  constexpr float unit = 0x1p-24F;
  const bool coarse = std::fabs(scale) < 64 * unit;
  return saturated_f16(coarse ? std::copysign(std::ceil(std::fabs(scale) / unit) * unit, scale) : scale);
}

// Copies `count` bits of `value`, from bit `from` on, to bit `to` of `byte`.
void put_bits(std::uint8_t& byte, unsigned to, int value, unsigned from, unsigned count) {
  byte |= static_cast<std::uint8_t>(((value >> from) & ((1 << count) - 1)) << to);
}

// Q4_0, Q4_1, Q5_0 and Q5_1.
template <class Block>
Block encode_small(Weights weights) {
  Block block{};
  constexpr bool has_fifth_bit = requires { block.high_bits; };
  constexpr bool has_offset = requires { block.offset; };
  constexpr int count = has_fifth_bit ? 32 : 16;
  constexpr Levels levels = has_offset ? Levels{0, count - 1} : Levels{-count / 2, count / 2 - 1};

  Grid grid = has_offset ? fit_step_and_offset(weights, levels, largest_f32) : fit_step(weights, levels);
  if constexpr (has_offset) {
    block.offset = saturated_f16(grid.offset);
    grid.offset = from_f16(block.offset);
  }
  block.scale = scale_f16(grid.step);
  grid.step = from_f16(block.scale);

  std::array<std::int8_t, 32> rounded{};
  round_to_grid(weights, levels, grid, rounded);
  for (unsigned i = 0; i < rounded.size(); ++i) {
    const int q = rounded[i] - levels.lowest;
    put_bits(block.nibbles[i % 16], i / 16 * 4, q, 0, 4);
    if constexpr (has_fifth_bit) put_bits(block.high_bits[i / 8], i % 8, q, 4, 1);
  }
  return block;
}

blocks::Q8_0 encode_q8_0(Weights weights) {
  constexpr Levels levels{-127, 127};  // Dot products that negate their operands cannot take -128.
  blocks::Q8_0 block{.scale = scale_f16(std::fabs(fit_step(weights, levels).step))};
  round_to_grid(weights, levels, {from_f16(block.scale)}, block.values);
  return block;
}

// A group of a 256-weight block has the grid {unit.step * scale, unit.offset * min}, for small integers.
struct Factors {
  int scale, min;

  Grid times(Grid unit) const { return {unit.step * static_cast<float>(scale), unit.offset * static_cast<float>(min)}; }
};

// The whole multiples of `unit` within `limits` that lie around `wanted`.
Levels multiples_around(float wanted, float unit, Levels limits) {
  if (unit == 0) return {0, 0};
  const auto nearest = static_cast<int>(std::lrint(std::clamp<double>(wanted / unit, limits.lowest, limits.highest)));
  return {std::max(nearest - 1, limits.lowest), std::min(nearest + 1, limits.highest)};
}

// The nearest factors are often not the best: an error in the scale can make up for one in the min.
Factors choose_factors(Weights group, Levels levels, Grid wanted, Grid unit, Levels limits) {
  const Levels scales = multiples_around(wanted.step, unit.step, limits);
  const Levels mins = multiples_around(wanted.offset, unit.offset, limits);
  Factors best{};
  float least_error = std::numeric_limits<float>::infinity();
  for (int scale = scales.lowest; scale <= scales.highest; ++scale) {
    for (int min = mins.lowest; min <= mins.highest; ++min) {
      const float error = squared_error(group, levels, Factors{scale, min}.times(unit));
      if (error < least_error) {
        least_error = error;
        best = {scale, min};
      }
    }
  }
  return best;
}

// `which` is 0 for the group's scale and 1 for its min.
void put_factor(blocks::Bytes<12>& packed, unsigned group, unsigned which, int factor) {
  std::uint8_t& own = packed[which * 4 + group % 4];
  if (group < 4) {
    put_bits(own, 0, factor, 0, 6);
  } else {
    put_bits(packed[4 + group], which * 4, factor, 0, 4);
    put_bits(own, 6, factor, 4, 2);
  }
}

// Q4_K and Q5_K.
template <class Block>
Block encode_grouped(Weights weights) {
  Block block{};
  constexpr bool has_fifth_bit = requires { block.high_bits; };
  constexpr Levels levels{0, has_fifth_bit ? 31 : 15};
  constexpr Levels factor_limits{0, 63};
  constexpr std::size_t size = 32;

  std::array<Grid, 8> wanted{};
  Grid extreme;
  for (unsigned group = 0; group < wanted.size(); ++group) {
    wanted[group] = fit_step_and_offset(weights.subspan(group * size, size), levels, 0);
    extreme = {std::max(extreme.step, wanted[group].step), std::min(extreme.offset, wanted[group].offset)};
  }
  block.scale = scale_f16(extreme.step / factor_limits.highest);
  block.min_scale = scale_f16(std::fabs(extreme.offset) / factor_limits.highest);
  const Grid unit{from_f16(block.scale), -from_f16(block.min_scale)};

  for (unsigned group = 0; group < wanted.size(); ++group) {
    const Weights own = weights.subspan(group * size, size);
    const Factors factors = choose_factors(own, levels, wanted[group], unit, factor_limits);
    put_factor(block.group_factors, group, 0, factors.scale);
    put_factor(block.group_factors, group, 1, factors.min);
    std::array<std::int8_t, size> rounded{};
    round_to_grid(own, levels, factors.times(unit), rounded);
    for (unsigned i = 0; i < size; ++i) {
      put_bits(block.nibbles[group / 2 * size + i], group % 2 * 4, rounded[i], 0, 4);
      if constexpr (has_fifth_bit) put_bits(block.high_bits[i], group, rounded[i], 4, 1);
    }
  }
  return block;
}

blocks::Q6_K encode_q6_k(Weights weights) {
  constexpr Levels levels{-32, 31};
  constexpr Levels factor_limits{-128, 127};
  constexpr std::size_t size = 16;

  std::array<Grid, 16> wanted{};
  float extreme = 0;
  for (unsigned group = 0; group < wanted.size(); ++group) {
    wanted[group] = fit_step(weights.subspan(group * size, size), levels);
    if (std::fabs(wanted[group].step) > std::fabs(extreme)) extreme = wanted[group].step;
  }
  blocks::Q6_K block{.scale = scale_f16(extreme / factor_limits.lowest)};
  const Grid unit{from_f16(block.scale)};

  std::array<std::int8_t, 256> rounded{};
  for (unsigned group = 0; group < wanted.size(); ++group) {
    const Weights own = weights.subspan(group * size, size);
    const Factors factors = choose_factors(own, levels, wanted[group], unit, factor_limits);
    block.group_scales[group] = static_cast<std::int8_t>(factors.scale);
    round_to_grid(own, levels, factors.times(unit), std::span(rounded).subspan(group * size, size));
  }
  for (unsigned i = 0; i < rounded.size(); ++i) {
    const int q = rounded[i] - levels.lowest;
    put_bits(block.nibbles[i / 128 * 64 + i % 64], i % 128 / 64 * 4, q, 0, 4);
    put_bits(block.high_bits[i / 128 * 32 + i % 32], i % 128 / 32 * 2, q, 4, 2);
  }
  return block;
}

float encode_f32(Weights weight) { return weight[0]; }
std::uint16_t encode_f16(Weights weight) { return to_f16(weight[0]); }
std::uint16_t encode_bf16(Weights weight) { return to_bf16(weight[0]); }

Error unfit_weight(float weight, WeightType type, float limit) {
  if (!std::isfinite(weight)) {
    return Error(fmt::format("a weight is {}", std::isnan(weight) ? "not a number" : "infinite"),
                 "the model is damaged; download it again, or use another checkpoint");
  }
  return Error(
      fmt::format("a weight of {} is too large for {}, which holds up to {}", weight, traits(type).name, limit),
      std::fabs(weight) <= largest_bf16 ? "choose BF16 instead" : "choose F32 instead");
}

// `limit` is the largest magnitude that the type holds wherever it falls in a block.
template <auto EncodeBlock>
void encode_blocks(WeightType type, float limit, Weights weights, std::span<std::byte> encoded) {
  for (const float weight : weights) {
    if (!(std::fabs(weight) <= limit)) throw unfit_weight(weight, type, limit);
  }
  const std::size_t size = traits(type).block_weights;
  for (std::size_t index = 0; index < weights.size() / size; ++index) {
    const auto block = EncodeBlock(weights.subspan(index * size, size));
    std::memcpy(encoded.subspan(index * sizeof block, sizeof block).data(), &block, sizeof block);
  }
}

}  // namespace

void encode(WeightType type, std::span<const float> weights, std::span<std::byte> encoded) {
  using enum WeightType;
  // clang-format off
  switch (type) {
    case f32:  return encode_blocks<encode_f32>(type, largest_f32, weights, encoded);
    case f16:  return encode_blocks<encode_f16>(type, largest_f16, weights, encoded);
    case bf16: return encode_blocks<encode_bf16>(type, largest_bf16, weights, encoded);
    case q4_0: return encode_blocks<encode_small<blocks::Q4_0>>(type, 7 * largest_f16, weights, encoded);
    case q4_1: return encode_blocks<encode_small<blocks::Q4_1>>(type, largest_f16, weights, encoded);
    case q5_0: return encode_blocks<encode_small<blocks::Q5_0>>(type, 15 * largest_f16, weights, encoded);
    case q5_1: return encode_blocks<encode_small<blocks::Q5_1>>(type, largest_f16, weights, encoded);
    case q8_0: return encode_blocks<encode_q8_0>(type, 127 * largest_f16, weights, encoded);
    case q4_k: return encode_blocks<encode_grouped<blocks::Q4_K>>(type, 63 * largest_f16, weights, encoded);
    case q5_k: return encode_blocks<encode_grouped<blocks::Q5_K>>(type, 63 * largest_f16, weights, encoded);
    case q6_k: return encode_blocks<encode_q6_k>(type, 31 * 127 * largest_f16, weights, encoded);
    default:   break;
  }
  // clang-format on
  throw Error(fmt::format("Candor reads {} weights, but cannot write them", traits(type).name), "choose another type");
}

}  // namespace candor
