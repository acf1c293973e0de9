#pragma once

// The built-ins of AMD's compiler that Candor's prelude uses, for the processor. It goes in front of a kernel's source.
// The matrix instructions follow the tables of AMD's RDNA3 and RDNA4 instruction set guides.
#include "lanes.h"

static const Lanes* lanes;

#define asm(...)
#define amdgpu_flat_work_group_size(least, most) used
#define __builtin_amdgcn_workitem_id_x() lanes->thread
#define __builtin_amdgcn_workgroup_id_x() lanes->group_x
#define __builtin_amdgcn_workgroup_id_y() lanes->group_y
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_sched_barrier(mask)
#define __builtin_amdgcn_s_barrier() lanes->barrier()
#define __builtin_amdgcn_exp2f __builtin_exp2f
#define __builtin_amdgcn_rsqf(x) (1 / __builtin_sqrtf(x))
#define __builtin_amdgcn_cvt_pkrtz(low, high) (toward_zero(low) | toward_zero(high) << 16)
#define __builtin_amdgcn_readfirstlane(word) lanes->exchange({{word}}, __LINE__)[0].at[0]
#define __builtin_amdgcn_ds_bpermute(byte, word) \
  lanes->exchange({{word}}, __LINE__)[(byte) / 4 % lanes->wave_size].at[0]
#define __builtin_amdgcn_uicmp(a, b, not_equal) ballot(lanes->exchange({{(a) != (b)}}, __LINE__))
#define __builtin_amdgcn_sdot4(a, b, sum, clamps) dot(a, b, sum)
#define __builtin_amdgcn_sudot4(a_is_signed, a, b_is_signed, b, sum, clamps) dot(a, b, sum)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) multiply<_Float16, 16>(a, b, c, __LINE__)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c) multiply<_Float16, 8>(a, b, c, __LINE__)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(s, a, t, b, c, clamps) multiply<signed char, 16>(a, b, c, __LINE__)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(s, a, t, b, c, clamps) \
  multiply<signed char, 8>(a, b, c, __LINE__)

static unsigned toward_zero(float real) {
  const _Float16 nearest = real;
  return __builtin_bit_cast(unsigned short, nearest) - (__builtin_fabsf(nearest) > __builtin_fabsf(real));
}

static unsigned long ballot(const LaneWords* all) {
  unsigned long bits = 0;
  for (unsigned long lane = 0; lane < lanes->wave_size; ++lane) bits |= (unsigned long)all[lane].at[0] << lane;
  return bits;
}

static int dot(unsigned a, unsigned b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += (signed char)(a >> shift) * (signed char)(b >> shift);
  return sum;
}

// A lane has `count` numbers of each factor. On RDNA 3 that is all 16, and each half of the wave reads its own copy.
template <class Number, int count, class Factor, class Sums>
static Sums multiply(Factor a, Factor b, Sums sums, int line) {
  static_assert(sizeof a == count * sizeof(Number));
  LaneWords own;
  __builtin_memcpy(own.at, &a, sizeof a);
  __builtin_memcpy(own.at + 8, &b, sizeof b);
  const LaneWords* const all = lanes->exchange(own, line);
  const int half = lanes->thread % 32 / 16, column = lanes->thread % 16;
  for (int i = 0; i < 8; ++i) {
    const int row = count == 16 ? 2 * i + half : 8 * half + i;
    auto sum = +sums[i];
    for (int k = 0; k < 16; ++k) {
      const int first_lane = 16 * (count == 16 ? half : k / 8);
      sum += (decltype(sum))((const Number*)all[first_lane + row].at)[k % count] *
             (decltype(sum))((const Number*)(all[first_lane + column].at + 8))[k % count];
    }
    sums[i] = sum;
  }
  return sums;
}

template <class... Parameters>
static void call(void (*kernel)(Parameters...), const unsigned long* arguments) {
  const unsigned long* next = arguments;
  struct InOrder {
    InOrder(void (*function)(Parameters...), Parameters... values) { function(values...); }
  } in_order{kernel, (Parameters)*next++...};
}

template <class... Parameters>
static unsigned list_sizes(void (*)(Parameters...), unsigned* sizes) {
  ((*sizes++ = sizeof(Parameters)), ...);
  return sizeof...(Parameters);
}

#define EXPORT(kernel)                                                                       \
  extern "C" unsigned parameter_sizes(unsigned* sizes) { return list_sizes(kernel, sizes); } \
  extern "C" void run_thread(const Lanes* emulator, const unsigned long* arguments) {        \
    lanes = emulator;                                                                        \
    call(kernel, arguments);                                                                 \
  }
