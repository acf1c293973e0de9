#version 450
// A matrix times a few tokens, bound by the speed of memory. A thread owns one row and a workgroup splits the columns
// among bands of ROWS threads. All threads of a band want the same activation at the same time, which a Radeon then
// holds in a scalar register: the vector units only unpack each weight, once for all tokens, and multiply it.
// Grid: (tokens / TOKENS, rows / ROWS).
#include "prelude.glsl"
#include "projection.glsl"

layout(constant_id = 6) const uint TOKENS = 1;  // 1 when ROUTED.
layout(constant_id = 7) const uint ROWS = 32;  // Divides PANEL_ROWS; a multiple of SUBGROUP_SIZE.
layout(local_size_x_id = 8) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint BANDS = THREADS / ROWS;
const uint MATRICES = GATED ? 2 : 1;

shared float band_sums[MATRICES * TOKENS * THREADS];

float sums[2][TOKENS];

Group group_of(uint types[2], uint m, Row row, uint unit, uint side) {
  return load_group(types[m], Row(row.matrix + m, row.panel, row.lane, COLUMNS), unit, side);
}

// Each defines prepare() and add_unit(). A driver joins loads of neighbouring activations into 64 bytes. So with many
// tokens, one is done with its 64 bytes before the next begins, or the scalar registers would spill.
#ifdef INTEGER_DOT
#include "matvec_integers.glsl"
#else
#include "matvec_floats.glsl"
#endif

void accumulate(uint type, Row row, uint first_token, uint band) {
  const uint types[2] = {type, SECOND_TYPE};
  prepare(types, first_token);
  [[dont_unroll]] for (uint unit = band * UNITS / BANDS; unit < (band + 1) * UNITS / BANDS; ++unit) {
    add_unit(types, row, first_token, unit);
  }
}

void main() {
  if (ROUTED && !take_expert(choices[gl_WorkGroupID.x].expert)) return;
  load_levels(FIRST_TYPE, SECOND_TYPE, THREADS);
  const uint thread = thread_index();
#ifdef SUBGROUP
  const uint band = gl_SubgroupID / (ROWS / SUBGROUP_SIZE);  // Which the compiler knows to be equal across lanes.
#else
  const uint band = thread / ROWS;
#endif
  const uint part = part_of_workgroup();
  const uint first_row = (gl_WorkGroupID.y - parts[part].first_tile) * ROWS;
  const uint first_token = gl_WorkGroupID.x * TOKENS;
  const Row row = Row(part, first_panel() + first_row / PANEL_ROWS, first_row % PANEL_ROWS + thread % ROWS, COLUMNS);

  [[unroll]] for (uint t = 0; t < TOKENS; ++t) sums[0][t] = sums[1][t] = 0;
  if (GATED || FIRST_TYPE == SECOND_TYPE || parts[part].type == FIRST_TYPE) {
    accumulate(FIRST_TYPE, row, first_token, band);
  } else {
    accumulate(SECOND_TYPE, row, first_token, band);
  }

  [[unroll]] for (uint m = 0; m < MATRICES; ++m) {
    [[unroll]] for (uint t = 0; t < TOKENS; ++t) band_sums[(m * TOKENS + t) * THREADS + thread] = sums[m][t];
  }
  barrier();
  const uint own_row = first_row + thread % ROWS;
  for (uint t = band; t < TOKENS; t += BANDS) {
    vec2 total = vec2(0);
    for (uint other = thread % ROWS; other < THREADS; other += ROWS) {
      [[unroll]] for (uint m = 0; m < MATRICES; ++m) total[m] += band_sums[(m * TOKENS + t) * THREADS + other];
    }
    float result = finish(ending_of(part, own_row), total);
    if (adds_residual()) result += residual_at(part, own_row, first_token + t);
    store_result(part, own_row, first_token + t, result);
  }
}
