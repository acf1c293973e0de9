// What matvec and matmul share. One dispatch computes up to three parts, each some rows of one matrix, of at most two
// weight types. When GATED, the two parts are the same rows of the gate and up matrices, and a workgroup takes both.
#include "matrix.glsl"

layout(constant_id = 1) const uint FIRST_TYPE = 0;
layout(constant_id = 2) const uint SECOND_TYPE = 0;
layout(constant_id = 3) const bool GATED = false;
layout(constant_id = 4) const uint COLUMNS = 64;

layout(binding = RESIDUAL_BINDING) readonly buffer Residual { float residuals[]; };

struct Part {
  uint first_tile;  // Beyond the grid for a part that is not there.
  uint rows;
  uint type;
  uint first_output;
  uint first_bias;  // NO_BIAS, or an index into the part's vector.
};
const uint NO_BIAS = ~0u;

layout(push_constant) uniform Arguments {
  uint tokens;
  uint output_width;
  uint has_residual;
  Part parts[MAX_PARTS];
};

uint part_of_workgroup() {
  if (GATED) return 0;
  return gl_WorkGroupID.y >= parts[2].first_tile ? 2 : gl_WorkGroupID.y >= parts[1].first_tile ? 1 : 0;
}

// Tokens past the end repeat the last, so that no thread has to branch.
vec4 four_activations(uint token, uint quad) {
  return four_inputs(min(token, tokens - 1), quad, COLUMNS, COLUMNS % UNIT_COLUMNS == 0);
}

float add_bias(uint part, uint row, float sum) {
  if (parts[part].first_bias == NO_BIAS) return sum;
  return sum + vector_at(part, parts[part].first_bias + row);
}

// `up` counts only when GATED.
void store_result(uint part, uint row, uint token, float sum, float up) {
  if (row >= parts[part].rows || token >= tokens) return;
  const uint index = token * output_width + parts[part].first_output + row;
  float result = add_bias(part, row, sum);
  if (GATED) {
    result = result / (1 + exp(min(-result, 80))) * add_bias(1, row, up);
  } else if (has_residual != 0) {
    result += residuals[index];
  }
  outputs[index] = result;
}
