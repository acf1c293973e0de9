// The arithmetic of matvec.comp on int8 activations.
#include "integers.glsl"

void prepare(uint types[2], uint first_token) {}

// There is room for whole workgroups of tokens, so those past the end need no test, and all have one base address.
Integers load_activations(uint first_token, uint t, uint unit, uint side) {
  const uint start = int8_unit(input_row(first_token), unit, UNITS) + int8_unit(t, 0, UNITS);
  return activations_of(quantized_quads[start + 2 * side], quantized_quads[start + 2 * side + 1],
                        quantized_quads[start + 4 + side]);
}

void add_unit(uint types[2], Row row, uint first_token, uint unit) {
  Integers weights[2][2];
  [[unroll]] for (uint side = 0; side < 2; ++side) {
    [[unroll]] for (uint m = 0; m < MATRICES; ++m) {
      weights[side][m] = integers_of(types[m], group_of(types, m, row, unit, side));
    }
  }
  [[unroll]] for (uint t = 0; t < TOKENS; ++t) {
    [[unroll]] for (uint side = 0; side < 2; ++side) {
      const Integers activations = load_activations(first_token, t, unit, side);
      [[unroll]] for (uint m = 0; m < MATRICES; ++m) {
        sums[m][t] = add_product(sums[m][t], types[m], weights[side][m], activations);
      }
    }
  }
}
