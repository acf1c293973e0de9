#version 450
// A thread owns one column of one row. The state is [taps - 1][columns], oldest first, and is often replaced where it
// lies, so the thread of a run's first row does everything that touches it. Vector: the filters.
// Grid: (columns / 256, rows).
#include "prelude.glsl"
#include "activation.glsl"
#include "step.glsl"

layout(constant_id = 1) const uint TAPS = 2;
layout(local_size_x = 256) in;

const uint KEPT = TAPS - 1;

layout(binding = CACHE_BINDING) buffer State { float state[]; };

layout(push_constant) uniform Arguments { Columns own; };

uint column, first_row;

// Entry `index` of the state followed by the run's rows.
float history(uint index) {
  float value = 0;
  if (index >= KEPT) {
    value = inputs[index_in(own, first_row + index - KEPT, column)];
  } else if (position_of(first_row) != 0) {
    value = state[(state_from(first_row) * KEPT + index) * own.count + column];
  }
  return value;
}

void convolve(uint index) {
  float sum = 0;
  [[unroll]] for (uint j = 0; j < TAPS; ++j) sum = fma(vector_at(0, j * own.count + column), history(index + j), sum);
  outputs[(first_row + index) * own.count + column] = activate(SILU, sum, 1);
}

void main() {
  const uint row = gl_WorkGroupID.y;
  column = gl_GlobalInvocationID.x;
  first_row = run_start(row);
  if (column >= own.count) return;
  if (row - first_row >= KEPT) convolve(row - first_row);
  if (row != first_row) return;

  const uint rows = run_end(row) - first_row;
  for (uint index = 0; index < min(rows, KEPT); ++index) convolve(index);
  float kept[KEPT];
  [[unroll]] for (uint j = 0; j < KEPT; ++j) kept[j] = history(rows + j);
  [[unroll]] for (uint j = 0; j < KEPT; ++j) state[(state_to(row) * KEPT + j) * own.count + column] = kept[j];
}
