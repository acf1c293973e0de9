// What a translated kernel needs of HIP. It uses only the compiler's built-ins, so no header has to be parsed. The
// host defines GENERATION, which is 11 for gfx1151.
typedef unsigned Word;
typedef Word Pair __attribute__((ext_vector_type(2)));
typedef Word Quad __attribute__((ext_vector_type(4)));
typedef char* Address;
#define PAIR(x, y) Pair{x, y}
#define QUAD(x, y, z, w) Quad{x, y, z, w}

#define KERNEL(threads) extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads))) void
#define FUNCTION static inline __attribute__((device, always_inline))
#define GLOBAL
#define LOCAL
#define SHARED static __attribute__((shared))
#define RESTRICT __restrict__
#define THREAD __builtin_amdgcn_workitem_id_x()
#define GROUP_X __builtin_amdgcn_workgroup_id_x()
#define GROUP_Y __builtin_amdgcn_workgroup_id_y()
#define BARRIER()                                        \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
  __builtin_amdgcn_s_barrier();                          \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#define REJOIN
#define ATOMIC_ADD(word, value) __atomic_fetch_add(word, value, __ATOMIC_RELAXED)
#define ATOMIC_MAX(word, value) __atomic_fetch_max(word, value, __ATOMIC_RELAXED)
#define ATOMIC_SIGNED_MAX(word, value) ATOMIC_MAX((int*)word, (int)value)

#define AS_WORD(real) __builtin_bit_cast(Word, real)
#define AS_REAL(word) __builtin_bit_cast(float, word)
#define COUNT_BITS __builtin_popcount
#define IS_NAN __builtin_isnan
#define ROUND __builtin_rintf
#define FLOOR __builtin_floorf
#define ABS __builtin_fabsf
#define EXP(x) EXP2(x * 1.442695041f)
#define EXP2 __builtin_amdgcn_exp2f
#define LOG __builtin_logf
#define INVERSE_ROOT __builtin_amdgcn_rsqf
#define LEAST __builtin_fminf
#define MOST __builtin_fmaxf
#define FMA __builtin_fmaf

// The compiler loads arguments 16 at a time. Short of scalar registers, it reserves scratch memory for such a run, and
// then loads it again instead. Taken apart, they wait in the lanes of a vector register.
FUNCTION Word argument(Word word) {
  asm("" : "+s"(word));
  return word;
}

FUNCTION float rounded_product(float a, float b) {
#pragma clang fp contract(off)
  return a * b;
}

typedef _Float16 Halves __attribute__((ext_vector_type(2)));
FUNCTION float low_half(Word word) { return __builtin_bit_cast(_Float16, (unsigned short)word); }
FUNCTION float nearest_half(float real) { return (_Float16)real; }
FUNCTION Word pack_halves(float low, float high) { return __builtin_bit_cast(Word, __builtin_amdgcn_cvt_pkrtz(low, high)); }
FUNCTION Word round_halves(float low, float high) { return __builtin_bit_cast(Word, Halves{(_Float16)low, (_Float16)high}); }

#define SAME_IN_SUBGROUP __builtin_amdgcn_readfirstlane
#define OF_LANE(word, lane) __builtin_amdgcn_ds_bpermute(4 * lane, word)
#define ANY_LANE(condition) (__builtin_amdgcn_uicmp(condition, 0, 33) != 0)  // 33 is LLVM's "not equal".

#if GENERATION >= 11
#define DOT(a, b, sum) __builtin_amdgcn_sudot4(true, a, true, b, sum, false)
#else
#define DOT(a, b, sum) __builtin_amdgcn_sdot4(a, b, sum, false)
#endif

#if GENERATION == 11
#define LANE_NUMBERS 16
#define WMMA(name) __builtin_amdgcn_wmma_##name##_w32
#else
#define LANE_NUMBERS 8
#define WMMA(name) __builtin_amdgcn_wmma_##name##_w32_gfx12
#endif
typedef float RealSums __attribute__((ext_vector_type(8)));
typedef Word IntegerSums __attribute__((ext_vector_type(8)));
typedef Word HalvesFragment __attribute__((ext_vector_type(LANE_NUMBERS / 2)));
typedef Word BytesFragment __attribute__((ext_vector_type(LANE_NUMBERS / 4)));
typedef _Float16 WmmaHalves __attribute__((ext_vector_type(LANE_NUMBERS)));
typedef int WmmaBytes __attribute__((ext_vector_type(LANE_NUMBERS / 4)));
typedef int WmmaIntegers __attribute__((ext_vector_type(8)));
#define KEEP_ORDER() __builtin_amdgcn_sched_barrier(0)
#define FINISH(sums) asm("" : : "v"(sums))  // Without an output, it stays where it is.
#define MULTIPLY_HALVES(a, b, sums) \
  WMMA(f32_16x16x16_f16)(__builtin_bit_cast(WmmaHalves, a), __builtin_bit_cast(WmmaHalves, b), sums)
#define MULTIPLY_BYTES(a, b, sums)                                                                             \
  __builtin_bit_cast(IntegerSums, WMMA(i32_16x16x16_iu8)(true, __builtin_bit_cast(WmmaBytes, a), true,         \
                                                         __builtin_bit_cast(WmmaBytes, b),                     \
                                                         __builtin_bit_cast(WmmaIntegers, sums), false))
