// AVX-512: products of 6 rows by 64 columns, in 24 of the 32 registers.
#include <stddef.h>

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNELS cpu_kernels_avx512
enum { LANES = 16, VECTORS = 4 };

typedef float vec __attribute__((vector_size(64)));

static inline vec vec_splat(float x) { return _mm512_set1_ps(x); }
static inline vec vec_sqrt(vec x) { return _mm512_sqrt_ps(x); }
static inline vec vec_at_least(vec x, vec low) { return _mm512_max_ps(low, x); }
static inline vec vec_at_most(vec x, vec high) { return _mm512_min_ps(high, x); }
static inline vec vec_load_few(const float *from, size_t n) { return _mm512_maskz_loadu_ps((1U << n) - 1, from); }
static inline void vec_store_few(float *to, vec x, size_t n) { _mm512_mask_storeu_ps(to, (1U << n) - 1, x); }

// Left to choose among the instruction's three forms, GCC moves the sums from register to register, and spills some.
static inline vec vec_fma(vec a, vec b, vec c) {
  __asm__("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
}

#include "workloads/nn/layers/cpu/kernels_body.h"
#endif
