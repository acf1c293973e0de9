#version 450
// Grid: (width / 256, output rows).
#include "prelude.glsl"
#include "step.glsl"

layout(local_size_x = 256) in;

const uint LAST = 0, FIRST = 1, MEAN = 2;

layout(push_constant) uniform Arguments {
  uint width;
  uint pooling;
};

void main() {
  const uint column = gl_GlobalInvocationID.x, row = output_row(gl_WorkGroupID.y);
  if (column >= width) return;
  const uint first = pooling == LAST ? row : run_start(row), last = pooling == FIRST ? first : row;
  float sum = 0;
  for (uint i = first; i <= last; ++i) sum += inputs[i * width + column];
  outputs[gl_WorkGroupID.y * width + column] = first == last ? sum : sum / float(last + 1 - first);
}
