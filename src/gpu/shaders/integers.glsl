// Multiplies a group of quantized weights by a group of int8 activations.
struct Integers {
  uint words[8];
  vec4 factors;  // Of weights, the two scales and the two offsets; of activations, as in quantized.glsl.
};

Integers activations_of(uvec4 low, uvec4 high, uvec4 factors) {
  return Integers(uint[](low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w), uintBitsToFloat(factors));
}

Integers integers_of(uint type, Group group) {
  Integers integers;
  [[unroll]] for (uint i = 0; i < 8; ++i) integers.words[i] = four_bytes(type, group, i);
  integers.factors = vec4(group.scales, group.offsets);
  return integers;
}

#ifdef INTEGER_DOT
// Floats within 2^22 of ORIGIN are one apart, and a dot product is below 2^20. So one that starts from ORIGIN's bits is
// the float ORIGIN + product without a conversion, and the multiply-add that scales it takes ORIGIN away again. That is
// exact if the device fuses the two, because a scale has at most 22 significant bits and ORIGIN two.
layout(constant_id = 11) const bool FROM_ORIGIN = false;
const float ORIGIN = 12582912.0;

float scaled_from_origin(int bits, float scale) {
  precise const float scaled = fma(intBitsToFloat(bits), scale, -ORIGIN * scale);
  return scaled;
}

float add_product(float sum, uint type, Integers weights, Integers activations) {
  ivec2 dots = ivec2(FROM_ORIGIN ? floatBitsToInt(ORIGIN) : 0);
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    dots[has_two_scales(type) ? i / 4 : 0] += dot_bytes(activations.words[i], weights.words[i]);
  }
  const vec4 w = weights.factors, a = activations.factors;
  if (FROM_ORIGIN) {
    sum = fma(scaled_from_origin(dots.x, w.x), a.x, sum);
    if (has_two_scales(type)) sum = fma(scaled_from_origin(dots.y, w.y), a.x, sum);
  } else {
    const float scaled = float(dots.x) * w.x;
    sum = fma(has_two_scales(type) ? fma(float(dots.y), w.y, scaled) : scaled, a.x, sum);
  }
  if (!has_offset(type)) return sum;
  return has_two_scales(type) ? fma(w.w, a.w, fma(w.z, a.z, sum)) : fma(w.z, a.y, sum);
}
#endif
