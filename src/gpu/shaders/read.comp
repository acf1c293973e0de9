#version 450
// Reads the input once and does nothing else, to measure the speed of memory. Grid: (1, bytes / 64 KiB).
#include "prelude.glsl"

layout(local_size_x = 256) in;

void main() {
  vec4 sum = vec4(0);
  [[unroll]] for (uint i = 0; i < 16; ++i) {
    sum += input_quads[(gl_WorkGroupID.y * 16 + i) * gl_WorkGroupSize.x + thread_index()];
  }
  // The input is zeros, but the compiler cannot know that.
  if (sum != vec4(0)) outputs[0] = 1;
}
