#pragma once

#include "backends/cpu/kernels/tile.h"

// Kernels that make one pass over a row.
namespace candor::cpu::CANDOR_ISA {

inline void norm(const NormRun& run, const float* in, float* out) {
  const std::size_t count = run.count;
  if (run.centred) {
    Floats sums{};
    for (std::size_t i = 0; i < count; i += lanes) sums += load_up_to(in + i, count - i);
    const float mean = fold<Fold::sum>(sums) / static_cast<float>(count);
    for (std::size_t i = 0; i < count; i += lanes)
      store_up_to(out + i, count - i, load_up_to(in + i, count - i) - mean);
    in = out;
  }
  Floats squares{};
  for (std::size_t i = 0; i < count; i += lanes) {
    const Floats x = load_up_to(in + i, count - i);
    squares += x * x;
  }
  const float inverse_rms = 1 / std::sqrt(fold<Fold::sum>(squares) / static_cast<float>(count) + run.epsilon);
  for (std::size_t i = 0; i < count; i += lanes) {
    Floats x = load_up_to(in + i, count - i) * inverse_rms;
    if (run.scale != nullptr) x *= load_up_to(run.scale + i, count - i);
    if (run.bias != nullptr) x += load_up_to(run.bias + i, count - i);
    if (run.residual != nullptr) x += load_up_to(run.residual + i, count - i);
    store_up_to(out + i, count - i, x * run.factor);
  }
}

CANDOR_INLINE Floats sigmoid(Floats x) { return 1 / (1 + exponential(-x)); }
CANDOR_INLINE Floats at_most(Floats x, float limit) { return x > limit ? splat(limit) : x; }

// (1 + erf(x / sqrt(2))) / 2, within 1e-7, by formula 7.1.26 of Abramowitz and Stegun.
CANDOR_INLINE Floats normal_share_below(Floats x) {
  const Floats t = 1 / (1 + 0.3275911F * 0.70710678F * larger(x, -x));
  const Floats series =
      t * (0.254829592F + t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
  const Floats tail = series * exponential(-0.5F * x * x) / 2;
  return x < 0 ? tail : 1 - tail;
}

CANDOR_INLINE Floats activated(Activation activation, Floats x, Floats y) {
  switch (activation) {
    case Activation::silu:
      return x / (1 + exponential(-x)) * y;
    case Activation::gelu:  // (1 + tanh(z)) / 2 is sigmoid(2 z).
      return x * sigmoid(1.5957691216F * (x + 0.044715F * x * x * x)) * y;
    case Activation::exact_gelu:
      return x * normal_share_below(x) * y;
    case Activation::sigmoid:
      return sigmoid(x) * y;
    case Activation::tanh:
      return (2 * sigmoid(2 * x) - 1) * y;
    case Activation::clamped_silu:
      return at_most(x, 7) * sigmoid(1.702F * at_most(x, 7)) * (1 - at_most(-at_most(y, 7), 7));
  }
  return x;
}

inline void activate(const ActivationRun& run) {
  const auto [activation, in, gated, count, out, stretch] = run;
  const float shrink = 1 / stretch;
  for (std::size_t i = 0; i < count; i += lanes) {
    const Floats y = gated != nullptr ? load_up_to(gated + i, count - i) : splat(1);
    store_up_to(out + i, count - i, stretch * activated(activation, load_up_to(in + i, count - i) * shrink, y));
  }
}

inline void convolve(const ConvolutionRow& row) {
  for (std::size_t i = 0; i < row.count; i += lanes) {
    Floats sum{};
    for (std::size_t tap = 0; tap < row.taps; ++tap) {
      sum += load_up_to(row.inputs[tap] + i, row.count - i) *
             load_up_to(row.filters + tap * row.filter_stride + i, row.count - i);
    }
    store_up_to(row.out + i, row.count - i, activated(Activation::silu, sum, splat(1)));
  }
}

inline void narrow_to_f16(const float* in, std::size_t count, std::uint16_t* out) {
  for (std::size_t i = 0; i < count; i += lanes)
    store_up_to(out + i, count - i, narrow_f16(load_up_to(in + i, count - i)));
}

inline std::uint32_t read(const std::uint32_t* words, std::size_t count) {
  Words sums{};
  constexpr std::size_t line_words = cache_line_bytes / sizeof *words;
  for (std::size_t i = 0; i < count; i += line_words) {
    prefetch(words + i + prefetch_distance_bytes / sizeof *words);
    for (std::size_t j = 0; j < line_words; j += lanes) sums += load<Words>(words + i + j);
  }
  return fold<Fold::sum>(sums);
}

}  // namespace candor::cpu::CANDOR_ISA
