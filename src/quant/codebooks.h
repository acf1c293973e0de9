#pragma once

#include <array>
#include <cstdint>

// The constants of the weight types whose values are not evenly spaced. In all of them a weight comes down to a 4-bit
// code, which picks one of 16 levels. The FP4 levels are twice the E2M1 numbers of the OCP Microscaling specification;
// the rest are ggml's, as the `gguf` Python package 0.19.0 lists them in quants.py.
namespace candor::codebooks {

using Levels = std::array<std::int8_t, 16>;

inline constexpr Levels iq4_levels = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
inline constexpr Levels fp4_levels = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// For these a grid gives a code's low three bits, and a sign its fourth.
inline constexpr Levels iq3_s_levels = {1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15};
inline constexpr Levels iq3_xxs_levels = {4, 12, 20, 28, 36, 44, 52, 62, -4, -12, -20, -28, -36, -44, -52, -62};
inline constexpr Levels iq2_levels = {8, 25, 43, 0, 0, 0, 0, 0, -8, -25, -43};
// In eighths: -1, 0 and 1, shifted up by an eighth or, with the sign, down.
inline constexpr Levels iq1_levels = {-7, 1, 9, 0, 0, 0, 0, 0, -9, -1, 7};

// Byte i of an entry holds the code of weight i below and, except in the IQ3 grids, that of weight i + 4 above.
struct Grids {
  std::array<std::uint32_t, 512> iq3_s;
  std::array<std::uint32_t, 256> iq3_xxs;
  std::array<std::uint32_t, 1024> iq2_s;
  std::array<std::uint32_t, 512> iq2_xs;
  std::array<std::uint32_t, 256> iq2_xxs;
  std::array<std::uint32_t, 2048> iq1;
};

extern const Grids grids;

}  // namespace candor::codebooks
