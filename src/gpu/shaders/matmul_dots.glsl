// The arithmetic of matmul.comp with integer dot products. A thread holds a group of each of its 4 rows in registers,
// and passes its THREAD_TOKENS tokens over them.
#include "matmul_bytes.glsl"

const uint ACROSS = 32;
const uint THREAD_TOKENS = TILE_TOKENS / (THREADS / ACROSS);

uint place_of(uint t) { return thread_index() / ACROSS * THREAD_TOKENS + t; }

#include "matmul_registers.glsl"

// Here and below, an address is a variable plus a constant, which a load adds for nothing.
Integers read_bytes(uint first_line, uint side, uint line) {
  const uint start = first_line * LINE + 4 * side;
  Integers integers;
  [[unroll]] for (uint i = 0; i < 8; ++i) integers.words[i] = tile[start + (line * LINE + i / 2)][i % 2];
  return integers;
}

// The types are those of the tile's two panels.
void multiply_groups(uint first_type, uint second_type) {
  [[dont_unroll]] for (uint side = 0; side < STEP_GROUPS; ++side) {
    Integers weights[THREAD_ROWS];
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
      weights[r] = read_bytes(row_of(0), side, ACROSS * r);
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        weights[r].factors[i] = row_factors[row_factor_at(side, 0, row_of(0)) + row_factor_at(0, i, ACROSS * r)];
      }
    }
    [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) {
      Integers own = read_bytes(place_of(0), side, TILE_ROWS + t);
      [[unroll]] for (uint i = 0; i < FACTORS; ++i) {
        own.factors[i] = token_factors[token_factor_at(side, 0, place_of(0)) + token_factor_at(0, i, t)];
      }
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
        sums[t][r] = add_product(sums[t][r], r < THREAD_ROWS / 2 ? first_type : second_type, weights[r], own);
      }
    }
  }
}

void multiply_step() {
  if (GATED || is_first_type()) {
    multiply_groups(FIRST_TYPE, GATED ? SECOND_TYPE : FIRST_TYPE);
  } else {
    multiply_groups(SECOND_TYPE, SECOND_TYPE);
  }
}
