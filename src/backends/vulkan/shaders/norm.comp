#version 450
// An RMS norm, scaled by vector 0. A row stays in registers between its two passes. Grid: (1, rows).
#include "prelude.glsl"

layout(constant_id = 1) const uint WIDTH = 1;
layout(local_size_x = 256) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint SHARE = (WIDTH + THREADS - 1) / THREADS;

#include "sum.glsl"

layout(push_constant) uniform Arguments { float epsilon; };

void main() {
  const uint start = gl_WorkGroupID.y * WIDTH;
  float scaled[SHARE];
  float squares = 0;
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    const uint column = i * THREADS + thread_index();
    const float value = inputs[start + min(column, WIDTH - 1)];
    squares += column < WIDTH ? value * value : 0;
    scaled[i] = value * vector_at(0, min(column, WIDTH - 1));
  }
  const float factor = inversesqrt(workgroup_sum(squares) / float(WIDTH) + epsilon);
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    const uint column = i * THREADS + thread_index();
    if (column < WIDTH) outputs[start + column] = scaled[i] * factor;
  }
}
