#version 450
// Rounds activations as quantized.glsl describes. A number that is not finite spoils its scale, so that it still shows.
// Grid: (rows, groups / 128) for int8, where a thread takes a group; (rows, 1) for fp16.
#include "prelude.glsl"
#include "quantized.glsl"
#include "rounding.glsl"

layout(constant_id = 1) const bool TO_INT8 = true;
layout(constant_id = 2) const bool WHOLE_UNITS = true;
layout(local_size_x = 128) in;

layout(binding = OUTPUT_BINDING) writeonly buffer OutputQuads { uvec4 output_quads[]; };
layout(push_constant) uniform Arguments { uint width; };

const uint THREADS = gl_WorkGroupSize.x;
const uint INFINITE = 0x7F800000;

shared uint row_magnitude;

vec4 four_of_row(uint quad) { return four_inputs(gl_WorkGroupID.x, quad, width, WHOLE_UNITS); }

void round_group_to_int8(uint group, uint units) {
  vec4 fours[8];
  [[unroll]] for (uint i = 0; i < 8; ++i) fours[i] = four_of_row(8 * group + i);
  const RoundedGroup rounded = round_to_int8(fours);
  const uint start = int8_unit(gl_WorkGroupID.x, group / 2, units), side = group % 2;
  output_quads[start + 2 * side] = rounded.quads[0];
  output_quads[start + 2 * side + 1] = rounded.quads[1];
  output_quads[start + 4 + side] = floatBitsToUint(rounded.factors);
}

// Packing may cut bits off, so they are rounded first.
uvec2 nearest_halves(vec4 four) {
  const vec4 rounded = uintBitsToFloat(floatBitsToUint(four) + 0x1000 & ~0x1FFFu);
  return uvec2(packHalf2x16(rounded.xy), packHalf2x16(rounded.zw));
}

// The largest number lands between 2^14 and 2^15: none overflows, and those 2^28 times smaller still keep 11 bits.
void round_row_to_fp16(uint units) {
  const uint thread = thread_index();
  if (thread == 0) row_magnitude = 0;
  barrier();
  uint magnitude = 0;
  for (uint quad = thread; quad < 16 * units; quad += THREADS) {
    magnitude = largest_magnitude(magnitude, four_of_row(quad));
  }
  atomicMax(row_magnitude, magnitude);
  barrier();
  const uint scale_exponent = clamp(row_magnitude >> 23, 15, 254) - 14;
  const float inverse = uintBitsToFloat(254 - scale_exponent << 23);

  const uint start = fp16_unit(gl_WorkGroupID.x, 0, units), quads = FP16_UNIT_QUADS * units;
  for (uint quad = thread; quad < quads; quad += THREADS) {
    output_quads[start + quad] =
        uvec4(nearest_halves(four_of_row(2 * quad) * inverse), nearest_halves(four_of_row(2 * quad + 1) * inverse));
  }
  if (thread == 0) output_quads[start + quads] = uvec4(row_magnitude < INFINITE ? scale_exponent << 23 : ~0u);
}

void main() {
  const uint units = divide_up(width, 64);
  const uint group = gl_WorkGroupID.y * THREADS + thread_index();
  if (!TO_INT8) {
    round_row_to_fp16(units);
  } else if (group < 2 * units) {
    round_group_to_int8(group, units);
  }
}
