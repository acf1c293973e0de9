#if defined(__x86_64__)

#include <immintrin.h>

#include "backends/cpu/kernels/prelude.h"

#define CANDOR_ISA avx2
#define CANDOR_LANES 8
CANDOR_BEGIN_TARGET("avx2,fma,f16c")

#include "backends/cpu/kernels/vectors.h"

namespace candor::cpu::avx2 {

// 16 registers: a tile has 8 integer sums, and its float sums wait on the stack.
constexpr std::size_t tile_tokens = 4;
constexpr std::size_t attention_vectors = 2;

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
CANDOR_INLINE Words gather(const std::uint32_t* table, Words indices) {
  return as<Words>(_mm256_i32gather_epi32(reinterpret_cast<const int*>(table), as<__m256i>(indices), 4));
}

CANDOR_INLINE Ints sign_extend(const std::byte* bytes) { return as<Ints>(_mm256_cvtepi8_epi32(_mm_loadu_si64(bytes))); }

CANDOR_INLINE void finish_before_going_on(Floats& sum) { asm volatile("" : "+x"(sum) : : "memory"); }

// AVX2 multiplies bytes into sums of two that saturate at 16 bits. Narrow weights leave room to add several of those
// before widening. Eight-bit weights leave none, so they are centred and lend their sign to the activations.
template <unsigned Bits, unsigned ZeroPoint, std::size_t Steps>
class ByteDot {
 public:
  CANDOR_INLINE void start(std::uint32_t negative_sum) {
    wide_ = as<Ints>((Words{} + negative_sum) * (centred ? 0 : ZeroPoint));
  }

  CANDOR_INLINE void add(std::size_t step, Words weights, Words activations) {
    auto w = as<__m256i>(centred ? weights ^ 0x80808080U : weights);
    auto a = as<__m256i>(activations);
    if constexpr (centred) {
      a = _mm256_sign_epi8(a, w);
      w = _mm256_abs_epi8(w);
    }
    const auto pairs = as<Shorts>(_mm256_maddubs_epi16(w, a));
    narrow_ = step % steps_in_16_bits == 0 ? pairs : narrow_ + pairs;
    // Keeps the compiler from regrouping the sums, which would hold every product in a register at once.
    asm("" : "+x"(narrow_));
    if ((step + 1) % steps_in_16_bits == 0) {
      wide_ += as<Ints>(_mm256_madd_epi16(as<__m256i>(narrow_), _mm256_set1_epi16(1)));
      if constexpr (steps_in_16_bits < 8) asm("" : "+x"(wide_));
    }
  }

  CANDOR_INLINE Ints total() const { return wide_; }

 private:
  static constexpr bool centred = Bits == 8;
  static_assert(!centred || ZeroPoint == 128);
  static constexpr std::size_t steps_in_16_bits = centred ? 1 : std::min<std::size_t>(128 >> Bits, Steps);

  Ints wide_;
  Shorts narrow_{};
};

}  // namespace candor::cpu::avx2

#include "backends/cpu/kernels/table.h"

CANDOR_END_TARGET

const candor::cpu::Kernels& candor::cpu::avx2_kernels() {
  static constexpr Kernels kernels = CANDOR_KERNEL_TABLE("AVX2");
  return kernels;
}

#endif
