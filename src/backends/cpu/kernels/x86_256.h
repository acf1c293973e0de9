#pragma once

#include "backends/cpu/kernels/vectors.h"

// What the two instruction sets with 256-bit vectors have in common: all but the dot product.
namespace candor::cpu::CANDOR_ISA {

// 16 registers: a tile has 8 integer sums, and its float sums wait on the stack.
constexpr std::size_t tile_tokens = 4;
constexpr std::size_t strip_vectors = 2;
constexpr std::size_t stream_sums = 4;
constexpr std::size_t attention_vectors = 2;
constexpr bool unrolls_blocks = true;

CANDOR_INLINE Floats widen_f16(Halves halves) { return _mm256_cvtph_ps(as<__m128i>(halves)); }
CANDOR_INLINE Halves narrow_f16(Floats floats) {
  return as<Halves>(_mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
}
CANDOR_INLINE Words zero_extend(Halves halves) { return as<Words>(_mm256_cvtepu16_epi32(as<__m128i>(halves))); }
CANDOR_INLINE Words load_widened_bytes(const std::byte* bytes) {
  return as<Words>(_mm256_cvtepu8_epi32(_mm_loadu_si64(bytes)));
}

CANDOR_INLINE Words look_up(const ByteTable& table, Words codes) {
  return as<Words>(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(&table)), as<__m256i>(codes)));
}

// Lanes `First` to `First + Count - 1`, by loads and blends: on Zen 3 they take less time than the gather instruction.
template <int First = 0, int Count = lanes>
CANDOR_INLINE Words gather(const std::uint32_t* table, const Words& indices) {
  if constexpr (Count == 1) {
    return Words{} + table[indices[First]];
  } else {
    constexpr int half = Count / 2;
    const auto front = as<__m256i>(gather<First, half>(table, indices));
    const auto back = as<__m256i>(gather<First + half, half>(table, indices));
    return as<Words>(_mm256_blend_epi32(front, back, ((1 << half) - 1) << (First + half)));
  }
}

CANDOR_INLINE Ints sign_extend(const std::byte* bytes) { return as<Ints>(_mm256_cvtepi8_epi32(_mm_loadu_si64(bytes))); }

CANDOR_INLINE void finish_before_going_on(Floats& sum) { asm volatile("" : "+x"(sum) : : "memory"); }

}  // namespace candor::cpu::CANDOR_ISA
