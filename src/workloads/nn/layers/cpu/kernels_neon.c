// NEON: products of 6 rows by 16 columns, in 24 of the 32 registers.
#include <stddef.h>

#if defined(__aarch64__)
#include <arm_neon.h>

#define KERNELS cpu_kernels_neon
enum { LANES = 4, VECTORS = 4 };

typedef float vec __attribute__((vector_size(16)));

static inline vec vec_splat(float x) { return vdupq_n_f32(x); }
static inline vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
static inline vec vec_sqrt(vec x) { return vsqrtq_f32(x); }
static inline vec vec_at_least(vec x, vec low) { return vmaxq_f32(x, low); }
static inline vec vec_at_most(vec x, vec high) { return vminq_f32(x, high); }

#include "workloads/nn/layers/cpu/few_of_four.h"
#include "workloads/nn/layers/cpu/kernels_body.h"
#endif
