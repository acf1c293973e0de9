#include "base/processor.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__APPLE__)
#include "base/macos/sysctl.h"
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "base/disk.h"

namespace candor {

std::string program_stamp() { return file_stamp(program_path()); }

InstructionSets instruction_sets() {
  InstructionSets sets;
#if defined(__x86_64__)
  // Every processor with AVX2 and FMA has F16C too.
  sets.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  sets.avx512 = sets.avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512vl");
  sets.avx512_vnni = sets.avx512 && __builtin_cpu_supports("avx512vnni");
  // Clang 14 has no name for this one.
  unsigned eax = 0;
  unsigned unused = 0;
  sets.avx_vnni =
      sets.avx2 && __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0;
#elif defined(__APPLE__)
  sets.neon_dot_product = macos::number("hw.optional.arm.FEAT_DotProd") == 1U;
#elif defined(__aarch64__)
  sets.neon_dot_product = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
  return sets;
}

bool processor_is_zen5() {
#if defined(__x86_64__)
  unsigned signature = 0;
  unsigned unused = 0;
  __get_cpuid(1, &signature, &unused, &unused, &unused);
  const unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  return __builtin_cpu_is("amd") && family == 0x1a;
#else
  return false;
#endif
}

}  // namespace candor
