#pragma once

#include "backends/cpu/kernels/tile.h"

// Kernels that make one pass over a row.
namespace candor::cpu::CANDOR_ISA {

inline void rms_norm(const float* in, const float* scale, float epsilon, std::size_t count, float* out) {
  Floats squares{};
  for (std::size_t i = 0; i < count; i += lanes) {
    const Floats x = load_up_to(in + i, count - i);
    squares += x * x;
  }
  const float inverse_rms = 1 / std::sqrt(fold<Fold::sum>(squares) / static_cast<float>(count) + epsilon);
  for (std::size_t i = 0; i < count; i += lanes) {
    store_up_to(out + i, count - i, load_up_to(in + i, count - i) * inverse_rms * load_up_to(scale + i, count - i));
  }
}

inline void silu_gate(const float* gate, const float* up, std::size_t count, float* out) {
  for (std::size_t i = 0; i < count; i += lanes) {
    const Floats x = load_up_to(gate + i, count - i);
    store_up_to(out + i, count - i, x / (1 + exponential(-x)) * load_up_to(up + i, count - i));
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
