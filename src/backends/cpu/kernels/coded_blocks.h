#pragma once

#include "backends/cpu/kernels/blocks.h"

// The weight types of quant/codebooks.h, as blocks.h describes a type. Each makes a 4-bit code for every weight, and
// one byte shuffle turns a vector of codes into their levels.
namespace candor::cpu::CANDOR_ISA {

constexpr ByteTable raise_levels(const codebooks::Levels& levels, int amount) {
  ByteTable raised{};
  for (std::size_t code = 0; code < raised.size(); ++code) raised[code] = levels[code] + amount;
  return raised;
}

// `Bits` hold every level once it is raised by half their range.
template <const codebooks::Levels& Levels, unsigned Bits, std::size_t Size, std::size_t Groups, std::size_t Parts = 1>
struct CodedBlock : PackedBlock<Size, Groups, FormOf<Bits, 1U << (Bits - 1), Parts>> {
  CANDOR_INLINE static Words levels(Words codes) {
    constexpr int half_range = 1 << (Bits - 1);
    static_assert(std::ranges::min(Levels) >= -half_range && std::ranges::max(Levels) < half_range);
    static constexpr ByteTable raised = raise_levels(Levels, half_range);
    return look_up(raised, codes);
  }
};

struct IQ4NLBlock : CodedBlock<codebooks::iq4_levels, 8, 18, 1> {
  CANDOR_INLINE Words quants(std::size_t /*group*/, std::size_t step) const {
    return levels(nibbles(word(step % 4), step / 4));
  }
  CANDOR_INLINE Floats scale(std::size_t /*group*/, std::size_t /*part*/) const { return lone_f16(); }
};

struct IQ4XSBlock : CodedBlock<codebooks::iq4_levels, 8, 136, 8> {
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    return levels(nibbles(word(2 + 4 * group + step % 4), step / 4));
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    const Words factor = field(1, 4 * group, 4) | (word(0) >> (12 + 2 * group) & 0x30);
    return paired_f16(0) * to_floats(as<Ints>(factor) - 32);
  }
};

struct MXFP4Block : CodedBlock<codebooks::fp4_levels, 5, 17, 1> {
  CANDOR_INLINE Words quants(std::size_t /*group*/, std::size_t step) const {
    return levels(nibbles(word(step % 4), step / 4));
  }
  // The two smallest scales, 2^-128 and 2^-127, become zero: as denormals they would be slow.
  CANDOR_INLINE Floats scale(std::size_t /*group*/, std::size_t /*part*/) const {
    return as<Floats>(larger(as<Ints>(lone_byte()) - 1, Ints{}) << 23);
  }
};

struct NVFP4Block : CodedBlock<codebooks::fp4_levels, 5, 36, 2, 2> {
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    return levels(nibbles(word(1 + 4 * group + step / 4 * 2 + step % 2), step / 2 % 2));
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t part) const {
    const Words e4m3 = field(0, 16 * group + 8 * part, 8);
    return 128 * widen_f16(__builtin_convertvector(e4m3 == 0x7f ? Words{} : (e4m3 & 0x7f) << 7, Halves));
  }
};

}  // namespace candor::cpu::CANDOR_ISA
