// What the int8 rungs of matmul.comp share: a step's two groups in shared memory.
#include "integers.glsl"

const uint STEP_GROUPS = 2;
// A line is 64 bytes of a row or of a token, and 16 more that put neighbours in different banks.
const uint TILE_WORD_BYTES = 8;
const uint LINE = 80 / TILE_WORD_BYTES;
const uint FIRST_TOKEN_LINE = TILE_ROWS * LINE;

// Four threads copy a token's bytes, and one the factors of a token's group. So that none has to branch, there is room
// for what all of them copy even if the tile is small.
const uint COPIED_TOKENS = THREADS / 4;
const uint COPIES = (TILE_TOKENS + COPIED_TOKENS - 1) / COPIED_TOKENS;
const uint FACTOR_PLACES = THREADS / 2;
const uint FACTORS = FIRST_TYPE == Q2_K || SECOND_TYPE == Q2_K ? 4 : 2;  // Of a token.

shared uvec2 tile[(TILE_ROWS + COPIES * COPIED_TOKENS) * LINE];
shared float row_factors[2 * 4 * TILE_ROWS];
shared float token_factors[2 * FACTORS * FACTOR_PLACES];

// `factor` is an index into Integers.factors. Only those that a type uses are kept.
uint row_factor_at(uint side, uint factor, uint row) { return (4 * side + factor) * TILE_ROWS + row; }
uint token_factor_at(uint side, uint factor, uint place) { return (FACTORS * side + factor) * FACTOR_PLACES + place; }

uint byte_sources[COPIES], factor_source;

void find_activations() {
  const uint thread = thread_index();
  [[unroll]] for (uint i = 0; i < COPIES; ++i) {
    const uint place = (thread / 4 + i * COPIED_TOKENS) % TILE_TOKENS;
    byte_sources[i] = int8_unit(input_row(token_at(place)), 0, UNITS) + thread % 4;
  }
  factor_source = int8_unit(input_row(token_at(thread / 2 % TILE_TOKENS)), 0, UNITS) + 4 + thread % 2;
}

void put_activations(uint step) {
  const uint thread = thread_index();
  uvec4 bytes[COPIES];
  [[unroll]] for (uint i = 0; i < COPIES; ++i) bytes[i] = quantized_quads[byte_sources[i] + step * INT8_UNIT_QUADS];
  const vec4 factors = uintBitsToFloat(quantized_quads[factor_source + step * INT8_UNIT_QUADS]);
  const uint start = FIRST_TOKEN_LINE + thread / 4 * LINE + thread % 4 * 2;
  [[unroll]] for (uint i = 0; i < COPIES; ++i) {
    tile[start + i * COPIED_TOKENS * LINE] = bytes[i].xy;
    tile[start + (i * COPIED_TOKENS * LINE + 1)] = bytes[i].zw;
  }
  [[unroll]] for (uint i = 0; i < FACTORS; ++i) token_factors[token_factor_at(thread % 2, i, thread / 2)] = factors[i];
}

bool any_has_offset() { return has_offset(FIRST_TYPE) || has_offset(SECOND_TYPE); }

void put_weights(uint type, Group group, uint tile_row) {
  const Integers weights = integers_of(type, group);
  const uint side = thread_side();
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    tile[tile_row * LINE + 4 * side + i] = uvec2(weights.words[2 * i], weights.words[2 * i + 1]);
  }
  [[unroll]] for (uint i = 0; i < (any_has_offset() ? 4 : 2); ++i) {
    if (i % 2 == 0 || has_two_scales(type)) row_factors[row_factor_at(side, i, tile_row)] = weights.factors[i];
  }
}
