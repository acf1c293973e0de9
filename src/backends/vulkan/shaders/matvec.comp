#version 450
// A matrix times a few tokens, bound by the speed of memory. A thread owns one row and a workgroup splits the columns
// among bands of ROWS threads. All threads of a band want the same activation at the same time, which a Radeon then
// holds in a scalar register: the vector units only convert each weight and multiply it.
// Grid: (tokens / TOKENS, rows / ROWS).
#include "prelude.glsl"
#include "projection.glsl"

layout(constant_id = 6) const uint TOKENS = 1;  // 1 when ROUTED.
layout(constant_id = 7) const uint ROWS = 32;  // Divides PANEL_ROWS; a multiple of SUBGROUP_SIZE.
layout(local_size_x_id = 8) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint BANDS = THREADS / ROWS;
const uint UNITS = (COLUMNS + UNIT_COLUMNS - 1) / UNIT_COLUMNS;
const uint MATRICES = GATED ? 2 : 1;

// A group's offset multiplies the sum of its activations, which is the same for every row.
shared float activation_sums[2 * UNITS * TOKENS];
shared float band_sums[MATRICES * TOKENS * THREADS];

float sums[2][TOKENS];

void sum_activations(uint first_token) {
  for (uint index = thread_index(); index < 2 * UNITS * TOKENS; index += THREADS) {
    const uint token = index / (2 * UNITS), group = index % (2 * UNITS);
    vec4 sum = vec4(0);
    [[unroll]] for (uint i = 0; i < 8; ++i) sum += four_activations(input_row(first_token + token), 8 * group + i);
    activation_sums[group * TOKENS + token] = sum.x + sum.y + sum.z + sum.w;
  }
  barrier();
}

void accumulate(uint type, Row row, uint first_token, uint band) {
  const uint types[2] = {type, SECOND_TYPE};
  if (has_offset(type) || GATED && has_offset(SECOND_TYPE)) sum_activations(first_token);

  [[dont_unroll]] for (uint unit = band * UNITS / BANDS; unit < (band + 1) * UNITS / BANDS; ++unit) {
    [[unroll]] for (uint side = 0; side < 2; ++side) {
      Group groups[2];
      float dots[2][TOKENS];
      [[unroll]] for (uint m = 0; m < MATRICES; ++m) {
        groups[m] = load_group(types[m], Row(row.matrix + m, row.panel, row.lane, COLUMNS), unit, side);
        [[unroll]] for (uint t = 0; t < TOKENS; ++t) dots[m][t] = 0;
      }
      [[unroll]] for (uint i = 0; i < 8; ++i) {
        [[unroll]] for (uint m = 0; m < MATRICES; ++m) {
          const vec4 values = four_values(types[m], groups[m], i);
          [[unroll]] for (uint t = 0; t < TOKENS; ++t) {
            const vec4 activations = four_activations(input_row(first_token + t), 16 * unit + (8 * side + i));
            dots[m][t] = add_dot(dots[m][t], values, activations);
            if (i == 7 || i == 3 && has_two_scales(types[m])) {
              sums[m][t] = fma(dots[m][t], groups[m].scales[i / 4], sums[m][t]);
              dots[m][t] = 0;
            }
            if (i == 7 && has_offset(types[m])) {
              sums[m][t] = fma(groups[m].offset, activation_sums[(2 * unit + side) * TOKENS + t], sums[m][t]);
            }
          }
        }
      }
    }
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
  for (uint t = band; t < TOKENS; t += BANDS) {
    vec2 total = vec2(0);
    for (uint other = thread % ROWS; other < THREADS; other += ROWS) {
      [[unroll]] for (uint m = 0; m < MATRICES; ++m) total[m] += band_sums[(m * TOKENS + t) * THREADS + other];
    }
    store_result(part, first_row + thread % ROWS, first_token + t, total.x, total.y);
  }
}
