// Rounds a group of activations to int8, as quantized.glsl describes.
struct RoundedGroup {
  uvec4 quads[2];
  vec4 factors;
};

// As bits, which order magnitudes as floats do and put NaN above all.
uint largest_magnitude(uint so_far, vec4 four) {
  const uvec4 bits = floatBitsToUint(four) & 0x7FFFFFFF;
  return max(max(so_far, max(bits.x, bits.y)), max(bits.z, bits.w));
}

RoundedGroup round_to_int8(vec4 fours[8]) {
  uint magnitude = 0;
  [[unroll]] for (uint i = 0; i < 8; ++i) magnitude = largest_magnitude(magnitude, fours[i]);
  const float largest = uintBitsToFloat(magnitude);
  const float inverse = largest > 1e-30 ? 127 / largest : 0;
  const float scale = largest * (1.0 / 127);

  uvec4 quads[2];
  vec2 sums = vec2(0);
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    const vec4 steps = roundEven(fours[i] * inverse);
    const uvec4 bytes = uvec4(ivec4(steps)) & 255;
    quads[i / 4][i % 4] = bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
    sums[i / 4] += steps.x + steps.y + steps.z + steps.w;
  }
  return RoundedGroup(quads, scale * vec4(1, sums.x + sums.y, sums));
}
