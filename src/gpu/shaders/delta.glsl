// What the kernels of the gated delta rule have in common. The decays come in the residual's binding.
// Vectors: the decays' biases, their rates, the strengths.
#include "activation.glsl"
#include "step.glsl"

layout(constant_id = 1) const uint KEY_WIDTH = 16;

layout(push_constant) uniform Arguments {
  uint key_heads;
  uint value_width;
  Columns decay_columns;
  Columns strength_columns;
  float epsilon;
  uint runs;
};

uint head_count() { return decay_columns.count; }

// Where they lie in the input.
uint row_start(uint row) { return row * (2 * key_heads * KEY_WIDTH + head_count() * value_width); }
uint query_start(uint row, uint head) { return row_start(row) + head % key_heads * KEY_WIDTH; }
uint key_start(uint row, uint head) { return query_start(row, head) + key_heads * KEY_WIDTH; }
uint value_start(uint row, uint head) { return row_start(row) + 2 * key_heads * KEY_WIDTH + head * value_width; }

// Vulkan's logarithm has only an absolute bound near 1, and a slow decay lives on the digits below that.
float softplus(float x) {
  const float e = exp(-abs(x));
  return max(x, 0) + (e < 0.05 ? e * (1 - e * (1.0 / 2 - e * (1.0 / 3 - e * (1.0 / 4 - e / 5)))) : log(1 + e));
}

float decay_of(uint row, uint head) {
  return exp(vector_at(1, head) * softplus(residuals[index_in(decay_columns, row, head)] + vector_at(0, head)));
}
float strength_of(uint row, uint head) { return sigmoid(vector_at(2, index_in(strength_columns, row, head))); }

// Keys and queries stay as they came, and are multiplied by these where they are used.
float key_factor(float squares) { return inversesqrt(squares + epsilon); }
float query_factor(float squares) { return inversesqrt((squares + epsilon) * float(KEY_WIDTH)); }
