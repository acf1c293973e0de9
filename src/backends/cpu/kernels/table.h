#pragma once

// All the kernels, for one instruction set. Beside vectors.h, that must define:
//
//   tile_tokens, strip_vectors       the tile of a product with many tokens
//   stream_sums                      how many vectors of sums a product with few tokens may keep
//   attention_vectors                the width of attention's tiles
//   unrolls_blocks                   whether common types get code for each group of a block
//   widen_f16, narrow_f16, zero_extend, sign_extend, load_widened_bytes
//   look_up(table, codes)            table[code] for each byte
//   gather(table, indices)           table[index] for each lane
//   encode_sum(front, back)          one word for a sum of activations, given as the sums of the first two and of the
//   decode_sum(word)                 last two of each four; and that word's total in every lane
//   ByteDot<Bits, ZeroPoint, Steps>  sums (weight - ZeroPoint) * activation over the four bytes of each lane, for
//                                    unsigned weights of `Bits` bits and activations from -127 to 127: start() with
//                                    minus the sum of the activations to come, then add() for each of 4 or 8 steps

#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/float_matmul.h"
#include "backends/cpu/kernels/grid_blocks.h"
#include "backends/cpu/kernels/quantized_matmul.h"
#include "backends/cpu/kernels/rows.h"
#include "backends/cpu/kernels/scan.h"

namespace candor::cpu::CANDOR_ISA {

inline void multiply(const Product& product) {
  // clang-format off
  switch (product.type) {
    case WeightType::f32:     return multiply_floats<F32>(product);
    case WeightType::f16:     return multiply_floats<F16>(product);
    case WeightType::bf16:    return multiply_floats<BF16>(product);
    case WeightType::q4_0:    return multiply_quantized<SmallBlock<4, false>>(product);
    case WeightType::q4_1:    return multiply_quantized<SmallBlock<4, true>>(product);
    case WeightType::q5_0:    return multiply_quantized<SmallBlock<5, false>>(product);
    case WeightType::q5_1:    return multiply_quantized<SmallBlock<5, true>>(product);
    case WeightType::q8_0:    return multiply_quantized<SmallBlock<8, false>>(product);
    case WeightType::q2_k:    return multiply_quantized<Q2KBlock>(product);
    case WeightType::q3_k:    return multiply_quantized<Q3KBlock>(product);
    case WeightType::q4_k:    return multiply_quantized<GroupedBlock<4>>(product);
    case WeightType::q5_k:    return multiply_quantized<GroupedBlock<5>>(product);
    case WeightType::q6_k:    return multiply_quantized<Q6KBlock>(product);
    case WeightType::iq4_nl:  return multiply_quantized<IQ4NLBlock>(product);
    case WeightType::iq4_xs:  return multiply_quantized<IQ4XSBlock>(product);
    case WeightType::iq3_s:   return multiply_quantized<IQ3SBlock>(product);
    case WeightType::iq3_xxs: return multiply_quantized<IQ3XXSBlock>(product);
    case WeightType::iq2_s:   return multiply_quantized<IQ2SBlock>(product);
    case WeightType::iq2_xs:  return multiply_quantized<IQ2XSBlock>(product);
    case WeightType::iq2_xxs: return multiply_quantized<IQ2XXSBlock>(product);
    case WeightType::iq1_s:   return multiply_quantized<IQ1SBlock>(product);
    case WeightType::iq1_m:   return multiply_quantized<IQ1MBlock>(product);
    case WeightType::mxfp4:   return multiply_quantized<MXFP4Block>(product);
    case WeightType::nvfp4:   return multiply_quantized<NVFP4Block>(product);
  }
  // clang-format on
}

}  // namespace candor::cpu::CANDOR_ISA

#define CANDOR_KERNEL_TABLE(name)                                                                                 \
  {                                                                                                               \
    name, CANDOR_ISA::multiply, CANDOR_ISA::quantize, CANDOR_ISA::attend, CANDOR_ISA::norm, CANDOR_ISA::activate, \
        CANDOR_ISA::convolve, CANDOR_ISA::scan, CANDOR_ISA::narrow_to_f16, CANDOR_ISA::read                       \
  }
