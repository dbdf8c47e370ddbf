#include "engine/base/error.h"
#include "engine/device/cpu/cpu.h"

#include <stdlib.h>
#include <strings.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

static const char *const names[] = {
    [ISA_SCALAR] = "scalar", [ISA_AVX2] = "avx2", [ISA_AVX512] = "avx512", [ISA_NEON] = "neon"};

const char *cpu_isa_name(cpu_isa isa) { return names[isa]; }

static cpu_isa best_isa(void) {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return ISA_SCALAR;
  return __builtin_cpu_supports("avx512f") ? ISA_AVX512 : ISA_AVX2;
#elif defined(__aarch64__)
  return ISA_NEON;
#else
  return ISA_SCALAR;
#endif
}

levada_status cpu_isa_choose(cpu_isa *out_isa, levada_error *error) {
  cpu_isa best = *out_isa = best_isa();
  const char *wanted = getenv("LEVADA_ISA");
  if (!wanted || !*wanted) return LEVADA_OK;
  for (cpu_isa cap = ISA_SCALAR; cap <= ISA_NEON; cap++) {
    if (strcasecmp(wanted, names[cap]) != 0) continue;
    if ((cap == ISA_NEON) != (best == ISA_NEON))
      *out_isa = ISA_SCALAR; // Plain C is all that two architectures share.
    else if (cap < best)
      *out_isa = cap;
    return LEVADA_OK;
  }
  return levada_fail(error, LEVADA_INVALID, "LEVADA_ISA is '%.40s': expected scalar, avx2, avx512 or neon", wanted);
}

uint64_t cpu_flush_denormals(void) {
  uint64_t mode = 0;
#if defined(__x86_64__)
  mode = _mm_getcsr();
  cpu_restore_denormals(mode | 0x8040); // Flush-to-zero and denormals-are-zero.
#elif defined(__aarch64__)
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  cpu_restore_denormals(mode | 1U << 24); // FZ
#endif
  return mode;
}

void cpu_restore_denormals(uint64_t mode) {
#if defined(__x86_64__)
  _mm_setcsr((unsigned)mode);
#elif defined(__aarch64__)
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#else
  (void)mode;
#endif
}
