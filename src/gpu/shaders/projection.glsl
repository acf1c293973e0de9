// What matvec and matmul share. One dispatch computes up to three parts, each some rows of one matrix, of at most two
// weight types. When GATED, the two parts are the same rows of the gate and up matrices, and a workgroup takes both.
//
// When ROUTED, a matrix is a stack of experts, a token is one of the choices of routes.glsl, and a workgroup's tokens
// all have one expert. Vectors: each part's bias; when ROUTED, from 2 on, each part's factors.
#include "activation.glsl"
#include "matrix.glsl"
#include "quantized.glsl"
#include "routes.glsl"

const uint NOT_GATED = ~0u;

layout(constant_id = 1) const uint FIRST_TYPE = 0;
layout(constant_id = 2) const uint SECOND_TYPE = 0;
layout(constant_id = 3) const uint ACTIVATION = NOT_GATED;
layout(constant_id = 4) const uint COLUMNS = 64;
layout(constant_id = 5) const bool ROUTED = false;

const bool GATED = ACTIVATION != NOT_GATED;
const uint UNITS = (COLUMNS + UNIT_COLUMNS - 1) / UNIT_COLUMNS;

struct Part {
  uint first_tile;  // Beyond the grid for a part that is not there.
  uint rows;
  uint type;
  uint first_output;
  uint first_bias;  // NO_BIAS, or an index into the part's vector.
  float factor;
};
const uint NO_BIAS = ~0u;

layout(push_constant) uniform Arguments {
  uint tokens;
  uint output_width;
  uint has_residual;
  uint first_expert, bound_experts;
  uint choices_per_input;
  uint parts_with_factors;  // A bit for each.
  Part parts[MAX_PARTS];
};

uint expert = 0;

// Whether this dispatch has the expert's matrix.
bool take_expert(uint index) {
  expert = index;
  return index - first_expert < bound_experts;
}

uint part_of_workgroup() {
  if (GATED || ROUTED) return 0;
  return gl_WorkGroupID.y >= parts[2].first_tile ? 2 : gl_WorkGroupID.y >= parts[1].first_tile ? 1 : 0;
}

uint first_panel() { return ROUTED ? (expert - first_expert) * divide_up(parts[0].rows, PANEL_ROWS) : 0; }

// Tokens past the end repeat the last, so that no thread has to branch.
uint input_row(uint token) { return ROUTED ? token / choices_per_input : min(token, tokens - 1); }

vec4 four_activations(uint row, uint quad) { return four_inputs(row, quad, COLUMNS, COLUMNS % UNIT_COLUMNS == 0); }

// What is still to be applied to a row's sums. The second of each is for the up matrix, and counts only when GATED.
struct Ending {
  vec2 factors, biases;
};

Ending ending_of(uint first_part, uint row) {
  Ending ending = Ending(vec2(1), vec2(0));
  [[unroll]] for (uint m = 0; m < (GATED ? 2 : 1); ++m) {
    const uint part = first_part + m, rows = parts[part].rows;
    ending.factors[m] = parts[part].factor;
    if (ROUTED && (parts_with_factors >> part & 1) != 0) ending.factors[m] *= vector_at(2 + part, expert);
    if (parts[part].first_bias != NO_BIAS) {
      ending.biases[m] = vector_at(part, parts[part].first_bias + expert * rows + min(row, rows - 1));
    }
  }
  return ending;
}

float finish(Ending ending, vec2 sums) {
  const vec2 ended = fma(sums, ending.factors, ending.biases);
  return GATED ? activate(ACTIVATION, ended.x, ended.y) : ended.x;
}

bool adds_residual() { return !GATED && !ROUTED && has_residual != 0; }

uint output_index(uint part, uint row, uint token) { return token * output_width + parts[part].first_output + row; }

// Needs no branch at the edges, so a thread can wait for many at once.
float residual_at(uint part, uint row, uint token) {
  return residuals[output_index(part, min(row, parts[part].rows - 1), min(token, tokens - 1))];
}

void store_result(uint part, uint row, uint token, float result) {
  if (row < parts[part].rows && token < tokens) outputs[output_index(part, row, token)] = result;
}
