#pragma once

namespace candor::cpu::CANDOR_ISA {

// [Rows][Vectors * lanes] sums of a matrix product, kept in registers.
template <std::size_t Rows, std::size_t Vectors>
struct Tile {
  // Starts from what `source` holds, or from zero.
  CANDOR_INLINE Tile(const float* source, std::size_t stride, bool resume) {
    CANDOR_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      CANDOR_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v)
        sums[r][v] = resume ? load<Floats>(source + r * stride + v * lanes) : Floats{};
    }
  }

  CANDOR_INLINE void write(float* out, std::size_t stride) const {
    CANDOR_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      CANDOR_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v) store(out + r * stride + v * lanes, sums[r][v]);
    }
  }

  Floats sums[Rows][Vectors];
};

inline constexpr std::size_t cache_line_bytes = 64;
// Far enough ahead to cover the latency of memory, and to cross page boundaries, where the hardware stops.
inline constexpr std::size_t prefetch_distance_bytes = 3072;

CANDOR_INLINE void prefetch(const void* start, std::size_t bytes) {
  CANDOR_UNROLL
  for (std::size_t offset = 0; offset < bytes; offset += cache_line_bytes)
    __builtin_prefetch(static_cast<const std::byte*>(start) + offset);
}

}  // namespace candor::cpu::CANDOR_ISA
