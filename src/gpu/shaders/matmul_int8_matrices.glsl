// The arithmetic of matmul.comp with cooperative matrices of int8, for types with one scale in a group. A load with a
// stride of 0 spreads the factors of rows, or of tokens, over a fragment, so they apply element by element.
#include "matmul_bytes.glsl"

float token_scale(uint place) { return 1; }

#include "matmul_fragments.glsl"

#define Dots coopmat<int, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
const uint DEPTHS = GROUP_COLUMNS / K;

Sums of_rows(uint side, uint factor, uint r) {
  Sums spread;
  coopMatLoad(spread, row_factors, row_factor_at(side, factor, first_row_of(r)), 0, BY_TOKEN);
  return spread;
}

Sums of_tokens(uint side, uint factor, uint t) {
  Sums spread;
  coopMatLoad(spread, token_factors, token_factor_at(side, factor, first_place_of(t)), 0, BY_ROW);
  return spread;
}

void multiply_step() {
  [[dont_unroll]] for (uint side = 0; side < STEP_GROUPS; ++side) {
    const uint first_word = side * GROUP_COLUMNS / TILE_WORD_BYTES;
    coopmat<int8_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> weights[ROW_FRAGMENTS][DEPTHS];
    Sums row_scales[ROW_FRAGMENTS], row_offsets[ROW_FRAGMENTS];
    [[unroll]] for (uint r = 0; r < ROW_FRAGMENTS; ++r) {
      [[unroll]] for (uint k = 0; k < DEPTHS; ++k) {
        coopMatLoad(weights[r][k], tile, first_row_of(r) * LINE + first_word + k * K / TILE_WORD_BYTES, LINE, BY_ROW);
      }
      row_scales[r] = of_rows(side, 0, r);
      if (any_has_offset()) row_offsets[r] = of_rows(side, 2, r);
    }
    [[unroll]] for (uint t = 0; t < TOKEN_FRAGMENTS; ++t) {
      coopmat<int8_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> activations[DEPTHS];
      const uint start = FIRST_TOKEN_LINE + first_place_of(t) * LINE + first_word;
      [[unroll]] for (uint k = 0; k < DEPTHS; ++k) {
        coopMatLoad(activations[k], tile, start + k * K / TILE_WORD_BYTES, LINE, BY_TOKEN);
      }
      const Sums token_scales = of_tokens(side, 0, t), token_sums = of_tokens(side, 1, t);
      [[unroll]] for (uint r = 0; r < ROW_FRAGMENTS; ++r) {
        Dots dots = Dots(0);
        [[unroll]] for (uint k = 0; k < DEPTHS; ++k) dots = coopMatMulAdd(weights[r][k], activations[k], dots);
        sums[t][r] = sums[t][r] + Sums(dots) * row_scales[r] * token_scales;
        if (any_has_offset()) sums[t][r] = sums[t][r] + row_offsets[r] * token_sums;
      }
    }
  }
}
