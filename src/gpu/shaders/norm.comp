#version 450
// Norms one part of a row, which stays in registers between its passes. Vectors: the scale, the bias, the gates.
// Grid: (parts, rows).
//
// A second RMS norm of the same width may follow, which spares a dispatch. Neither then has a bias or gates. The second
// writes to the cache's binding, and the last two vectors are its input and its scale.
#include "prelude.glsl"
#include "activation.glsl"

// What the second norm takes of the first: its result as input, the same input, or its result as residual.
const uint NO_SECOND = 0, AFTER = 1, BESIDE = 2, ADDED = 3;

layout(constant_id = 1) const uint WIDTH = 1;
layout(constant_id = 2) const bool CENTRED = false;
layout(constant_id = 3) const bool HAS_BIAS = false;
layout(constant_id = 4) const bool HAS_RESIDUAL = false;
layout(local_size_x_id = 5) in;
layout(constant_id = 6) const bool HAS_GATES = false;
layout(constant_id = 7) const uint SECOND = NO_SECOND;
layout(constant_id = 8) const uint MORE_ADDENDS = 0;  // A part's input is the sum of this many and one, side by side.

const uint THREADS = gl_WorkGroupSize.x;
const uint SHARE = (WIDTH + THREADS - 1) / THREADS;
const bool SCALES_EARLY = SHARE <= 32;  // Which hides the wait for the scale, and takes registers.

#include "sum.glsl"

layout(binding = CACHE_BINDING) writeonly buffer SecondOutput { float second_outputs[]; };

layout(push_constant) uniform Arguments {
  uint parts;
  float epsilon;
  float factor;
  Columns gates;
  float second_epsilon;
  float second_factor;
};

uint column_of(uint i) { return i * THREADS + thread_index(); }
uint nearest_column(uint i) { return i + 1 < SHARE ? column_of(i) : min(column_of(i), WIDTH - 1); }
// A constant for all but the last, or each would take a register for its mask.
bool exists(uint i) { return i + 1 < SHARE || column_of(i) < WIDTH; }

// Divides by the root of the mean square, and multiplies by a vector.
void norm(inout float values[SHARE], uint scale, float small) {
  float squares = 0;
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    squares += exists(i) ? values[i] * values[i] : 0;
    if (SCALES_EARLY) values[i] *= vector_at(scale, nearest_column(i));
  }
  const float inverse_size = inversesqrt(workgroup_sum(squares) / float(WIDTH) + small);
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    values[i] *= inverse_size;
    if (!SCALES_EARLY) values[i] *= vector_at(scale, nearest_column(i));
  }
}

void main() {
  const uint start = (gl_WorkGroupID.y * parts + gl_WorkGroupID.x) * WIDTH;
  float values[SHARE], others[SHARE];
  float sum = 0;
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    const uint first_addend = start * (1 + MORE_ADDENDS) + nearest_column(i);
    values[i] = inputs[first_addend];
    [[unroll]] for (uint more = 1; more <= MORE_ADDENDS; ++more) values[i] += inputs[first_addend + more * WIDTH];
    sum += exists(i) ? values[i] : 0;
    if (SECOND == BESIDE) others[i] = values[i];
    if (SECOND == ADDED) others[i] = vector_at(2, start + nearest_column(i));
  }
  if (CENTRED) {
    const float mean = workgroup_sum(sum) / float(WIDTH);
    barrier();
    [[unroll]] for (uint i = 0; i < SHARE; ++i) values[i] -= mean;
  }
  norm(values, 0, epsilon);
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    if (HAS_BIAS) values[i] += vector_at(1, nearest_column(i));
    if (HAS_RESIDUAL) values[i] += residuals[start + nearest_column(i)];
    if (HAS_GATES) {
      const uint column = gl_WorkGroupID.x * WIDTH + nearest_column(i);
      values[i] = activate(SILU, vector_at(2, index_in(gates, gl_WorkGroupID.y, column)), values[i]);
    }
    values[i] *= factor;
    if (exists(i)) outputs[start + column_of(i)] = values[i];
  }
  if (SECOND == NO_SECOND) return;

  // The second result may lie where the first norm's input or residual did, which has been read by now.
  barrier();
  [[unroll]] for (uint i = 0; i < SHARE && SECOND == AFTER; ++i) others[i] = values[i];
  norm(others, 3, second_epsilon);
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    if (exists(i)) second_outputs[start + column_of(i)] = (SECOND == ADDED ? others[i] + values[i] : others[i]) * second_factor;
  }
}
