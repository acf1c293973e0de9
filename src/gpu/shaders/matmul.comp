#version 450
// A matrix times many tokens, bound by arithmetic. A workgroup takes two panels (when GATED, one of each matrix) and
// goes along them in steps: it unpacks the step's weights into shared memory, a group for each thread, fetches the
// activations there too, and multiplies the two.
// Grid: (tokens / TILE_TOKENS, panels / 2), or panels when GATED; when ROUTED, x counts the tiles of routes.glsl.
#include "prelude.glsl"
#include "projection.glsl"

layout(constant_id = 6) const uint TILE_TOKENS = 64;
layout(local_size_x = 256) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint TILE_ROWS = 2 * PANEL_ROWS;
const uint OUTPUT_ROWS = GATED ? PANEL_ROWS : TILE_ROWS;

uint route_start() { return gl_WorkGroupID.x * (TILE_HEADER_WORDS + TILE_TOKENS); }
uint routed_tokens() { return tile_words[route_start() + 1]; }

uint token_at(uint place) {
  if (!ROUTED) return gl_WorkGroupID.x * TILE_TOKENS + place;
  return tile_words[route_start() + TILE_HEADER_WORDS + min(place, routed_tokens() - 1)];
}

// Past the last token for a place that has none.
uint output_token_at(uint place) { return ROUTED && place >= routed_tokens() ? tokens : token_at(place); }

uint tile_part() { return part_of_workgroup(); }
bool is_first_type() { return FIRST_TYPE == SECOND_TYPE || parts[tile_part()].type == FIRST_TYPE; }
uint tile_first_row() { return (gl_WorkGroupID.y - parts[tile_part()].first_tile) * OUTPUT_ROWS; }

// Which half of the workgroup a thread is in.
uint thread_side() {
#ifdef SUBGROUP
  return gl_SubgroupID / (TILE_ROWS / SUBGROUP_SIZE);  // Which the compiler knows to be equal across lanes.
#else
  return thread_index() / TILE_ROWS;
#endif
}

// A rung defines STEP_GROUPS, which is 1 or 2, and the functions that main() calls.
#if defined(PLAIN)
#include "matmul_floats.glsl"
#elif defined(INTEGER_DOT)
#include "matmul_dots.glsl"
#elif defined(COOPERATIVE_INT8)
#include "matmul_int8_matrices.glsl"
#else
#include "matmul_fp16_matrices.glsl"
#endif

// Without a branch between them, the loads of weights and of activations are in flight together.
void fill_from(uint type, Row row, uint step) {
  const Group group = STEP_GROUPS == 2 ? load_group(type, row, step, thread_side()) : load_group(type, row, step / 2, step % 2);
  if (STEP_GROUPS == 2) put_activations(step);
  put_weights(type, group, thread_index() % TILE_ROWS);
}

void fill_step(uint step) {
  if (STEP_GROUPS == 1 && thread_side() == 1) {
    put_activations(step);
    return;
  }
  const uint part = tile_part(), tile_row = thread_index() % TILE_ROWS, lane = tile_row % PANEL_ROWS;
  const uint last_panel = (parts[part].rows - 1) / PANEL_ROWS;
  const uint panel = first_panel() + min((tile_first_row() + (GATED ? 0 : tile_row)) / PANEL_ROWS, last_panel);
  if (GATED ? tile_row < PANEL_ROWS : is_first_type()) {
    fill_from(FIRST_TYPE, Row(part, panel, lane, COLUMNS), step);
  } else {
    fill_from(SECOND_TYPE, Row(GATED ? 1 : part, panel, lane, COLUMNS), step);
  }
}

void main() {
  if (ROUTED && (routed_tokens() == 0 || !take_expert(tile_words[route_start()]))) return;
  load_levels(FIRST_TYPE, SECOND_TYPE, THREADS);
  start_tile();
  [[dont_unroll]] for (uint step = 0; step < divide_up(COLUMNS, STEP_GROUPS * GROUP_COLUMNS); ++step) {
    fill_step(step);
    barrier();
    multiply_step();
    barrier();
  }
  store_tile();
}
