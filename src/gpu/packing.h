#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "quant/tensor.h"

// How a matrix lies in the GPU's memory; shaders/matrix.glsl reads it.
//
// Rows are taken 64 at a time, as a panel, and columns a block at a time: 256 where the file's blocks have as many,
// else 64. A row's block is some 16-byte quads, some 4-byte words and perhaps a 2-byte half, and each of those is
// stored for all 64 rows side by side. So threads that own neighbouring rows read neighbouring, aligned bytes, and next
// to nothing is padding.
//
// A group of 32 weights is a quad of nibbles (two quads of bytes for Q8_0), weights 0 to 15 below and 16 to 31 above.
// The nibbles are a value's top four bits. Types without an offset are stored signed, so that one mask puts four values
// at the top of four bytes. The bits below the nibble are kept apart: those of weight 4i + b are in byte b, at bit i
// of the group's one word (5-bit types) or at bit 2 * (i % 4) of word i / 4 (Q6_K).
//
//   type        quads                                  words
//   floats      the values
//   Q4_0, Q8_0  the values                             2 scales
//   Q4_1        the values                             2 scales; 2 offsets
//   Q5_0, Q5_1  the values                             as Q4_0 and Q4_1; 2 words of low bits
//   Q4_K        the values; the header
//   Q5_K        the values; the header                 8 words of low bits
//   Q6_K        the values; 4 quads of low bits        16 group scales; the scale
//
// The header's first word holds the two f16 scales. Byte u of the other three holds the 6-bit factors of groups 2u and
// 2u + 1: the first's scale, the second's scale and the first's minimum, each under two bits of the second's minimum.
//
// Below four bits, a quad has two words for each of groups 2u and 2u + 1.
//
//   Q2_K        the values, as Q6_K's low bits         16 bytes of group factors; the two scales
//   Q3_K        two words of each group's three        the third words; 16 signed scales of 6 bits. The half: the scale
//
// Q3_K's values are signed. Byte b of a group's word w holds weight 8w + b in its top three bits and weight 8w + 4 + b
// in the next three. The last two bits are, in words 0 and 1, the top of weights 24 + b and 28 + b, and in word 2 the
// lowest bit of each.
//
// The types with codebooks keep the file's bits. Their nibbles become quads, the lone scale of a grid type or MXFP4's
// two exponents become the half, and all else is words.
namespace candor::gpu {

inline constexpr std::uint32_t panel_rows = 64;
inline constexpr std::uint32_t unit_columns = 64;

// Of the quantized types, the others have a scale for each half.
bool has_one_scale_in_a_group(WeightType type);

std::uint64_t panel_bytes(const Tensor& matrix);

// Rows and columns past the matrix's edge are zeros.
void pack_panel(const Tensor& matrix, std::uint64_t first_row, std::span<std::byte> panel);

}  // namespace candor::gpu
