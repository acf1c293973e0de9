#pragma once

#include <array>
#include <cstdint>

// The blocks of the quantized weight types as GGUF files store them (the layouts are ggml's). Every uint16 is an f16.
namespace candor::blocks {

template <std::size_t Count>
using Bytes = std::array<std::uint8_t, Count>;

// Blocks of 32 weights. Byte i of `nibbles` holds weight i below and weight i + 16 above; bit i of `high_bits`, read
// as one little-endian number, is the fifth bit of weight i.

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

}  // namespace candor::blocks
