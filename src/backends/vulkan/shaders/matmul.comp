#version 450
// A matrix times many tokens, bound by arithmetic. A workgroup takes two panels (when GATED, one of each matrix) and
// goes along them a group of columns at a time: half of its threads decode the weights into shared memory while the
// others fetch the activations, then each thread multiplies 8 rows by THREAD_TOKENS tokens in registers.
// Grid: (tokens / TILE_TOKENS, panels / 2), or panels when GATED; when ROUTED, x counts the tiles of routes.glsl.
#include "prelude.glsl"
#include "projection.glsl"

layout(constant_id = 6) const uint THREAD_TOKENS = 4;
layout(local_size_x = 256) in;

const uint SIDE = 16;  // The threads are a square.
const uint TILE_ROWS = 2 * PANEL_ROWS;
const uint TILE_TOKENS = SIDE * THREAD_TOKENS;
const uint THREAD_ROWS = TILE_ROWS / SIDE;
const uint QUADS = GROUP_COLUMNS / 4;

// Neighbouring threads touch neighbouring weights and the same activations, so no two contend for a bank.
shared vec4 weights[QUADS * TILE_ROWS];
shared vec4 activations[TILE_TOKENS * QUADS];

uint route_start() { return gl_WorkGroupID.x * (TILE_HEADER_WORDS + TILE_TOKENS); }
uint routed_tokens() { return tile_words[route_start() + 1]; }

uint token_at(uint place) {
  if (!ROUTED) return gl_WorkGroupID.x * TILE_TOKENS + place;
  return tile_words[route_start() + TILE_HEADER_WORDS + min(place, routed_tokens() - 1)];
}

uint fetched_rows[THREAD_TOKENS];  // Of the activations, by a thread of the second half.

void decode_weights(uint type, Row row, uint group_index, uint tile_row) {
  const Group group = load_group(type, row, group_index / 2, group_index % 2);
  [[unroll]] for (uint i = 0; i < QUADS; ++i) weights[i * TILE_ROWS + tile_row] = four_weights(type, group, i);
}

void fill_tiles(uint part, uint first_row, uint group_index) {
  const uint thread = thread_index();
  if (thread >= TILE_ROWS) {
    [[unroll]] for (uint i = 0; i < THREAD_TOKENS; ++i) {
      activations[i * TILE_ROWS + thread - TILE_ROWS] =
          four_activations(fetched_rows[i], group_index * QUADS + thread % QUADS);
    }
    return;
  }
  const uint last_panel = (parts[part].rows - 1) / PANEL_ROWS;
  const uint panel = first_panel() + min((first_row + (GATED ? 0 : thread)) / PANEL_ROWS, last_panel);
  if (GATED ? thread < PANEL_ROWS : FIRST_TYPE == SECOND_TYPE || parts[part].type == FIRST_TYPE) {
    decode_weights(FIRST_TYPE, Row(part, panel, thread % PANEL_ROWS, COLUMNS), group_index, thread);
  } else {
    decode_weights(SECOND_TYPE, Row(GATED ? 1 : part, panel, thread % PANEL_ROWS, COLUMNS), group_index, thread);
  }
}

void main() {
  if (ROUTED && (routed_tokens() == 0 || !take_expert(tile_words[route_start()]))) return;
  load_levels(FIRST_TYPE, SECOND_TYPE, gl_WorkGroupSize.x);
  const uint part = part_of_workgroup();
  const uint first_row = (gl_WorkGroupID.y - parts[part].first_tile) * (GATED ? PANEL_ROWS : TILE_ROWS);
  const uint x = thread_index() % SIDE, y = thread_index() / SIDE;

  float sums[THREAD_TOKENS][THREAD_ROWS];  // Token y + SIDE * t, row x + SIDE * r.
  [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) {
    fetched_rows[t] = input_row(token_at(thread_index() % TILE_ROWS / QUADS + SIDE * t));
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) sums[t][r] = 0;
  }

  [[dont_unroll]] for (uint group_index = 0; group_index < divide_up(COLUMNS, GROUP_COLUMNS); ++group_index) {
    fill_tiles(part, first_row, group_index);
    barrier();
    [[dont_unroll]] for (uint i = 0; i < QUADS; ++i) {
      vec4 own[THREAD_TOKENS];
      [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) own[t] = activations[(y + SIDE * t) * QUADS + i];
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
        const vec4 row = weights[i * TILE_ROWS + x + SIDE * r];
        [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) sums[t][r] = add_dot(sums[t][r], row, own[t]);
      }
    }
    barrier();
  }

  [[unroll]] for (uint t = 0; t < THREAD_TOKENS; ++t) {
    const uint token = ROUTED && y + SIDE * t >= routed_tokens() ? tokens : token_at(y + SIDE * t);
    [[unroll]] for (uint r = 0; r < (GATED ? THREAD_ROWS / 2 : THREAD_ROWS); ++r) {
      const float up = sums[t][(r + THREAD_ROWS / 2) % THREAD_ROWS];
      store_result(part, first_row + x + SIDE * r, token, sums[t][r], up);
    }
  }
}
