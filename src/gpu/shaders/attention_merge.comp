#version 450
// Joins the records that attention wrote for the splits of one query. A thread has a pair of dimensions and every
// eighth split, and asks for eight records at once. Grid: (heads * head width / 64, rows).
#include "prelude.glsl"
#include "activation.glsl"

layout(local_size_x = 256) in;

const uint PAIRS = 32;
const uint BANDS = gl_WorkGroupSize.x / PAIRS;
const uint AT_ONCE = 8;
const vec4 EMPTY = vec4(0, 0, -3e38, 0);

layout(binding = INPUT_BINDING) readonly buffer InputPairs { vec2 input_pairs[]; };

layout(push_constant) uniform Arguments {
  uint heads;
  uint head_width;
  uint splits;
  Columns gates;  // In the residual's binding; perhaps of no columns.
};

// A part of a softmax is two mixed values, the top score and the sum of the shares.
shared vec4 parts[gl_WorkGroupSize.x];

vec4 join(vec4 a, vec4 b) {
  const float top = max(a.z, b.z);
  const vec3 sums = a.xyw * exp2(a.z - top) + b.xyw * exp2(b.z - top);
  return vec4(sums.xy, top, sums.z);
}

void main() {
  const uint thread = thread_index(), head_pairs = head_width / 2, pieces = divide_up(head_pairs, PAIRS);
  const uint head = gl_WorkGroupID.x / pieces, query = gl_WorkGroupID.y * heads + head;
  const uint pair = gl_WorkGroupID.x % pieces * PAIRS + thread % PAIRS;

  vec4 part = EMPTY;
  for (uint first = 0; first < splits; first += AT_ONCE * BANDS) {
    [[unroll]] for (uint i = 0; i < AT_ONCE; ++i) {
      const uint split = first + i * BANDS + thread / PAIRS;
      const uint record = (query * splits + min(split, splits - 1)) * (head_pairs + 1);
      const vec4 loaded = vec4(input_pairs[record + min(pair, head_pairs)], input_pairs[record + head_pairs]);
      part = join(part, mix(EMPTY, loaded, bvec4(split < splits)));
    }
  }
  parts[thread] = part;
  barrier();
  if (thread >= PAIRS || pair >= head_pairs) return;

  [[unroll]] for (uint band = 1; band < BANDS; ++band) part = join(part, parts[band * PAIRS + thread]);
  [[unroll]] for (uint side = 0; side < 2; ++side) {
    const uint d = 2 * pair + side;
    float result = part[side] / part.w;
    if (gates.count != 0) result *= sigmoid(residuals[index_in(gates, gl_WorkGroupID.y, head * head_width + d)]);
    outputs[query * head_width + d] = result;
  }
}
