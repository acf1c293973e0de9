#pragma once

#include "backends/cpu/kernels/tile.h"

// The gated delta rule over a strip of a head's columns, whose state stays in the L1 cache. One pass over the state
// serves a whole token: it writes the update, reads the result out, and already reads what the next key recalls.
namespace candor::cpu::CANDOR_ISA {

// Two vectors of the strip's columns from `first` on; `Whole` if they all exist.
template <bool Whole>
[[gnu::noinline]] void scan_columns(const ScanStrip& s, std::size_t first) {
  constexpr std::size_t vectors = 2;
  const std::size_t stride = Whole && lanes * vectors == ScanStrip::max_columns ? ScanStrip::max_columns : s.columns;
  const std::size_t key_width = s.key_width;
  std::size_t counts[vectors];
  for (std::size_t v = 0; v < vectors; ++v)
    counts[v] = Whole ? lanes : s.columns - std::min(s.columns, first + v * lanes);

  float* state = s.to + first;
  if (s.from == nullptr) {
    for (std::size_t k = 0; k < key_width; ++k)
      std::fill_n(state + k * stride, std::min(vectors * lanes, s.columns - first), 0.0F);
  }
  const float* before = s.from != nullptr ? s.from + first : state;
  Floats recalled[vectors] = {};
  for (std::size_t k = 0; k < key_width; ++k) {
    CANDOR_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      prefetch(before + k * stride + v * lanes + prefetch_distance_bytes / sizeof(float));
      recalled[v] += load_up_to(before + k * stride + v * lanes, counts[v]) * s.keys[k];
    }
  }

  for (std::size_t token = 0; token < s.tokens; ++token, before = state) {
    const float* query = s.queries + token * s.prepared_stride;
    const float* key = s.keys + token * s.prepared_stride;
    const float* next_key = token + 1 < s.tokens ? key + s.prepared_stride : key;
    const float decay = s.gates[token * s.prepared_stride];
    const float strength = s.gates[token * s.prepared_stride + 1];
    Floats corrections[vectors];
    Floats results[vectors];
    CANDOR_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      const Floats value = load_up_to(s.values + token * s.values_stride + first + v * lanes, counts[v]);
      corrections[v] = (value - decay * recalled[v]) * strength;
      results[v] = recalled[v] = Floats{};
    }
    for (std::size_t k = 0; k < key_width; ++k) {
      const float q = query[k];
      const float now = key[k];
      const float next = next_key[k];
      CANDOR_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) {
        const Floats memory = load_up_to(before + k * stride + v * lanes, counts[v]) * decay + corrections[v] * now;
        store_up_to(state + k * stride + v * lanes, counts[v], memory);
        results[v] += memory * q;
        recalled[v] += memory * next;
      }
    }
    CANDOR_UNROLL
    for (std::size_t v = 0; v < vectors; ++v)
      store_up_to(s.out + token * s.out_stride + first + v * lanes, counts[v], results[v]);
  }
}

inline void scan(const ScanStrip& strip) {
  for (std::size_t first = 0; first < strip.columns; first += 2 * lanes) {
    (strip.columns - first >= 2 * lanes ? scan_columns<true> : scan_columns<false>)(strip, first);
  }
}

}  // namespace candor::cpu::CANDOR_ISA
