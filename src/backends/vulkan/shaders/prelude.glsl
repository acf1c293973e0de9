// What every shader starts with. A shader is compiled once for each rung; SUBGROUP is defined on that rung.
#extension GL_EXT_control_flow_attributes : require
#ifdef SUBGROUP
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

// The one descriptor set of all kernels: Bindings in dispatch.h.
#define STEP_BINDING 0
#define INPUT_BINDING 1
#define OUTPUT_BINDING 2
#define RESIDUAL_BINDING 3
#define CACHE_BINDING 4
#define MATRICES_BINDING 5
#define VECTORS_BINDING 6
#define CODEBOOKS_BINDING 7
#define MAX_PARTS 3

layout(binding = INPUT_BINDING) readonly buffer Input { float inputs[]; };
layout(binding = INPUT_BINDING) readonly buffer InputQuads { vec4 input_quads[]; };
layout(binding = OUTPUT_BINDING) writeonly buffer Output { float outputs[]; };
layout(binding = VECTORS_BINDING) readonly buffer Vector { float at[]; } vectors[MAX_PARTS];

// Every index into an array of buffers passes through this. SwiftShader runs branches that no thread takes, with
// whatever its variables held, and follows such an index even then.
uint buffer_index(uint index) { return min(index, MAX_PARTS - 1); }
float vector_at(uint vector, uint index) { return vectors[buffer_index(vector)].at[index]; }

// The pipeline pins this size and asks for full subgroups, so thread_index() has no gaps.
layout(constant_id = 0) const uint SUBGROUP_SIZE = 1;

uint thread_index() {
#ifdef SUBGROUP
  return gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID;
#else
  return gl_LocalInvocationIndex;
#endif
}

uint divide_up(uint value, uint divisor) { return (value + divisor - 1) / divisor; }

// Inputs 4 * quad to 4 * quad + 3 of a row that is `width` wide; zeros past its end. When the caller knows that all
// four exist and are aligned, `whole` makes this one load.
vec4 four_inputs(uint row, uint quad, uint width, bool whole) {
  if (whole) return input_quads[row * (width / 4) + quad];
  const uint start = row * width, column = 4 * quad;
  vec4 four;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const float value = inputs[start + min(column + i, width - 1)];
    four[i] = column + i < width ? value : 0;
  }
  return four;
}

float add_dot(float sum, vec4 a, vec4 b) { return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum)))); }

vec4 unpack_halves(uint first, uint second) { return vec4(unpackHalf2x16(first), unpackHalf2x16(second)); }
