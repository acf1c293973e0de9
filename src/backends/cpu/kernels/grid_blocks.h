#pragma once

#include "backends/cpu/kernels/coded_blocks.h"

// The coded types whose blocks hold indices into a grid of codes: IQ1, IQ2 and IQ3.
namespace candor::cpu::CANDOR_ISA {

using codebooks::grids;

// `Type` has:
//
//   grid                   entries, each with the codes of `EntryWeights` weights
//   index(group, entry)    where in the grid the group's entry of that number is
//   signs(group, eight)    the fourth bits of the codes of eight weights, placed as in an entry of eight
//   scale_unit()           the factor that the block's scales share
//
// Reading the grid takes most of the time, so these types gain nothing by being unrolled.
template <class Type, const codebooks::Levels& Levels, unsigned Bits, std::size_t Size, std::size_t EntryWeights,
          std::size_t Parts = 1>
struct GridBlock : CodedBlock<Levels, Bits, Size, 8, Parts> {
  static constexpr bool tuned = false;
  static constexpr std::size_t entries = group_columns / EntryWeights;

  // A gather may load its indices one by one, which is slow just after their store. So all are stored here, early.
  CANDOR_INLINE void open(const std::byte* block_start, std::size_t first_lane) {
    GridBlock::PackedBlock::open(block_start, first_lane);
    unit_ = self().scale_unit();
    CANDOR_KEEP_LOOP
    for (std::size_t group = 0; group < GridBlock::groups; ++group) {
      CANDOR_UNROLL
      for (std::size_t entry = 0; entry < entries; ++entry) indices_[group][entry] = self().index(group, entry);
    }
  }

  // Steps come in order. With entries of eight, an odd one takes what the last one fetched: the compiler does not see
  // that two gathers are alike.
  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const Words signs = self().signs(group, step / 2);
    if constexpr (EntryWeights == 4) {
      return GridBlock::levels(gather(Type::grid.data(), indices_[group][step]) | nibbles(signs, step % 2));
    } else {
      if (step % 2 == 0) fetched_ = gather(Type::grid.data(), indices_[group][step / 2]) | signs;
      return GridBlock::levels(nibbles(fetched_, step % 2));
    }
  }

 private:
  friend Type;
  GridBlock() = default;

  CANDOR_INLINE const Type& self() const { return static_cast<const Type&>(*this); }

  Words indices_[GridBlock::groups][entries];
  Floats unit_;
  mutable Words fetched_;
};

// Signs move to where a grid's entry lacks them. The product lays four copies of seven bits end to end.
CANDOR_INLINE Words seven_signs(Words bits) {
  std::uint32_t copies = 0x01020408;
  asm("" : "+r"(copies));  // Or the compiler makes five shifts and sums of the one product.
  return (bits & 0x7f) * copies & 0x88888888U;
}
CANDOR_INLINE Words eight_signs(Words bits) { return seven_signs(bits) | (bits & 0x80) << 24; }
CANDOR_INLINE Words even_signs(Words bits) {
  const Words seven = seven_signs(bits);
  return seven | (seven * 0x11111111U & 0x80000000U);  // This product counts them in its top bit.
}
CANDOR_INLINE Words same_signs(Words bit) { return -bit & 0x88888888U; }

CANDOR_INLINE Floats odd(Words s) { return to_floats(as<Ints>(2 * s + 1)); }

struct IQ3SBlock : GridBlock<IQ3SBlock, codebooks::iq3_s_levels, 5, 110, 4> {
  static constexpr const auto& grid = grids.iq3_s;
  CANDOR_INLINE Words index(std::size_t group, std::size_t entry) const {
    return field(2 * group, 8 * entry, 8) | (field(16, 8 * group, 8) >> entry & 1) << 8;
  }
  CANDOR_INLINE Words signs(std::size_t group, std::size_t eight) const {
    return eight_signs(word(18 + group) >> (8 * eight));
  }
  CANDOR_INLINE Floats scale_unit() const { return lone_f16(); }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    return unit_ * odd(field(26, 4 * group, 4));
  }
};

struct IQ3XXSBlock : GridBlock<IQ3XXSBlock, codebooks::iq3_xxs_levels, 7, 98, 4> {
  static constexpr const auto& grid = grids.iq3_xxs;
  CANDOR_INLINE Words index(std::size_t group, std::size_t entry) const { return field(2 * group, 8 * entry, 8); }
  CANDOR_INLINE Words signs(std::size_t group, std::size_t eight) const {
    return even_signs(word(16 + group) >> (7 * eight));
  }
  CANDOR_INLINE Floats scale_unit() const { return lone_f16() / 4; }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    return unit_ * odd(word(16 + group) >> 28);
  }
};

struct IQ2SBlock : GridBlock<IQ2SBlock, codebooks::iq2_levels, 7, 82, 8, 2> {
  static constexpr const auto& grid = grids.iq2_s;
  CANDOR_INLINE Words index(std::size_t group, std::size_t entry) const {
    return field(group, 8 * entry, 8) | (field(16, 8 * group, 8) >> (2 * entry) & 3) << 8;
  }
  CANDOR_INLINE Words signs(std::size_t group, std::size_t eight) const {
    return eight_signs(word(8 + group) >> (8 * eight));
  }
  CANDOR_INLINE Floats scale_unit() const { return lone_f16() / 8; }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t part) const {
    return unit_ * odd(field(18, 8 * group + 4 * part, 4));
  }
};

struct IQ2XSBlock : GridBlock<IQ2XSBlock, codebooks::iq2_levels, 7, 74, 8, 2> {
  static constexpr const auto& grid = grids.iq2_xs;
  CANDOR_INLINE Words index(std::size_t group, std::size_t entry) const { return field(2 * group, 16 * entry, 9); }
  CANDOR_INLINE Words signs(std::size_t group, std::size_t eight) const {
    return even_signs(field(2 * group, 16 * eight + 9, 7));
  }
  CANDOR_INLINE Floats scale_unit() const { return lone_f16() / 8; }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t part) const {
    return unit_ * odd(field(16, 8 * group + 4 * part, 4));
  }
};

struct IQ2XXSBlock : GridBlock<IQ2XXSBlock, codebooks::iq2_levels, 7, 66, 8> {
  static constexpr const auto& grid = grids.iq2_xxs;
  CANDOR_INLINE Words index(std::size_t group, std::size_t entry) const { return field(2 * group, 8 * entry, 8); }
  CANDOR_INLINE Words signs(std::size_t group, std::size_t eight) const {
    return even_signs(word(2 * group + 1) >> (7 * eight));
  }
  CANDOR_INLINE Floats scale_unit() const { return lone_f16() / 8; }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    return unit_ * odd(word(2 * group + 1) >> 28);
  }
};

struct IQ1SBlock : GridBlock<IQ1SBlock, codebooks::iq1_levels, 5, 50, 8> {
  static constexpr const auto& grid = grids.iq1;
  CANDOR_INLINE Words index(std::size_t group, std::size_t entry) const {
    return field(group, 8 * entry, 8) | (field(8, 16 * group, 16) >> (3 * entry) & 7) << 8;
  }
  CANDOR_INLINE Words signs(std::size_t group, std::size_t /*eight*/) const {
    return same_signs(field(8, 16 * group + 15, 1));
  }
  CANDOR_INLINE Floats scale_unit() const { return lone_f16() / 8; }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    return unit_ * odd(field(8, 16 * group + 12, 3));
  }
};

struct IQ1MBlock : GridBlock<IQ1MBlock, codebooks::iq1_levels, 5, 56, 8, 2> {
  static constexpr const auto& grid = grids.iq1;
  CANDOR_INLINE Words index(std::size_t group, std::size_t entry) const {
    return field(group, 8 * entry, 8) | (field(8, 16 * group, 16) >> (4 * entry) & 7) << 8;
  }
  CANDOR_INLINE Words signs(std::size_t group, std::size_t eight) const {
    return same_signs(field(8, 16 * group, 16) >> (4 * eight + 3) & 1);
  }
  CANDOR_INLINE Floats scale_unit() const {
    const Words spread = (word(12) >> 12 & 0x000f000f) | (word(13) >> 4 & 0x0f000f00);
    return widen_f16(__builtin_convertvector(spread | spread >> 12, Halves)) / 8;
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t part) const {
    return unit_ * odd(field(12, group / 2 * 16 + group % 2 * 6 + 3 * part, 3));
  }
};

}  // namespace candor::cpu::CANDOR_ISA
