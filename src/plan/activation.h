#pragma once

namespace candor {

// A function of x that gates y. Where there is nothing to gate, y is 1.
enum class Activation {
  silu,          // x * sigmoid(x) * y
  gelu,          // x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2 * y
  exact_gelu,    // x * (1 + erf(x / sqrt(2))) / 2 * y
  sigmoid,       // sigmoid(x) * y
  tanh,          // tanh(x) * y
  clamped_silu,  // gpt-oss's: m * sigmoid(1.702 m) * (clamp(y, -7, 7) + 1), where m = min(x, 7)
};

}  // namespace candor
