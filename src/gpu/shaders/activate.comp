#version 450
// What is gated comes in the residual's binding. Grid: (width / 256, rows).
#include "prelude.glsl"
#include "activation.glsl"

layout(constant_id = 1) const uint ACTIVATION = 0;
layout(local_size_x = 256) in;

layout(push_constant) uniform Arguments {
  uint width;
  Columns own;
  Columns gated;  // Of no columns, if there is nothing to gate.
  float stretch;
};

void main() {
  const uint row = gl_WorkGroupID.y, column = gl_GlobalInvocationID.x;
  if (column >= width) return;
  const float x = inputs[index_in(own, row, min(column, own.count - 1))];
  float y = 1;
  if (gated.count != 0) y = residuals[index_in(gated, row, column)];
  outputs[row * width + column] = stretch * activate(ACTIVATION, x / stretch, y);
}
