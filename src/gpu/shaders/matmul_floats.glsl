// The arithmetic of matmul.comp in fp32. Half of the threads unpack a step's one group while the others fetch its
// activations, and then each multiplies 8 rows by THREAD_TOKENS tokens in registers.
const uint STEP_GROUPS = 1;
const uint ACROSS = 16;  // The threads are a square.
const uint THREAD_TOKENS = TILE_TOKENS / ACROSS;
const uint QUADS = GROUP_COLUMNS / 4;

// Neighbouring threads touch neighbouring weights and the same activations, so no two contend for a bank.
shared vec4 weights[QUADS * TILE_ROWS];
shared vec4 activations[TILE_TOKENS * QUADS];

uint fetched_rows[THREAD_TOKENS];  // Of the activations, by a thread of the second half.

void find_activations() {
  [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) {
    fetched_rows[t] = input_row(token_at(thread_index() % TILE_ROWS / QUADS + ACROSS * t));
  }
}

void put_activations(uint step) {
  [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) {
    activations[t * TILE_ROWS + thread_index() % TILE_ROWS] =
        four_activations(fetched_rows[t], step * QUADS + thread_index() % QUADS);
  }
}

void put_weights(uint type, Group group, uint tile_row) {
  [[unroll]] for (uint i = 0; i < QUADS; ++i) weights[i * TILE_ROWS + tile_row] = four_weights(type, group, i);
}

uint place_of(uint t) { return thread_index() / ACROSS + ACROSS * t; }

#include "matmul_registers.glsl"

void multiply_step() {
  [[dont_unroll]] for (uint i = 0; i < QUADS; ++i) {
    vec4 own[THREAD_TOKENS];
    [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) own[t] = activations[place_of(t) * QUADS + i];
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
      const vec4 row = weights[i * TILE_ROWS + row_of(0) + ACROSS * r];
      [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) sums[t][r] = add_dot(sums[t][r], row, own[t]);
    }
  }
}
