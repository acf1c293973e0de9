// The arithmetic of matmul.comp with cooperative matrices of fp16, and sums of fp32.
const uint STEP_GROUPS = 2;
// A line is 64 numbers of a row or of a token, and a quad more that puts neighbours in different banks.
const uint TILE_WORD_BYTES = 16;
const uint LINE = FP16_UNIT_QUADS + 1;
const uint FIRST_TOKEN_LINE = TILE_ROWS * LINE;

// Eight threads copy a token's line. So that none has to branch, there is room for what all of them copy.
const uint COPIED_TOKENS = THREADS / FP16_UNIT_QUADS;
const uint COPIES = (TILE_TOKENS + COPIED_TOKENS - 1) / COPIED_TOKENS;

shared uvec4 tile[(TILE_ROWS + COPIES * COPIED_TOKENS) * LINE];

uint sources[COPIES];

void find_activations() {
  [[unroll]] for (uint i = 0; i < COPIES; ++i) {
    const uint place = (thread_index() / FP16_UNIT_QUADS + i * COPIED_TOKENS) % TILE_TOKENS;
    sources[i] = fp16_unit(input_row(token_at(place)), 0, UNITS) + thread_index() % FP16_UNIT_QUADS;
  }
}

void put_activations(uint step) {
  uvec4 quads[COPIES];
  [[unroll]] for (uint i = 0; i < COPIES; ++i) quads[i] = quantized_quads[sources[i] + step * FP16_UNIT_QUADS];
  const uint start = FIRST_TOKEN_LINE + thread_index() / FP16_UNIT_QUADS * LINE + thread_index() % FP16_UNIT_QUADS;
  [[unroll]] for (uint i = 0; i < COPIES; ++i) tile[start + i * COPIED_TOKENS * LINE] = quads[i];
}

void put_weights(uint type, Group group, uint tile_row) {
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    tile[tile_row * LINE + 4 * thread_side() + i] = uvec4(four_halves(type, group, 2 * i), four_halves(type, group, 2 * i + 1));
  }
}

float token_scale(uint place) {
  return uintBitsToFloat(quantized_quads[fp16_unit(input_row(token_at(place)), UNITS, UNITS)].x);
}

#include "matmul_fragments.glsl"

void multiply_step() {
  [[unroll]] for (uint word = 0; word < FP16_UNIT_QUADS; word += 2 * K / TILE_WORD_BYTES) {
    coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> weights[ROW_FRAGMENTS];
    [[unroll]] for (uint r = 0; r < ROW_FRAGMENTS; ++r) {
      coopMatLoad(weights[r], tile, first_row_of(r) * LINE + word, LINE, BY_ROW);
    }
    [[unroll]] for (uint t = 0; t < TOKEN_FRAGMENTS; ++t) {
      coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> activations;
      coopMatLoad(activations, tile, FIRST_TOKEN_LINE + first_place_of(t) * LINE + word, LINE, BY_TOKEN);
      [[unroll]] for (uint r = 0; r < ROW_FRAGMENTS; ++r) sums[t][r] = coopMatMulAdd(weights[r], activations, sums[t][r]);
    }
  }
}
