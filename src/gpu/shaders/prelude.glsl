// What every shader starts with. A shader is compiled once for each rung, whose name is then defined.
//
// The jit back end turns these shaders into C, and backends/jit/translate/translate.h says what it asks of them.
#extension GL_EXT_control_flow_attributes : require
#ifndef PLAIN
#define SUBGROUP 1  // The rungs above it have subgroups too.
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_vote : require
#endif
#if defined(COOPERATIVE_MATRIX) || defined(COOPERATIVE_INT8)
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#endif
#ifdef INTEGER_DOT
// OpSDot on packed bytes, by its numbers, because Debian 12's glslc lacks GL_EXT_integer_dot_product.
#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packed_dot(uint a, uint b, spirv_literal int format);

int dot_bytes(uint a, uint b) { return packed_dot(a, b, 0); }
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
#define MAX_VECTORS 4

layout(binding = INPUT_BINDING) readonly buffer Input { float inputs[]; };
layout(binding = INPUT_BINDING) readonly buffer InputQuads { vec4 input_quads[]; };
layout(binding = OUTPUT_BINDING) writeonly buffer Output { float outputs[]; };
layout(binding = RESIDUAL_BINDING) readonly buffer Residual { float residuals[]; };
layout(binding = VECTORS_BINDING) readonly buffer Vector { float at[]; } vectors[MAX_VECTORS];

// Every index into an array of buffers is clamped. SwiftShader runs branches that no thread takes, with whatever its
// variables held, and follows such an index even then.
uint buffer_index(uint index) { return min(index, MAX_PARTS - 1); }
float vector_at(uint vector, uint index) { return vectors[min(vector, MAX_VECTORS - 1)].at[index]; }

// Adjacent columns of a value whose rows are `stride` wide.
struct Columns {
  uint stride;
  uint first;
  uint count;
};

uint index_in(Columns columns, uint row, uint column) { return row * columns.stride + columns.first + column; }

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

// Numbers 4 * quad to 4 * quad + 3 of the `width` inputs from `start`; zeros past their end.
vec4 four_inputs_from(uint start, uint quad, uint width) {
  vec4 four;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const float value = inputs[start + min(4 * quad + i, width - 1)];
    four[i] = 4 * quad + i < width ? value : 0;
  }
  return four;
}

// The same for a row. When the caller knows that all four exist and are aligned, `whole` makes this one load.
vec4 four_inputs(uint row, uint quad, uint width, bool whole) {
  if (whole) return input_quads[row * (width / 4) + quad];
  return four_inputs_from(row * width, quad, width);
}

float add_dot(float sum, vec4 a, vec4 b) { return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum)))); }

vec4 unpack_halves(uint first, uint second) { return vec4(unpackHalf2x16(first), unpackHalf2x16(second)); }
