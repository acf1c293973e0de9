#pragma once

#include <array>
#include <cstdint>

// The blocks of the quantized weight types as GGUF files store them (the layouts are ggml's). Every uint16 is an f16,
// and bits are counted through a run of bytes as through one little-endian number.
namespace candor::blocks {

template <std::size_t Count>
using Bytes = std::array<std::uint8_t, Count>;

// Blocks of 32 weights. Byte i of `nibbles` holds weight i below and weight i + 16 above; bit i of `high_bits` is
// the fifth bit of weight i.

struct Q4_0 {  // scale * (q - 8)
  std::uint16_t scale;
  Bytes<16> nibbles;
};

struct Q4_1 {  // scale * q + offset
  std::uint16_t scale, offset;
  Bytes<16> nibbles;
};

struct Q5_0 {  // scale * (q - 16)
  std::uint16_t scale;
  Bytes<4> high_bits;
  Bytes<16> nibbles;
};

struct Q5_1 {  // scale * q + offset
  std::uint16_t scale, offset;
  Bytes<4> high_bits;
  Bytes<16> nibbles;
};

struct Q8_0 {  // scale * q
  std::uint16_t scale;
  std::array<std::int8_t, 32> values;
};

// Blocks of 256 weights in 8 groups of 32: scale * group scale * q - min_scale * group min.
//
// `group_factors` packs the 6-bit scales and mins. For groups 0 to 3 they are the low 6 bits of bytes 0-3 and 4-7.
// For groups 4 to 7 their low nibbles share bytes 8-11, scale below, and their top 2 bits top up bytes 0-3 and 4-7.
// Each run of 32 `nibbles` holds an even group below and the next group above. Bit g of `high_bits[i]` is the fifth
// bit of weight i of group g.

struct Q4_K {
  std::uint16_t scale, min_scale;
  Bytes<12> group_factors;
  Bytes<128> nibbles;
};

struct Q5_K {
  std::uint16_t scale, min_scale;
  Bytes<12> group_factors;
  Bytes<32> high_bits;
  Bytes<128> nibbles;
};

// 256 weights in 16 groups of 16: scale * group scale * (q - 32). Each half of 128 weights has 64 `nibbles`, its
// first 64 weights below and the rest above, and 32 `high_bits`, whose bit pair p tops weight 32p + i.
struct Q6_K {
  Bytes<128> nibbles;
  Bytes<64> high_bits;
  std::array<std::int8_t, 16> group_scales;
  std::uint16_t scale;
};

// Also 16 groups of 16. Each half of 128 weights has 32 `pairs`, whose bit pair p belongs to weight 32p + i.

struct Q2_K {               // scale * group scale * q - min_scale * group min
  Bytes<16> group_factors;  // The scale below and the min above.
  Bytes<64> pairs;
  std::uint16_t scale, min_scale;
};

struct Q3_K {           // scale * (group scale - 32) * (q - 4)
  Bytes<32> high_bits;  // Bit b of byte i is the third bit of weight 32b + i.
  Bytes<64> pairs;
  Bytes<8> scale_nibbles;  // Groups 0 to 7 below and the rest above.
  Bytes<4> scale_tops;     // Bit pair p of byte i tops the scale of group 4p + i.
  std::uint16_t scale;
};

// In the remaining types a weight is a scale times one of 16 levels, which codebooks.h lists. In the first four its
// nibble picks the level, and each run of 16 `nibbles` is as in Q4_0.

struct IQ4_NL {  // 32 weights: scale * level
  std::uint16_t scale;
  Bytes<16> nibbles;
};

struct IQ4_XS {  // 8 groups of 32: scale * (group scale - 32) * level
  std::uint16_t scale;
  Bytes<2> scale_tops;     // 2 bits a group
  Bytes<4> scale_nibbles;  // 4 bits a group
  Bytes<128> nibbles;
};

struct MXFP4 {  // 32 weights: 2^(exponent - 128) * level
  std::uint8_t exponent;
  Bytes<16> nibbles;
};

struct NVFP4 {            // 4 groups of 16: group scale / 2 * level
  Bytes<4> group_scales;  // Unsigned E4M3 floats, except that 0x7F is zero.
  Bytes<32> nibbles;      // Runs of 8 here: a group's first 8 weights below and the rest above.
};

// In the others, blocks have 8 groups of 32 weights, and an index picks an entry of a grid, which gives the levels of 8
// weights, or in the IQ3 types of 4. Signs are apart, a bit for each weight. Where 8 weights have only 7 sign bits, the
// eighth makes the number of minuses even. A group's scale s, or half a group's, stands for 2s + 1.

struct IQ3_S {  // scale * (2s + 1) * level
  std::uint16_t scale;
  Bytes<64> indices;
  Bytes<8> index_tops;  // 1 bit an index
  Bytes<32> signs;
  Bytes<4> group_scales;  // 4 bits a group
};

struct IQ3_XXS {  // scale * (2s + 1) / 4 * level
  std::uint16_t scale;
  Bytes<64> indices;
  std::array<Bytes<4>, 8> signs_and_scales;  // Four times 7 signs, then 4 bits of scale.
};

struct IQ2_S {  // scale * (2s + 1) / 8 * level, as are the next four
  std::uint16_t scale;
  Bytes<32> indices;
  Bytes<32> signs;
  Bytes<8> index_tops;   // 2 bits an index
  Bytes<8> half_scales;  // 4 bits for 16 weights
};

struct IQ2_XS {
  std::uint16_t scale;
  Bytes<64> indices_and_signs;  // 9 bits of index, then 7 signs.
  Bytes<8> half_scales;         // 4 bits for 16 weights
};

struct IQ2_XXS {
  struct Group {
    Bytes<4> indices;
    Bytes<4> signs_and_scale;  // As in IQ3_XXS.
  };
  std::uint16_t scale;
  std::array<Group, 8> groups;
};

// The IQ1 grid has negative levels of its own. A sign there is that of a small shift, which many weights share.

struct IQ1_S {
  std::uint16_t scale;
  Bytes<32> indices;
  std::array<Bytes<2>, 8> groups;  // 3 bits to top each of four indices, 3 bits of scale, and the sign.
};

struct IQ1_M {
  Bytes<32> indices;
  Bytes<16> tops_and_signs;  // For each index, 3 bits to top it and a sign.
  // For 64 weights: four scales of 3 bits, for 16 weights each, and the next nibble of the block's f16 scale.
  std::array<Bytes<2>, 4> scales;
};

}  // namespace candor::blocks
