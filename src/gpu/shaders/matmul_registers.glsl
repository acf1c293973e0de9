// The sums of the rungs of matmul.comp on which a thread has its own: those of every ACROSS-th row, for THREAD_TOKENS
// tokens. Needs ACROSS, THREAD_TOKENS and place_of().
const uint THREAD_ROWS = TILE_ROWS / ACROSS;
const uint THREAD_OUTPUTS = OUTPUT_ROWS / ACROSS;

float sums[THREAD_TOKENS][THREAD_ROWS];

uint row_of(uint r) { return thread_index() % ACROSS + ACROSS * r; }

void start_tile() {
  find_activations();
  [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) {
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) sums[t][r] = 0;
  }
}

void store_tile() {
  const uint part = tile_part();
  [[unroll]] for (uint r = 0; r < THREAD_OUTPUTS; ++r) {
    const uint row = tile_first_row() + row_of(r);
    const Ending ending = ending_of(part, row);
    [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) {
      sums[t][r] = finish(ending, vec2(sums[t][r], sums[t][(r + THREAD_OUTPUTS) % THREAD_ROWS]));
    }
    if (!adds_residual()) continue;
    [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) sums[t][r] += residual_at(part, row, token_at(place_of(t)));
  }
  [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) {
    const uint token = output_token_at(place_of(t));
    [[unroll]] for (uint r = 0; r < THREAD_OUTPUTS; ++r) {
      store_result(part, tile_first_row() + row_of(r), token, sums[t][r]);
    }
  }
}
