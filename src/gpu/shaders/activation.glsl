// The functions of plan/activation.h, numbered as there. A NaN stays NaN, so that a fault before it still shows.
const uint SILU = 0, GELU = 1, EXACT_GELU = 2, SIGMOID = 3, TANH = 4, CLAMPED_SILU = 5;

float at_most(float x, float limit) { return x > limit ? limit : x; }

// Some drivers' exp() gives a number for NaN.
float sigmoid(float x) { return isnan(x) ? x : 1 / (1 + exp(min(-x, 80))); }

// The standard normal distribution function, within 1e-7: Abramowitz and Stegun, formula 7.1.26.
float normal_share(float x) {
  const float t = 1 / (1 + 0.3275911 * 0.7071067812 * abs(x));
  const float series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  const float tail = series * exp(-x * x / 2) / 2;
  return x < 0 ? tail : 1 - tail;
}

float activate(uint activation, float x, float y) {
  if (activation == SILU) return x * sigmoid(x) * y;
  if (activation == GELU) return x * sigmoid(2 * 0.7978845608 * (x + 0.044715 * x * x * x)) * y;
  if (activation == EXACT_GELU) return x * normal_share(x) * y;
  if (activation == SIGMOID) return sigmoid(x) * y;
  if (activation == TANH) return (2 * sigmoid(2 * x) - 1) * y;
  return at_most(x, 7) * sigmoid(1.702 * at_most(x, 7)) * (1 - at_most(-at_most(y, 7), 7));
}
