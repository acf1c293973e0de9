// What the cooperative rungs of matmul.comp share. A subgroup keeps the sums of some rows and some tokens in fragments
// of the device's size. Which lane has which number is the driver's secret, so they leave through shared memory.
// Needs `tile`, TILE_WORD_BYTES and token_scale().
layout(constant_id = 7) const uint M = 16;
layout(constant_id = 8) const uint N = 16;
layout(constant_id = 9) const uint K = 16;
layout(constant_id = 10) const uint ROW_SUBGROUPS = 4;  // That differ in their rows.

const uint TOKEN_SUBGROUPS = THREADS / SUBGROUP_SIZE / ROW_SUBGROUPS;
const uint ROW_FRAGMENTS = TILE_ROWS / M / ROW_SUBGROUPS;
const uint TOKEN_FRAGMENTS = TILE_TOKENS / N / TOKEN_SUBGROUPS;

#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
const int BY_ROW = gl_CooperativeMatrixLayoutRowMajor, BY_TOKEN = gl_CooperativeMatrixLayoutColumnMajor;

Sums sums[TOKEN_FRAGMENTS][ROW_FRAGMENTS];

uint first_row_of(uint r) { return (gl_SubgroupID % ROW_SUBGROUPS * ROW_FRAGMENTS + r) * M; }
uint first_place_of(uint t) { return (gl_SubgroupID / ROW_SUBGROUPS * TOKEN_FRAGMENTS + t) * N; }

void start_tile() {
  find_activations();
  [[unroll]] for (uint t = 0; t < TOKEN_FRAGMENTS; ++t) {
    [[unroll]] for (uint r = 0; r < ROW_FRAGMENTS; ++r) sums[t][r] = Sums(0);
  }
}

// The sums of N tokens take the place of the weights. A token's are padded, to put neighbours in different banks.
const uint WORD_SUMS = TILE_WORD_BYTES / 4;
const uint TOKEN_WORDS = (TILE_ROWS + 4) / WORD_SUMS;

float stored_sum(uint n, uint row) { return uintBitsToFloat(tile[n * TOKEN_WORDS + row / WORD_SUMS][row % WORD_SUMS]); }

// A thread takes one row of every STRIDE-th token.
const uint STRIDE = THREADS / OUTPUT_ROWS;

void store_tokens(Ending ending, uint first_place) {
  const uint part = tile_part(), tile_row = thread_index() % OUTPUT_ROWS, row = tile_first_row() + tile_row;
  const uint first = thread_index() / OUTPUT_ROWS;
  float results[N / STRIDE];
  [[unroll]] for (uint i = 0; i < N / STRIDE; ++i) {
    const uint n = first + i * STRIDE;
    const vec2 both = vec2(stored_sum(n, tile_row), stored_sum(n, (tile_row + PANEL_ROWS) % TILE_ROWS));
    results[i] = finish(ending, token_scale(first_place + n) * both);
  }
  if (adds_residual()) {
    [[unroll]] for (uint i = 0; i < N / STRIDE; ++i) {
      results[i] += residual_at(part, row, token_at(first_place + first + i * STRIDE));
    }
  }
  [[unroll]] for (uint i = 0; i < N / STRIDE; ++i) {
    store_result(part, row, output_token_at(first_place + first + i * STRIDE), results[i]);
  }
}

void store_tile() {
  const Ending ending = ending_of(tile_part(), tile_first_row() + thread_index() % OUTPUT_ROWS);
  [[dont_unroll]] for (uint first_place = 0; first_place < TILE_TOKENS; first_place += N) {
    [[unroll]] for (uint t = 0; t < TOKEN_FRAGMENTS; ++t) {
      if (first_place_of(t) != first_place) continue;
      [[unroll]] for (uint r = 0; r < ROW_FRAGMENTS; ++r) {
        coopMatStore(sums[t][r], tile, first_row_of(r) / WORD_SUMS, TOKEN_WORDS, BY_TOKEN);
      }
    }
    barrier();
    store_tokens(ending, first_place);
    barrier();
  }
}
