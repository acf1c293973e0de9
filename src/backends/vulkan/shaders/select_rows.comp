#version 450
// Grid: (width / 256, output rows).
#include "prelude.glsl"
#include "step.glsl"

layout(local_size_x = 256) in;

layout(push_constant) uniform Arguments { uint width; };

void main() {
  const uint column = gl_GlobalInvocationID.x;
  if (column < width) outputs[gl_WorkGroupID.y * width + column] = inputs[output_row(gl_WorkGroupID.y) * width + column];
}
