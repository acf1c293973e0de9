// What a translated kernel needs of OpenCL C 1.2, which has only the plain rung.
typedef uint Word;
typedef uint2 Pair;
typedef uint4 Quad;
typedef __global char* Address;
#define PAIR(x, y) (Pair)(x, y)
#define QUAD(x, y, z, w) (Quad)(x, y, z, w)

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define RESTRICT restrict
#define THREAD (Word)get_local_id(0)
#define GROUP_X (Word)get_group_id(0)
#define GROUP_Y (Word)get_group_id(1)
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
// Where a barrier can be skipped, PoCL copies what follows once for each way into it, and then sends all threads the way
// of the first. A statement that cannot be removed keeps the ways from one barrier together.
#ifdef POCL_DEVICE_ADDRESS_BITS
#define REJOIN __asm__ volatile("")
#else
#define REJOIN
#endif
#define ATOMIC_ADD atomic_add
#define ATOMIC_MAX atomic_max
#define ATOMIC_SIGNED_MAX(word, value) atomic_max((__local int*)word, (int)value)

#define AS_WORD as_uint
#define AS_REAL as_float
#define COUNT_BITS popcount
#define IS_NAN isnan
#define ROUND rint
#define FLOOR floor
#define ABS fabs
#define EXP exp
#define EXP2 exp2
#define LOG log
#define INVERSE_ROOT rsqrt
#define LEAST fmin
#define MOST fmax
// Rusticl's fma() is a long routine.
#define FMA(a, b, c) (a * b + c)

Word argument(Word word) { return word; }

float rounded_product(float a, float b) {
#pragma OPENCL FP_CONTRACT OFF
  return a * b;
}

float low_half(Word word) {
  const ushort bits = word;
  return vload_half(0, (const half*)&bits);
}

Word pack_halves(float low, float high) {
  Word word;
  vstore_half2_rte((float2)(low, high), 0, (half*)&word);
  return word;
}
