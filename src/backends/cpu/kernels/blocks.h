#pragma once

// The quantized weight types as the kernels see them: one block in each lane (see packing.h; quant/blocks.h has the
// layouts). Every type comes down to groups of 32 weights, each scale * (q - zero_point) + offset:
//
//   bytes, groups, bits, zero_point, has_offset
//   parts               how many scales a group has
//   quants(g, step)     q for weights 4 * step to 4 * step + 3 of group g, a byte each
//   scale(g, part), offset(g)
namespace candor::cpu::CANDOR_ISA {

inline constexpr std::size_t group_steps = group_columns / 4;
inline constexpr std::uint32_t each_byte = 0x01010101;

template <std::size_t BlockBytes>
struct PackedBlock {
  static constexpr std::size_t bytes = BlockBytes;

  CANDOR_INLINE Words word(std::size_t index) const { return load<Words>(start + (index * panel_rows + lane) * 4); }
  // The f16 that follows the words.
  CANDOR_INLINE Floats lone_f16() const {
    return widen_f16(load<Halves>(start + bytes / 4 * 4 * panel_rows + lane * 2));
  }
  // One of the two in the first word.
  CANDOR_INLINE Floats paired_f16(unsigned which) const {
    return widen_f16(__builtin_convertvector(word(0) >> (16 * which), Halves));
  }

  const std::byte* start;
  std::size_t lane;  // The first of the panel's rows that this vector covers.
};

// The nibbles of one half of each byte, as bytes.
CANDOR_INLINE Words nibbles(Words word, std::size_t half) { return word >> (4 * half) & 0xf * each_byte; }

// The `count` bits at `from` in each byte, moved to top up a nibble.
CANDOR_INLINE Words top_bits(Words word, std::size_t from, std::size_t count) {
  return (from < 4 ? word << (4 - from) : word >> (from - 4)) & (((1U << count) - 1) << 4) * each_byte;
}

// Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0.
template <unsigned Bits, bool Offset>
struct SmallBlock : PackedBlock<(Offset ? 4 : 2) + Bits * 4> {
  static constexpr std::size_t groups = 1, parts = 1;
  static constexpr unsigned bits = Bits, zero_point = Offset ? 0 : 1U << (Bits - 1);
  static constexpr bool has_offset = Offset;

  CANDOR_INLINE Words quants(std::size_t /*group*/, std::size_t step) const {
    constexpr std::size_t first = Offset ? 1 : 0;
    if constexpr (Bits == 8) return this->word(step) ^ 0x80 * each_byte;
    if constexpr (Bits == 4) return nibbles(this->word(first + step % 4), step / 4);
    // The product copies four adjacent bits to the fifth bit of four bytes; no two copies meet, so nothing carries.
    const Words fifth = (this->word(first) >> (4 * step) & 0xf) * 0x02040810U & 0x10 * each_byte;
    return nibbles(this->word(first + 1 + step % 4), step / 4) | fifth;
  }
  CANDOR_INLINE Floats scale(std::size_t /*group*/, std::size_t /*part*/) const {
    return Offset ? this->paired_f16(0) : this->lone_f16();
  }
  CANDOR_INLINE Floats offset(std::size_t /*group*/) const { return this->paired_f16(1); }
};

// Q4_K and Q5_K.
template <unsigned Bits>
struct GroupedBlock : PackedBlock<16 + Bits * 32> {
  static constexpr std::size_t groups = 8, parts = 1;
  static constexpr unsigned bits = Bits, zero_point = 0;
  static constexpr bool has_offset = true;

  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const Words low = nibbles(this->word((Bits == 5 ? 12 : 4) + group / 2 * group_steps + step), group % 2);
    return Bits == 5 ? low | top_bits(this->word(4 + step), group, 1) : low;
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t /*part*/) const {
    return this->paired_f16(0) * factor(group, 0);
  }
  CANDOR_INLINE Floats offset(std::size_t group) const { return -this->paired_f16(1) * factor(group, 1); }

  // `which` is 0 for the group's scale and 1 for its min.
  CANDOR_INLINE Floats factor(std::size_t group, std::size_t which) const {
    const Words own = this->word(1 + which);
    const Words four = group < 4 ? own & 0x3f * each_byte : nibbles(this->word(3), which) | top_bits(own, 6, 2);
    return to_floats(as<Ints>(four >> (group % 4 * 8) & 0xff));
  }
};

struct Q6KBlock : PackedBlock<210> {
  static constexpr std::size_t groups = 8, parts = 2;
  static constexpr unsigned bits = 6, zero_point = 32;
  static constexpr bool has_offset = false;

  CANDOR_INLINE Words quants(std::size_t group, std::size_t step) const {
    const std::size_t half = group / 4;
    return nibbles(word((half * 2 + group % 2) * group_steps + step), group % 4 / 2) |
           top_bits(word(32 + half * group_steps + step), group % 4 * 2, 2);
  }
  CANDOR_INLINE Floats scale(std::size_t group, std::size_t part) const {
    const std::size_t index = group * parts + part;
    return lone_f16() * to_floats(as<Ints>(word(48 + index / 4) << (24 - index % 4 * 8)) >> 24);
  }
};

// One group of `Block`, unpacked once for many tokens.
template <class Block>
struct UnpackedGroup {
  static constexpr std::size_t parts = Block::parts;
  static constexpr unsigned bits = Block::bits, zero_point = Block::zero_point;
  static constexpr bool has_offset = Block::has_offset;

  CANDOR_INLINE void unpack(const Block& block, std::size_t group) {
    CANDOR_UNROLL
    for (std::size_t step = 0; step < group_steps; ++step) words[step] = block.quants(group, step);
    CANDOR_UNROLL
    for (std::size_t part = 0; part < parts; ++part) factors[part] = block.scale(group, part);
    if constexpr (has_offset) factors[parts] = block.offset(group);
  }

  CANDOR_INLINE Words quants(std::size_t /*group*/, std::size_t step) const { return words[step]; }
  CANDOR_INLINE Floats scale(std::size_t /*group*/, std::size_t part) const { return factors[part]; }
  CANDOR_INLINE Floats offset(std::size_t /*group*/) const { return factors[parts]; }

  Words words[group_steps];
  Floats factors[parts + (has_offset ? 1 : 0)];
};

}  // namespace candor::cpu::CANDOR_ISA
