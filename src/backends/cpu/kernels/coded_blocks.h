#pragma once

#include "backends/cpu/kernels/blocks.h"

// The weight types of quant/codebooks.h, as blocks.h describes a type. Each makes a 4-bit code for every weight, and
// one byte shuffle turns a vector of codes into their levels.
namespace candor::cpu::CANDOR_ISA {

using codebooks::grids;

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

// The rest have grids. Reading those takes most of their time, so they gain nothing by being unrolled.
template <const codebooks::Levels& Levels, unsigned Bits, std::size_t Size, std::size_t Parts = 1>
struct GridBlock : CodedBlock<Levels, Bits, Size, 8, Parts> {
  static constexpr bool tuned = false;

  // An entry has the codes of eight weights, and `signs` their fourth bits. Steps come in order, and an odd one takes
  // what the last one fetched: the compiler does not see that two gathers are alike.
  CANDOR_INLINE Words half_of_eight(const std::uint32_t* grid, Words index, Words signs, std::size_t step) const {
    if (step % 2 == 0) eight = gather(grid, index) | signs;
    return GridBlock::levels(nibbles(eight, step % 2));
  }
  CANDOR_INLINE static Words four(Words entry, Words signs, std::size_t step) {
    return GridBlock::levels(entry | nibbles(signs, step % 2));
  }

  mutable Words eight;
};

// Signs move to where a grid's entry lacks them. The product lays four copies of seven bits end to end.
CANDOR_INLINE Words seven_signs(Words bits) { return (bits & 0x7f) * 0x01020408U & 0x88888888U; }
CANDOR_INLINE Words eight_signs(Words bits) { return seven_signs(bits) | (bits & 0x80) << 24; }
CANDOR_INLINE Words even_signs(Words bits) {
  const Words seven = seven_signs(bits);
  return seven | (seven * 0x11111111U & 0x80000000U);  // This product counts them in its top bit.
}
CANDOR_INLINE Words same_signs(Words bit) { return -bit & 0x88888888U; }

CANDOR_INLINE Floats odd(Words s) { return to_floats(as<Ints>(2 * s + 1)); }

struct IQ3SBlock : GridBlock<codebooks::iq3_s_levels, 5, 110> {
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const Words index = field(2 * group, 8 * step, 8) | (field(16, 8 * group, 8) >> step & 1) << 8;
    return four(gather(grids.iq3_s.data(), index), eight_signs(word(18 + group) >> (step / 2 * 8)), step);
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    return lone_f16() * odd(field(26, 4 * group, 4));
  }
};

struct IQ3XXSBlock : GridBlock<codebooks::iq3_xxs_levels, 7, 98> {
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const Words index = field(2 * group, 8 * step, 8);
    return four(gather(grids.iq3_xxs.data(), index), even_signs(word(16 + group) >> (step / 2 * 7)), step);
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    return lone_f16() / 4 * odd(word(16 + group) >> 28);
  }
};

struct IQ2SBlock : GridBlock<codebooks::iq2_levels, 7, 82, 2> {
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const Words index = field(group, step / 2 * 8, 8) | (field(16, 8 * group, 8) >> (step / 2 * 2) & 3) << 8;
    return half_of_eight(grids.iq2_s.data(), index, eight_signs(word(8 + group) >> (step / 2 * 8)), step);
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t part) const {
    return lone_f16() / 8 * odd(field(18, 8 * group + 4 * part, 4));
  }
};

struct IQ2XSBlock : GridBlock<codebooks::iq2_levels, 7, 74, 2> {
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const Words both = field(2 * group, step / 2 * 16, 16);
    return half_of_eight(grids.iq2_xs.data(), both & 511, even_signs(both >> 9), step);
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t part) const {
    return lone_f16() / 8 * odd(field(16, 8 * group + 4 * part, 4));
  }
};

struct IQ2XXSBlock : GridBlock<codebooks::iq2_levels, 7, 66> {
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const Words index = field(2 * group, step / 2 * 8, 8);
    return half_of_eight(grids.iq2_xxs.data(), index, even_signs(word(2 * group + 1) >> (step / 2 * 7)), step);
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    return lone_f16() / 8 * odd(word(2 * group + 1) >> 28);
  }
};

struct IQ1SBlock : GridBlock<codebooks::iq1_levels, 5, 50> {
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const Words own = field(8, 16 * group, 16);
    const Words index = field(group, step / 2 * 8, 8) | (own >> (step / 2 * 3) & 7) << 8;
    return half_of_eight(grids.iq1.data(), index, same_signs(own >> 15), step);
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    return lone_f16() / 8 * odd(field(8, 16 * group + 12, 3));
  }
};

struct IQ1MBlock : GridBlock<codebooks::iq1_levels, 5, 56, 2> {
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const Words own = field(8, 16 * group, 16) >> (step / 2 * 4);
    const Words index = field(group, step / 2 * 8, 8) | (own & 7) << 8;
    return half_of_eight(grids.iq1.data(), index, same_signs(own >> 3 & 1), step);
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t part) const {
    const Words spread = (word(12) >> 12 & 0x000f000f) | (word(13) >> 4 & 0x0f000f00);
    const Floats whole = widen_f16(__builtin_convertvector(spread | spread >> 12, Halves));
    return whole / 8 * odd(field(12, group / 2 * 16 + group % 2 * 6 + 3 * part, 3));
  }
};

}  // namespace candor::cpu::CANDOR_ISA
