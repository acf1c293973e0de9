// What a translated kernel needs of CUDA, which has all rungs but those of matrices.
typedef unsigned Word;
typedef uint2 Pair;
typedef uint4 Quad;
typedef char* Address;
#define PAIR make_uint2
#define QUAD make_uint4

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define RESTRICT __restrict__
#define THREAD threadIdx.x
#define GROUP_X blockIdx.x
#define GROUP_Y blockIdx.y
#define BARRIER __syncthreads
#define REJOIN
#define ATOMIC_ADD atomicAdd
#define ATOMIC_MAX atomicMax
#define ATOMIC_SIGNED_MAX(word, value) atomicMax((int*)word, (int)value)

#define AS_WORD __float_as_uint
#define AS_REAL __uint_as_float
#define COUNT_BITS __popc
#define IS_NAN isnan
#define ROUND rintf
#define FLOOR floorf
#define ABS fabsf
#define EXP __expf
#define EXP2 exp2f
#define LOG logf
#define INVERSE_ROOT rsqrtf
#define LEAST fminf
#define MOST fmaxf
#define FMA fmaf

FUNCTION Word argument(Word word) { return word; }
FUNCTION float rounded_product(float a, float b) { return __fmul_rn(a, b); }

// NVRTC has no type for halves without a header of the toolkit.
FUNCTION float low_half(Word word) {
  float real;
  asm("cvt.f32.f16 %0, %1;" : "=f"(real) : "h"((unsigned short)word));
  return real;
}

FUNCTION Word to_half(float real) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(real));
  return bits;
}

FUNCTION Word pack_halves(float low, float high) { return to_half(low) | to_half(high) << 16; }

#define SAME_IN_SUBGROUP(word) (word)
#define OF_LANE(word, lane) __shfl_sync(~0u, word, lane)
#define ANY_LANE(condition) (__any_sync(~0u, condition) != 0)
#define DOT(a, b, sum) __dp4a((int)a, (int)b, (int)sum)
