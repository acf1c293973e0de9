#version 450
// Looks up the rows that lie in one slice of the table. A thread decodes one group. Grid: (1, tokens).
#include "prelude.glsl"
#include "matrix.glsl"
#include "step.glsl"

layout(constant_id = 1) const uint TYPE = 0;
layout(constant_id = 2) const bool HAS_RESIDUAL = false;
layout(local_size_x = 64) in;

layout(push_constant) uniform Arguments {
  uint width;
  uint first_row;
  uint rows;
  uint lookup;
  float factor;
};

const uint BY_TOKEN = 0, BY_POSITION = 1;

void main() {
  load_levels(TYPE, TYPE, gl_WorkGroupSize.x);
  const uint token = gl_WorkGroupID.y;
  const uint wanted = lookup == BY_TOKEN ? token_of(token) : lookup == BY_POSITION ? position_of(token) : 0;
  const uint index = wanted - first_row;  // Wraps around for rows before the slice.
  if (index >= rows) return;
  const Row row = Row(0, index / PANEL_ROWS, index % PANEL_ROWS, width);
  for (uint g = thread_index(); g * GROUP_COLUMNS < width; g += gl_WorkGroupSize.x) {
    const Group group = load_group(TYPE, row, g / 2, g % 2);
    [[unroll]] for (uint i = 0; i < 8; ++i) {
      const vec4 four = four_weights(TYPE, group, i) * factor;
      const uint column = g * GROUP_COLUMNS + 4 * i;
      [[unroll]] for (uint j = 0; j < 4; ++j) {
        if (is_float(TYPE) && column + j >= width) continue;
        const uint at = token * width + column + j;
        outputs[at] = HAS_RESIDUAL ? four[j] + residuals[at] : four[j];
      }
    }
  }
}
