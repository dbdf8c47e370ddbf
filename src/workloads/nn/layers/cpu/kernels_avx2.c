// AVX2 with FMA: products of 6 rows by 16 columns, in 12 of the 16 registers.
#include <stddef.h>

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNELS cpu_kernels_avx2
enum { LANES = 8, VECTORS = 2 };

typedef float vec __attribute__((vector_size(32)));

static inline vec vec_splat(float x) { return _mm256_set1_ps(x); }
static inline vec vec_sqrt(vec x) { return _mm256_sqrt_ps(x); }
static inline vec vec_at_least(vec x, vec low) { return _mm256_max_ps(low, x); }
static inline vec vec_at_most(vec x, vec high) { return _mm256_min_ps(high, x); }

static inline __m256i first_lanes(size_t n) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

static inline vec vec_load_few(const float *from, size_t n) { return _mm256_maskload_ps(from, first_lanes(n)); }
static inline void vec_store_few(float *to, vec x, size_t n) { _mm256_maskstore_ps(to, first_lanes(n), x); }

// Left to choose among the instruction's three forms, GCC moves the sums from register to register, and spills some.
static inline vec vec_fma(vec a, vec b, vec c) {
  __asm__("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
}

#include "workloads/nn/layers/cpu/kernels_body.h"
#endif
