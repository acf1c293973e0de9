// Reads matrices as packing.h lays them out. A `type` is always a constant, so the driver keeps only its code.
layout(binding = MATRICES_BINDING) readonly buffer MatrixQuads { uvec4 at[]; } matrix_quads[MAX_PARTS];
layout(binding = MATRICES_BINDING) readonly buffer MatrixWords { uint at[]; } matrix_words[MAX_PARTS];

const uint F32 = 0, F16 = 1, Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8, Q4_K = 12, Q5_K = 13, Q6_K = 14,
           BF16 = 30;

const uint PANEL_ROWS = 64;
const uint GROUP_COLUMNS = 32;
const uint UNIT_COLUMNS = 2 * GROUP_COLUMNS;

bool is_float(uint type) { return type == F32 || type == F16 || type == BF16; }
bool has_offset(uint type) { return type == Q4_1 || type == Q5_1 || type == Q4_K || type == Q5_K; }
uint block_units(uint type) { return type == Q4_K || type == Q5_K || type == Q6_K ? 4 : 1; }

uint weight_bits(uint type) {
  if (is_float(type)) return type == F32 ? 32 : 16;
  return type == Q8_0 ? 8 : type == Q6_K ? 6 : type == Q5_0 || type == Q5_1 || type == Q5_K ? 5 : 4;
}

uint group_quads(uint type) { return weight_bits(type) / 4; }

uint block_quads(uint type) {
  return block_units(type) * 2 * group_quads(type) + (type == Q6_K ? 4 : type == Q4_K || type == Q5_K ? 1 : 0);
}

uint block_words(uint type) {
  if (is_float(type) || type == Q4_K) return 0;
  if (block_units(type) > 1) return type == Q5_K ? 8 : 5;
  return (has_offset(type) ? 2 : 1) + (weight_bits(type) == 5 ? 2 : 0);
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
};

Block find_block(uint type, Row row, uint unit) {
  const uint index = row.panel * divide_up(row.columns, block_units(type) * UNIT_COLUMNS) + unit / block_units(type);
  const uint start = index * (block_quads(type) * PANEL_ROWS + block_words(type) * PANEL_ROWS / 4);
  return Block(row.matrix, start + row.lane, 4 * (start + block_quads(type) * PANEL_ROWS) + row.lane);
}

uvec4 quad_of(Block block, uint index) {
  return matrix_quads[buffer_index(block.matrix)].at[block.first_quad + index * PANEL_ROWS];
}

uint word_of(Block block, uint index) {
  return matrix_words[buffer_index(block.matrix)].at[block.first_word + index * PANEL_ROWS];
}

// 32 weights of a row, still packed: weight = value * scales[column / 16] + offset.
struct Group {
  uvec4 quads[8];
  uvec2 low_bits;
  vec2 scales;
  float offset;
};

float half_of(uint word, uint side) { return unpackHalf2x16(word >> 16 * side).x; }

void read_small_block(uint type, Block block, uint side, inout Group group) {
  group.scales = vec2(half_of(word_of(block, 0), side));
  if (has_offset(type)) group.offset = half_of(word_of(block, 1), side);
  if (weight_bits(type) == 5) group.low_bits.x = word_of(block, block_words(type) - 2 + side);
}

void read_q4_k_or_q5_k(uint type, Block block, uint unit, uint side, inout Group group) {
  const uvec4 header = quad_of(block, 8);
  const uvec3 own = header.yzw >> 8 * unit;
  const uint scale = (side == 0 ? own.x : own.y) & 63;
  const uint minimum = side == 0 ? own.z & 63 : own.x >> 6 & 3 | own.y >> 4 & 12 | own.z >> 2 & 48;
  const vec2 factors = unpackHalf2x16(header.x);
  group.scales = vec2(factors.x * float(scale));
  group.offset = -factors.y * float(minimum);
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
  Group group;
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    group.quads[i] = uvec4(0);
    if (i < group_quads(type)) group.quads[i] = quad_of(block, (2 * unit_in_block + side) * group_quads(type) + i);
  }
  group.low_bits = uvec2(0);
  group.scales = vec2(1);
  group.offset = 0;
  if (is_float(type)) return group;

  if (type == Q6_K) {
    read_q6_k(block, unit_in_block, side, group);
  } else if (block_units(type) > 1) {
    read_q4_k_or_q5_k(type, block, unit_in_block, side, group);
  } else {
    read_small_block(type, block, side, group);
  }
  group.scales /= float(256 >> weight_bits(type));  // Values sit at the top of their bytes.
  return group;
}

uint four_bytes(uint type, Group group, uint i) {
  if (type == Q8_0) return group.quads[i / 4][i % 4];
  uint bytes = (i < 4 ? group.quads[0][i % 4] << 4 : group.quads[0][i % 4]) & 0xF0F0F0F0u;
  if (weight_bits(type) == 5) bytes |= (i < 3 ? group.low_bits.x << 3 - i : group.low_bits.x >> i - 3) & 0x08080808u;
  if (weight_bits(type) == 6) {
    const uint word = group.low_bits[i / 4];
    bytes |= (i % 4 == 0 ? word << 2 : word >> 2 * (i % 4 - 1)) & 0x0C0C0C0Cu;
  }
  return bytes;
}

// The values of columns 4i to 4i + 3, before scale and offset.
vec4 four_values(uint type, Group group, uint i) {
  if (type == F32) return uintBitsToFloat(group.quads[i]);
  if (is_float(type)) {
    const uvec2 words = i % 2 == 0 ? group.quads[i / 2].xy : group.quads[i / 2].zw;
    if (type == F16) return unpack_halves(words.x, words.y);
    return uintBitsToFloat(uvec4(words.x << 16, words.x & 0xFFFF0000u, words.y << 16, words.y & 0xFFFF0000u));
  }
  const uint bytes = four_bytes(type, group, i);
  if (has_offset(type)) return vec4(bytes & 255, bytes >> 8 & 255, bytes >> 16 & 255, bytes >> 24);
  const int word = int(bytes);
  return vec4(bitfieldExtract(word, 0, 8), bitfieldExtract(word, 8, 8), bitfieldExtract(word, 16, 8), word >> 24);
}

vec4 four_weights(uint type, Group group, uint i) {
  const vec4 values = four_values(type, group, i);
  if (is_float(type)) return values;
  return has_offset(type) ? fma(values, group.scales.xxxx, vec4(group.offset)) : values * group.scales[i / 4];
}
