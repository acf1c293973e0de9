// Reads matrices as packing.h lays them out. A `type` is always a constant, so the driver keeps only its code.
// A shader calls load_levels() once, and then load_group() and one of the four_*() functions at the end.
layout(binding = MATRICES_BINDING) readonly buffer MatrixQuads { uvec4 at[]; } matrix_quads[MAX_PARTS];
layout(binding = MATRICES_BINDING) readonly buffer MatrixWords { uint at[]; } matrix_words[MAX_PARTS];

const uint F32 = 0, F16 = 1, Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8, Q2_K = 10, Q3_K = 11, Q4_K = 12,
           Q5_K = 13, Q6_K = 14, IQ2_XXS = 16, IQ2_XS = 17, IQ3_XXS = 18, IQ1_S = 19, IQ4_NL = 20, IQ3_S = 21,
           IQ2_S = 22, IQ4_XS = 23, IQ1_M = 29, BF16 = 30, MXFP4 = 39, NVFP4 = 40;

const uint PANEL_ROWS = 64;
const uint GROUP_COLUMNS = 32;
const uint UNIT_COLUMNS = 2 * GROUP_COLUMNS;

bool is_float(uint type) { return type == F32 || type == F16 || type == BF16; }
bool has_offset(uint type) { return type == Q4_1 || type == Q5_1 || type == Q2_K || type == Q4_K || type == Q5_K; }
bool has_levels(uint type) { return type >= IQ2_XXS && type != BF16; }
bool has_grid(uint type) { return type >= IQ2_XXS && type <= IQ1_M && type != IQ4_NL && type != IQ4_XS; }
// Whether the halves of a group differ in scale, and in offset if they have one.
bool has_two_scales(uint type) {
  return type == Q2_K || type == Q3_K || type == Q6_K || type == IQ2_S || type == IQ2_XS || type == IQ1_M ||
         type == NVFP4;
}
uint block_units(uint type) { return type >= Q2_K && type <= IQ1_M && type != IQ4_NL ? 4 : 1; }

// For the types that have neither levels nor fewer than 4 bits.
uint weight_bits(uint type) {
  if (is_float(type)) return type == F32 ? 32 : 16;
  return type == Q8_0 ? 8 : type == Q6_K ? 6 : type == Q5_0 || type == Q5_1 || type == Q5_K ? 5 : 4;
}

// Of a row's block: how many quads, and how many bytes after them.
uvec2 block_size(uint type) {
  uvec2 size;
  switch (type) {
    case F32:     size = uvec2(16, 0); break;
    case Q4_0:
    case IQ4_NL:
    case NVFP4:   size = uvec2(2, 4); break;
    case Q4_1:    size = uvec2(2, 8); break;
    case Q5_0:    size = uvec2(2, 12); break;
    case Q5_1:    size = uvec2(2, 16); break;
    case Q8_0:    size = uvec2(4, 4); break;
    case Q2_K:    size = uvec2(4, 20); break;
    case Q3_K:    size = uvec2(4, 46); break;
    case Q4_K:    size = uvec2(9, 0); break;
    case Q5_K:    size = uvec2(9, 32); break;
    case Q6_K:    size = uvec2(12, 20); break;
    case IQ4_XS:  size = uvec2(8, 8); break;
    case IQ3_S:   size = uvec2(0, 110); break;
    case IQ3_XXS: size = uvec2(0, 98); break;
    case IQ2_S:   size = uvec2(0, 82); break;
    case IQ2_XS:  size = uvec2(0, 74); break;
    case IQ2_XXS: size = uvec2(0, 66); break;
    case IQ1_S:   size = uvec2(0, 50); break;
    case IQ1_M:   size = uvec2(0, 56); break;
    case MXFP4:   size = uvec2(2, 2); break;
    default:      size = uvec2(8, 0);  // F16 and BF16
  }
  return size;
}

struct Row {
  uint matrix;  // Equal across the workgroup.
  uint panel;
  uint lane;
  uint columns;
};

// One row's share of a block.
struct Block {
  uint matrix;
  uint first_quad;
  uint first_word;
  uint half_word, half_shift;  // Two rows share the word that has their lone halves.
};

Block find_block(uint type, Row row, uint unit) {
  const uint index = row.panel * divide_up(row.columns, block_units(type) * UNIT_COLUMNS) + unit / block_units(type);
  const uvec2 size = block_size(type);
  const uint start = index * (size.x * PANEL_ROWS + size.y * PANEL_ROWS / 16);
  const uint words = 4 * (start + size.x * PANEL_ROWS);
  return Block(row.matrix, start + row.lane, words + row.lane, words + size.y / 4 * PANEL_ROWS + row.lane / 2,
               row.lane % 2 * 16);
}

uvec4 quad_of(Block block, uint index) {
  return matrix_quads[buffer_index(block.matrix)].at[block.first_quad + index * PANEL_ROWS];
}

uint word_of(Block block, uint index) {
  return matrix_words[buffer_index(block.matrix)].at[block.first_word + index * PANEL_ROWS];
}

// In the low 16 bits.
uint lone_half(Block block) { return matrix_words[buffer_index(block.matrix)].at[block.half_word] >> block.half_shift; }

// 32 weights of a row, still packed: weight = value * scales[column / 16] + offsets[column / 16].
struct Group {
  uvec4 quads[8];
  uvec2 low_bits;
  vec2 scales, offsets;
};

float half_of(uint word, uint side) { return unpackHalf2x16(word >> 16 * side).x; }

#include "codebooks.glsl"

void read_small_block(uint type, Block block, uint side, inout Group group) {
  group.scales = vec2(half_of(word_of(block, 0), side));
  if (has_offset(type)) group.offsets = vec2(half_of(word_of(block, 1), side));
  if (weight_bits(type) == 5) group.low_bits.x = word_of(block, (has_offset(type) ? 2 : 1) + side);
}

void read_q2_k(Block block, uint unit, uint side, inout Group group) {
  const uvec4 pairs = quad_of(block, unit);
  group.low_bits = side == 0 ? pairs.xy : pairs.zw;
  const vec2 scales = unpackHalf2x16(word_of(block, 4));
  const vec4 factors = vec4(four_fields(word_of(block, unit) >> 16 * side, 4));
  group.scales = scales.x * factors.xz;
  group.offsets = -scales.y * factors.yw;
}

void read_q3_k(Block block, uint unit, uint side, inout Group group) {
  const uvec4 both = quad_of(block, unit);
  group.quads[0].xyz = uvec3(side == 0 ? both.xy : both.zw, word_of(block, 2 * unit + side));
  const uint word = 24 * unit / 32, shift = 24 * unit % 32;
  const int four = int(word_of(block, 8 + word) >> shift | word_of(block, 8 + min(word + 1, 2)) << 8 << 24 - shift);
  const ivec2 scales = ivec2(bitfieldExtract(four, 12 * int(side), 6), bitfieldExtract(four, 12 * int(side) + 6, 6));
  group.scales = half_of(lone_half(block), 0) / 32 * vec2(scales);  // Values sit at the top of their bytes.
}

void read_q4_k_or_q5_k(uint type, Block block, uint unit, uint side, inout Group group) {
  const uvec4 header = quad_of(block, 8);
  const uvec3 own = header.yzw >> 8 * unit;
  const uint scale = (side == 0 ? own.x : own.y) & 63;
  const uint minimum = side == 0 ? own.z & 63 : own.x >> 6 & 3 | own.y >> 4 & 12 | own.z >> 2 & 48;
  const vec2 factors = unpackHalf2x16(header.x);
  group.scales = vec2(factors.x * float(scale));
  group.offsets = vec2(-factors.y * float(minimum));
  if (type == Q5_K) group.low_bits.x = word_of(block, 2 * unit + side);
}

void read_q6_k(Block block, uint unit, uint side, inout Group group) {
  const uvec4 low_bits = quad_of(block, 8 + unit);
  group.low_bits = side == 0 ? low_bits.xy : low_bits.zw;
  const int scales = int(word_of(block, unit) >> 16 * side);
  group.scales = half_of(word_of(block, 4), 0) * vec2(bitfieldExtract(scales, 0, 8), bitfieldExtract(scales, 8, 8));
}

// `side` is 0 or 1: the group within the unit.
Group load_group(uint type, Row row, uint unit, uint side) {
  const Block block = find_block(type, row, unit);
  const uint unit_in_block = unit % block_units(type);
  const uint g = 2 * unit_in_block + side;
  const uvec4 none = uvec4(0);
  Group group = Group(uvec4[](none, none, none, none, none, none, none, none), uvec2(0), vec2(1), vec2(0));
  if (has_grid(type)) {
    read_grid(type, block, g, group);
  } else if (has_levels(type)) {
    read_nibbles(type, block, g, group);
  } else if (type == Q2_K) {
    read_q2_k(block, unit_in_block, side, group);
  } else if (type == Q3_K) {
    read_q3_k(block, unit_in_block, side, group);
  } else {
    const uint quads = weight_bits(type) / 4;
    [[unroll]] for (uint i = 0; i < 8; ++i) {
      if (i < quads) group.quads[i] = quad_of(block, g * quads + i);
    }
    if (is_float(type)) return group;

    if (type == Q6_K) {
      read_q6_k(block, unit_in_block, side, group);
    } else if (block_units(type) > 1) {
      read_q4_k_or_q5_k(type, block, unit_in_block, side, group);
    } else {
      read_small_block(type, block, side, group);
    }
    if (!has_offset(type)) group.scales /= float(256 >> weight_bits(type));  // See four_bytes().
  }
  return group;
}

// The values of columns 4i to 4i + 3 of a quantized type, as signed bytes. Those that can be negative sit at the top of
// their bytes, which spares extending the sign.
uint four_bytes(uint type, Group group, uint i) {
  if (has_levels(type)) return four_level_bytes(type, group.quads[0], i);
  if (type == Q8_0) return group.quads[i / 4][i % 4];
  if (type == Q2_K) return group.low_bits[i / 4] >> 2 * (i % 4) & 0x03030303u;
  if (type == Q3_K) {
    const uvec4 words = group.quads[0];
    return i < 6 ? words[i / 2] << 3 * (i % 2) & 0xE0E0E0E0u
                 : words[i % 2] << 6 & 0xC0C0C0C0u | words.z << 4 + i % 2 & 0x20202020u;
  }
  const uint nibbles = group.quads[0][i % 4];
  if (has_offset(type)) {
    if (weight_bits(type) == 4) return nibbles >> i / 4 * 4 & 0x0F0F0F0Fu;
    return (i < 4 ? nibbles << 1 : nibbles >> 3) & 0x1E1E1E1Eu | group.low_bits.x >> i & 0x01010101u;
  }
  uint bytes = (i < 4 ? nibbles << 4 : nibbles) & 0xF0F0F0F0u;
  if (weight_bits(type) == 5) bytes |= (i < 3 ? group.low_bits.x << 3 - i : group.low_bits.x >> i - 3) & 0x08080808u;
  if (weight_bits(type) == 6) {
    const uint word = group.low_bits[i / 4];
    bytes |= (i % 4 == 0 ? word << 2 : word >> 2 * (i % 4 - 1)) & 0x0C0C0C0Cu;
  }
  return bytes;
}

// The same of any type, as floats.
vec4 four_values(uint type, Group group, uint i) {
  if (type == F32) return uintBitsToFloat(group.quads[i]);
  if (is_float(type)) {
    const uvec2 words = i % 2 == 0 ? group.quads[i / 2].xy : group.quads[i / 2].zw;
    if (type == F16) return unpack_halves(words.x, words.y);
    return uintBitsToFloat(uvec4(words.x << 16, words.x & 0xFFFF0000u, words.y << 16, words.y & 0xFFFF0000u));
  }
  if (has_levels(type)) return four_levels(type, group.quads[0], i);
  const uint bytes = four_bytes(type, group, i);
  if (has_offset(type)) return vec4(bytes & 255, bytes >> 8 & 255, bytes >> 16 & 255, bytes >> 24);
  const int word = int(bytes);
  return vec4(bitfieldExtract(word, 0, 8), bitfieldExtract(word, 8, 8), bitfieldExtract(word, 16, 8), word >> 24);
}

// With scale and offset applied.
vec4 four_weights(uint type, Group group, uint i) {
  const vec4 values = four_values(type, group, i);
  if (is_float(type)) return values;
  const vec4 scale = vec4(group.scales[i / 4]);
  return has_offset(type) ? fma(values, scale, vec4(group.offsets[i / 4])) : values * scale;
}

// Those weights, rounded to fp16.
uvec2 four_halves(uint type, Group group, uint i) {
  if (type == F16) return i % 2 == 0 ? group.quads[i / 2].xy : group.quads[i / 2].zw;
  const vec4 weights = four_weights(type, group, i);
  return uvec2(packHalf2x16(weights.xy), packHalf2x16(weights.zw));
}
