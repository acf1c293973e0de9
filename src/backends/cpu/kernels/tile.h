#pragma once

namespace candor::cpu::CANDOR_ISA {

// [Rows][Vectors * lanes] sums of a matrix product, kept in registers.
template <std::size_t Rows, std::size_t Vectors>
struct Tile {
  // Replaces what `out` holds, or adds to it.
  CANDOR_INLINE void write(float* out, std::size_t stride, bool adds) const {
    CANDOR_UNROLL
    for (std::size_t r = 0; r < Rows; ++r, out += stride) {
      CANDOR_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v)
        store(out + v * lanes, adds ? load<Floats>(out + v * lanes) + sums[r][v] : sums[r][v]);
    }
  }

  Floats sums[Rows][Vectors] = {};
};

inline constexpr std::size_t cache_line_bytes = 64;
// Far enough ahead to cover the latency of memory and to cross page boundaries, where the hardware stops. It is more
// than two blocks of a panel, because a Q6_K block is read from its end, where its scales are.
inline constexpr std::size_t prefetch_distance_bytes = 8192;

// Into the L2 cache, which can wait for more lines at once than the L1 can.
CANDOR_INLINE void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }
CANDOR_INLINE void prefetch_past_caches(const void* address) { __builtin_prefetch(address, 0, 0); }

}  // namespace candor::cpu::CANDOR_ISA
