#version 450
// Adds up the results of a row's experts by their shares. Grid: (width / 256, rows).
#include "prelude.glsl"
#include "routes.glsl"

layout(constant_id = 1) const uint CHOSEN = 1;
layout(local_size_x = 256) in;

layout(push_constant) uniform Arguments {
  uint width;
  uint has_residual;
};

void main() {
  const uint row = gl_WorkGroupID.y, column = gl_GlobalInvocationID.x;
  if (column >= width) return;
  float sum = 0;
  [[unroll]] for (uint k = 0; k < CHOSEN; ++k) {
    sum = fma(choices[row * CHOSEN + k].share, inputs[(row * CHOSEN + k) * width + column], sum);
  }
  if (has_residual != 0) sum += residuals[row * width + column];
  outputs[row * width + column] = sum;
}
