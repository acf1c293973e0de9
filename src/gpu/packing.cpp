#include "gpu/packing.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/arithmetic.h"
#include "quant/blocks.h"

namespace candor::gpu {
namespace {

using Word = std::uint32_t;
using Quad = std::array<Word, 4>;
using Values = std::array<Word, 8>;  // A group's unsigned values, one in each byte.

constexpr Word each_byte(Word byte) { return byte * 0x01010101; }
Word word_at(const auto& bytes, std::size_t index) {
  Word word = 0;
  std::memcpy(&word, bytes.data() + 4 * index, sizeof word);
  return word;
}

// One row's block.
template <std::size_t Quads, std::size_t Words, bool HasHalf = false>
struct Packed {
  static constexpr bool has_half = HasHalf;
  static constexpr std::size_t bytes = 16 * Quads + 4 * Words + (HasHalf ? 2 : 0);

  std::array<Quad, Quads> quads{};
  std::array<Word, Words> words{};
  std::uint16_t half = 0;
};

// Returns the nibbles, and adds the bits below them to `low_bits`.
template <unsigned Bits, bool Signed>
Quad split(const Values& values, Word* low_bits) {
  constexpr unsigned low = Bits - 4;
  Quad nibbles{};
  for (unsigned i = 0; i < 4; ++i) {
    nibbles[i] = (values[i] >> low & each_byte(15)) | (values[i + 4] >> low & each_byte(15)) << 4;
    if (Signed) nibbles[i] ^= each_byte(0x88);
  }
  for (unsigned i = 0; low > 0 && i < 8; ++i) {
    low_bits[i * low / 8] |= (values[i] & each_byte((1U << low) - 1)) << (i * low % 8);
  }
  return nibbles;
}

template <std::size_t Quads>
Packed<Quads, 0> pack(const std::array<Quad, Quads>& floats) {
  return {floats};
}

Packed<4, 1> pack(const std::array<blocks::Q8_0, 2>& pair) {
  Packed<4, 1> packed{.words = {pair[0].scale | Word{pair[1].scale} << 16}};
  for (std::size_t side = 0; side < 2; ++side) std::memcpy(&packed.quads[2 * side], pair[side].values.data(), 32);
  return packed;
}

template <class Block>
requires(sizeof(Block::nibbles) == 16) auto pack(const std::array<Block, 2>& pair) {
  constexpr bool has_offset = requires { pair[0].offset; };
  constexpr bool five_bits = requires { pair[0].high_bits; };
  constexpr std::size_t factor_words = has_offset ? 2 : 1;
  Packed<2, factor_words + (five_bits ? 2 : 0)> packed;
  for (unsigned side = 0; side < 2; ++side) {
    const Block& block = pair[side];
    Values values{};
    for (unsigned i = 0; i < 8; ++i) {
      values[i] = word_at(block.nibbles, i % 4) >> (i / 4 * 4) & each_byte(15);
      // The product spreads four bits over four bytes.
      if constexpr (five_bits)
        values[i] |= ((word_at(block.high_bits, 0) >> (4 * i) & 15) * 0x204081 & each_byte(1)) << 4;
    }
    Word* const low_bits = five_bits ? packed.words.data() + factor_words + side : nullptr;
    packed.quads[side] = split < five_bits ? 5 : 4, !has_offset > (values, low_bits);
    packed.words[0] |= Word{block.scale} << (16 * side);
    if constexpr (has_offset) packed.words[1] |= Word{block.offset} << (16 * side);
  }
  return packed;
}

Quad header(const auto& block) {
  const Word scales = word_at(block.group_factors, 0);
  const Word mins = word_at(block.group_factors, 1);
  const Word nibbles = word_at(block.group_factors, 2);
  const auto eight = [](Word own, Word low_nibbles) {  // A byte for each group.
    return (own & each_byte(63)) | std::uint64_t{(low_nibbles & each_byte(15)) | (own >> 2 & each_byte(48))} << 32;
  };
  Quad quad = {block.scale | Word{block.min_scale} << 16};
  for (unsigned unit = 0; unit < 4; ++unit) {
    const Word two_scales = eight(scales, nibbles) >> (16 * unit) & 0xFFFF;
    const Word two_mins = eight(mins, nibbles >> 4) >> (16 * unit) & 0xFFFF;
    const std::array<Word, 3> factors = {two_scales & 63, two_scales >> 8, two_mins & 63};
    for (unsigned i = 0; i < 3; ++i) quad[1 + i] |= (factors[i] | (two_mins >> (8 + 2 * i) & 3) << 6) << (8 * unit);
  }
  return quad;
}

template <class Block>
requires(sizeof(Block::group_factors) == 12) auto pack(const Block& block) {
  constexpr bool five_bits = requires { block.high_bits; };
  Packed<9, five_bits ? 8 : 0> packed;
  for (unsigned group = 0; group < 8; ++group) {
    Values values{};
    for (unsigned i = 0; i < 8; ++i) {
      values[i] = word_at(block.nibbles, group / 2 * 8 + i) >> (group % 2 * 4) & each_byte(15);
      if constexpr (five_bits) values[i] |= (word_at(block.high_bits, i) >> group & each_byte(1)) << 4;
    }
    packed.quads[group] = split < five_bits ? 5 : 4,
    false > (values, five_bits ? packed.words.data() + group : nullptr);
  }
  packed.quads[8] = header(block);
  return packed;
}

Packed<12, 5> pack(const blocks::Q6_K& block) {
  Packed<12, 5> packed;
  for (unsigned group = 0; group < 8; ++group) {
    const unsigned half = group / 4;
    Values values{};
    for (unsigned i = 0; i < 8; ++i) {
      values[i] = (word_at(block.nibbles, half * 16 + group % 2 * 8 + i) >> (group % 4 / 2 * 4) & each_byte(15)) |
                  (word_at(block.high_bits, half * 8 + i) >> (group % 4 * 2) & each_byte(3)) << 4;
    }
    packed.quads[group] = split<6, true>(values, &packed.quads[8 + group / 2][group % 2 * 2]);
  }
  for (unsigned unit = 0; unit < 4; ++unit) packed.words[unit] = word_at(block.group_scales, unit);
  packed.words[4] = block.scale;
  return packed;
}

// Of Q2_K and Q3_K: the low two bits of weights 4i to 4i + 3 of a group.
Word two_bits(const auto& block, unsigned group, unsigned i) {
  return word_at(block.pairs, group / 4 * 8 + i) >> (group % 4 * 2) & each_byte(3);
}

Packed<4, 5> pack(const blocks::Q2_K& block) {
  Packed<4, 5> packed;
  for (unsigned group = 0; group < 8; ++group) {
    for (unsigned i = 0; i < 8; ++i) {
      packed.quads[group / 2][group % 2 * 2 + i / 4] |= two_bits(block, group, i) << (i % 4 * 2);
    }
  }
  for (unsigned unit = 0; unit < 4; ++unit) packed.words[unit] = word_at(block.group_factors, unit);
  packed.words[4] = block.scale | Word{block.min_scale} << 16;
  return packed;
}

Packed<4, 11, true> pack(const blocks::Q3_K& block) {
  Packed<4, 11, true> packed{.half = block.scale};
  for (unsigned group = 0; group < 8; ++group) {
    Values values{};
    for (unsigned i = 0; i < 8; ++i) {
      values[i] = two_bits(block, group, i) | (~word_at(block.high_bits, i) >> group & each_byte(1)) << 2;
    }
    Word* const first_two = &packed.quads[group / 2][group % 2 * 2];
    first_two[0] = values[0] << 5 | values[1] << 2 | (values[6] >> 1 & each_byte(3));
    first_two[1] = values[2] << 5 | values[3] << 2 | (values[7] >> 1 & each_byte(3));
    packed.words[group] =
        values[4] << 5 | values[5] << 2 | (values[6] & each_byte(1)) << 1 | (values[7] & each_byte(1));
  }
  for (unsigned i = 0; i < 16; ++i) {
    const Word scale = (block.scale_nibbles[i % 8] >> (i / 8 * 4) & 15) | (block.scale_tops[i % 4] >> (i / 4 * 2) & 3)
                                                                              << 4;
    const std::uint64_t placed = std::uint64_t{scale ^ 32} << (6 * i % 32);
    packed.words[8 + 6 * i / 32] |= static_cast<Word>(placed);
    packed.words[8 + (6 * i + 5) / 32] |= placed >> 32;
  }
  return packed;
}

Packed<2, 1> pack(const std::array<blocks::IQ4_NL, 2>& pair) {
  return {{std::bit_cast<Quad>(pair[0].nibbles), std::bit_cast<Quad>(pair[1].nibbles)},
          {pair[0].scale | Word{pair[1].scale} << 16}};
}

Packed<2, 0, true> pack(const std::array<blocks::MXFP4, 2>& pair) {
  return {.quads = {std::bit_cast<Quad>(pair[0].nibbles), std::bit_cast<Quad>(pair[1].nibbles)},
          .half = static_cast<std::uint16_t>(pair[0].exponent | pair[1].exponent << 8)};
}

// A block whose bits stay as they are: perhaps a lone scale, then words, then `Quads` quads.
template <class Block, std::size_t Quads = 0>
struct Unchanged {
  blocks::Bytes<sizeof(Block)> bytes;
};

template <class Block, std::size_t Quads>
auto pack(const Unchanged<Block, Quads>& block) {
  constexpr std::size_t half_bytes = sizeof block % 4;
  constexpr std::size_t words = sizeof block / 4 - 4 * Quads;
  Packed<Quads, words, half_bytes != 0> packed;
  std::memcpy(&packed.half, block.bytes.data(), half_bytes);
  std::memcpy(packed.words.data(), &block.bytes[half_bytes], 4 * words);
  if constexpr (Quads > 0) std::memcpy(packed.quads.data(), &block.bytes[half_bytes + 4 * words], 16 * Quads);
  return packed;
}

// Calls `use` with a value of the type that holds one block's worth of the file's bytes.
auto with_source(WeightType type, const auto& use) {
  // clang-format off
  switch (type) {
    case WeightType::f32:     return use(std::array<Quad, 16>{});
    case WeightType::f16:
    case WeightType::bf16:    return use(std::array<Quad, 8>{});
    case WeightType::q4_0:    return use(std::array<blocks::Q4_0, 2>{});
    case WeightType::q4_1:    return use(std::array<blocks::Q4_1, 2>{});
    case WeightType::q5_0:    return use(std::array<blocks::Q5_0, 2>{});
    case WeightType::q5_1:    return use(std::array<blocks::Q5_1, 2>{});
    case WeightType::q8_0:    return use(std::array<blocks::Q8_0, 2>{});
    case WeightType::q2_k:    return use(blocks::Q2_K{});
    case WeightType::q3_k:    return use(blocks::Q3_K{});
    case WeightType::q4_k:    return use(blocks::Q4_K{});
    case WeightType::q5_k:    return use(blocks::Q5_K{});
    case WeightType::q6_k:    break;
    case WeightType::iq4_nl:  return use(std::array<blocks::IQ4_NL, 2>{});
    case WeightType::iq4_xs:  return use(Unchanged<blocks::IQ4_XS, 8>{});
    case WeightType::iq3_s:   return use(Unchanged<blocks::IQ3_S>{});
    case WeightType::iq3_xxs: return use(Unchanged<blocks::IQ3_XXS>{});
    case WeightType::iq2_s:   return use(Unchanged<blocks::IQ2_S>{});
    case WeightType::iq2_xs:  return use(Unchanged<blocks::IQ2_XS>{});
    case WeightType::iq2_xxs: return use(Unchanged<blocks::IQ2_XXS>{});
    case WeightType::iq1_s:   return use(Unchanged<blocks::IQ1_S>{});
    case WeightType::iq1_m:   return use(Unchanged<blocks::IQ1_M>{});
    case WeightType::mxfp4:   return use(std::array<blocks::MXFP4, 2>{});
    case WeightType::nvfp4:   return use(Unchanged<blocks::NVFP4, 2>{});
  }
  // clang-format on
  return use(blocks::Q6_K{});
}

}  // namespace

bool has_one_scale_in_a_group(WeightType type) {
  using enum WeightType;
  return std::ranges::count(std::array{q2_k, q3_k, q6_k, iq2_s, iq2_xs, iq1_m, nvfp4}, type) == 0;
}

std::uint64_t panel_bytes(const Tensor& matrix) {
  return with_source(matrix.type, [&](auto source) {
    return divide_up<std::uint64_t>(matrix.row_bytes(), sizeof source) * decltype(pack(source))::bytes * panel_rows;
  });
}

void pack_panel(const Tensor& matrix, std::uint64_t first_row, std::span<std::byte> panel) {
  const std::uint64_t row_bytes = matrix.row_bytes();
  const std::uint64_t rows = std::min<std::uint64_t>(panel_rows, matrix.rows() - first_row);
  std::array<const std::byte*, panel_rows> sources{};
  for (std::uint64_t row = 0; row < rows; ++row) sources[row] = matrix.row(first_row + row).data();
  with_source(matrix.type, [&](auto blank) {
    // The panel may be memory that is slow unless it is written in order, so a block is arranged here first.
    std::array<std::byte, decltype(pack(blank))::bytes * panel_rows> block{};
    for (std::uint64_t start = 0, index = 0; start < row_bytes; start += sizeof blank, ++index) {
      for (std::uint64_t row = 0; row < rows; ++row) {
        auto source = blank;
        std::memcpy(&source, sources[row] + start, std::min<std::uint64_t>(sizeof source, row_bytes - start));
        const auto packed = pack(source);
        std::byte* const words = block.data() + 16 * panel_rows * packed.quads.size();
        for (std::size_t i = 0; i != packed.quads.size(); ++i)
          std::memcpy(&block[16 * (i * panel_rows + row)], &packed.quads[i], 16);
        for (std::size_t i = 0; i != packed.words.size(); ++i)
          std::memcpy(words + 4 * (i * panel_rows + row), &packed.words[i], 4);
        if (packed.has_half) std::memcpy(words + 4 * packed.words.size() * panel_rows + 2 * row, &packed.half, 2);
      }
      std::memcpy(panel.subspan(index * block.size(), block.size()).data(), block.data(), block.size());
    }
  });
}

}  // namespace candor::gpu
