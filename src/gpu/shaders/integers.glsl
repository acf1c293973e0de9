// Multiplies a group of quantized weights by a group of int8 activations.
struct Integers {
  uint words[8];
  vec4 factors;  // Of weights, the two scales and the two offsets; of activations, as in quantized.glsl.
};

Integers integers_of(uint type, Group group) {
  Integers integers;
  [[unroll]] for (uint i = 0; i < 8; ++i) integers.words[i] = four_bytes(type, group, i);
  integers.factors = vec4(group.scales, group.offsets);
  return integers;
}

#ifdef INTEGER_DOT
float add_product(float sum, uint type, Integers weights, Integers activations) {
  ivec2 dots = ivec2(0);
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    dots[has_two_scales(type) ? i / 4 : 0] += dot_bytes(activations.words[i], weights.words[i]);
  }
  const vec4 w = weights.factors, a = activations.factors;
  float scaled = float(dots.x) * w.x;
  if (has_two_scales(type)) scaled = fma(float(dots.y), w.y, scaled);
  sum = fma(scaled, a.x, sum);
  if (!has_offset(type)) return sum;
  return has_two_scales(type) ? fma(w.w, a.w, fma(w.z, a.z, sum)) : fma(w.z, a.y, sum);
}
#endif
