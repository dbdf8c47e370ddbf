// Part of kernels_body.h: what follows from an instruction set's few operations.
#ifndef LEVADA_NN_LAYERS_CPU_BODY_VECTORS_H
#define LEVADA_NN_LAYERS_CPU_BODY_VECTORS_H

#include "engine/base/sizes.h"
#include "workloads/nn/layers/cpu/kernels.h"

#include <math.h>

#ifdef LEVADA_SANITIZED // With a check at every access, inlined and unrolled loops take minutes to compile.
#define INLINE static inline
#define UNROLL
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif

// Calls `function(at, n, ...)` for each vector of `count` floats, with `n` a constant for all but a short last one.
#define EACH_VECTOR(count, function, ...)                                                                              \
  do {                                                                                                                 \
    size_t each_at = 0, each_end = (count);                                                                            \
    for (; each_at + LANES <= each_end; each_at += LANES) function(each_at, LANES, __VA_ARGS__);                       \
    if (each_at < each_end) function(each_at, each_end % LANES, __VA_ARGS__);                                          \
  } while (0)

typedef float loose_vec __attribute__((vector_size(sizeof(vec)), aligned(sizeof(float)), may_alias));
typedef int32_t mask __attribute__((vector_size(sizeof(vec))));
typedef uint32_t bits __attribute__((vector_size(sizeof(vec))));

// Of `n` floats, or a whole vector if there are more.
INLINE vec vec_load(const float *from, size_t n) {
  return n >= LANES ? (vec) * (const loose_vec *)from : vec_load_few(from, n);
}

INLINE void vec_store(float *to, vec x, size_t n) {
  if (n >= LANES)
    *(loose_vec *)to = x;
  else
    vec_store_few(to, x, n);
}

INLINE vec vec_pick(mask test, vec yes, vec no) { return (vec)((test & (mask)yes) | (~test & (mask)no)); }
INLINE vec vec_abs(vec x) { return (vec)((bits)x & 0x7FFFFFFFU); }
INLINE vec vec_clip(vec x, float low, float high) {
  return vec_at_most(vec_at_least(x, vec_splat(low)), vec_splat(high));
}
INLINE vec vec_scale_add(float scale, vec x, vec y) { return vec_fma(vec_splat(scale), x, y); }

// A NaN on either side wins. All ones are a NaN.
INLINE mask vec_is_nan(vec x) { return x != x; } // NOLINT(misc-redundant-expression)
INLINE vec vec_max(vec x, vec y) { return (vec)((mask)vec_at_least(x, y) | vec_is_nan(y)); }
INLINE vec vec_min(vec x, vec y) { return (vec)((mask)vec_at_most(x, y) | vec_is_nan(y)); }

// `x` in the first `n` lanes.
INLINE vec vec_first(vec x, size_t n, float others) {
  static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  if (n >= LANES) return x;
  mask lanes;
  __builtin_memcpy(&lanes, numbers, sizeof lanes);
  return vec_pick(lanes < (int32_t)n, x, vec_splat(others));
}

INLINE float vec_sum(vec x) {
  float sums[4] = {0};
  UNROLL for (size_t i = 0; i < LANES; i++) sums[i % 4] += x[i];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

#endif
