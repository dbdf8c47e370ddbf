// Vector code that is written once. A file named *_simd.c is compiled for each instruction set, and defines a table of
// its functions under SIMD_NAME(table). Its caller declares them with SIMD_DECLARE, and takes one with SIMD_PICK.
#ifndef LEVADA_SCIENCE_SIMD_H
#define LEVADA_SCIENCE_SIMD_H

#include "engine/device/cpu/cpu.h"

#include <string.h>

#ifdef __x86_64__
#define SIMD_DECLARE(type, name) extern const type name##_plain, name##_avx2, name##_avx512
#define SIMD_PICK(name, isa) ((isa) == ISA_AVX512 ? &name##_avx512 : (isa) == ISA_AVX2 ? &name##_avx2 : &name##_plain)
#else
#define SIMD_DECLARE(type, name) extern const type name##_plain
#define SIMD_PICK(name, isa) ((void)(isa), &name##_plain)
#endif

#ifndef SIMD_ISA
#define SIMD_ISA plain
#define SIMD_BYTES 16
#elif defined(__AVX512F__)
#define SIMD_BYTES 64
#else
#define SIMD_BYTES 32
#endif

#if SIMD_BYTES > 16
#include <immintrin.h>
#endif

#define SIMD_JOIN(name, isa) name##_##isa
#define SIMD_EXPAND(name, isa) SIMD_JOIN(name, isa)
#define SIMD_NAME(name) SIMD_EXPAND(name, SIMD_ISA)

enum { SIMD_MOST_BYTES = 64, FLOAT_LANES = SIMD_BYTES / 4, DOUBLE_LANES = SIMD_BYTES / 8 };

// They take C's operators. A comparison gives `ints` or `longs`, with all ones where it holds.
typedef float floats __attribute__((vector_size(SIMD_BYTES)));
typedef double doubles __attribute__((vector_size(SIMD_BYTES)));
typedef int32_t ints __attribute__((vector_size(SIMD_BYTES)));
typedef int64_t longs __attribute__((vector_size(SIMD_BYTES)));

// TYPE_load, TYPE_store, TYPE_of, TYPE_select and TYPE_sum. Memory need not be aligned.
#define SIMD_BASICS(vector, element, mask)                                                                             \
  static inline vector vector##_load(const element *from) {                                                            \
    vector value;                                                                                                      \
    memcpy(&value, from, sizeof value);                                                                                \
    return value;                                                                                                      \
  }                                                                                                                    \
  static inline void vector##_store(element to[], vector value) { memcpy(to, &value, sizeof value); }                  \
  static inline vector vector##_of(element value) { return value - (vector){0}; }                                      \
  static inline vector vector##_select(mask when, vector yes, vector no) {                                             \
    return (vector)(((mask)yes & when) | ((mask)no & ~when));                                                          \
  }                                                                                                                    \
  static inline element vector##_sum(vector value) {                                                                   \
    element sum = 0;                                                                                                   \
    for (size_t i = 0; i < SIMD_BYTES / sizeof sum; i++) sum += value[i];                                              \
    return sum;                                                                                                        \
  }
SIMD_BASICS(floats, float, ints)
SIMD_BASICS(doubles, double, longs)
SIMD_BASICS(ints, int32_t, ints)

// a * b + c, fused where the instruction set can.
#if SIMD_BYTES == 64
static inline floats floats_fma(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
static inline doubles doubles_fma(doubles a, doubles b, doubles c) { return _mm512_fmadd_pd(a, b, c); }
#elif SIMD_BYTES == 32
static inline floats floats_fma(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
static inline doubles doubles_fma(doubles a, doubles b, doubles c) { return _mm256_fmadd_pd(a, b, c); }
#else
static inline floats floats_fma(floats a, floats b, floats c) { return a * b + c; }
static inline doubles doubles_fma(doubles a, doubles b, doubles c) { return a * b + c; }
#endif

// Whether a comparison holds in any lane, and the lesser and the greater of numbers that are not NaN.
#if SIMD_BYTES == 64
static inline bool ints_any(ints when) { return _mm512_test_epi32_mask((__m512i)when, (__m512i)when); }
static inline floats floats_min(floats a, floats b) { return _mm512_min_ps(a, b); }
static inline floats floats_max(floats a, floats b) { return _mm512_max_ps(a, b); }
#elif SIMD_BYTES == 32
static inline bool ints_any(ints when) { return _mm256_movemask_ps((__m256)when); }
static inline floats floats_min(floats a, floats b) { return _mm256_min_ps(a, b); }
static inline floats floats_max(floats a, floats b) { return _mm256_max_ps(a, b); }
#else
static inline bool ints_any(ints when) { return ((longs)when)[0] | ((longs)when)[1]; }
static inline floats floats_min(floats a, floats b) { return floats_select(a < b, a, b); }
static inline floats floats_max(floats a, floats b) { return floats_select(a > b, a, b); }
#endif

// exp(-x) for x >= 0, to 2 units in the last place. An x beyond 87, or 708 for doubles, counts as that.
static inline floats floats_decay(floats x) {
  x = floats_min(x, floats_of(87));
  floats rounded = floats_fma(x, floats_of(-1.44269504F), floats_of(0x1.8p23F)), halvings = 0x1.8p23F - rounded;
  floats rest = floats_fma(halvings, floats_of(-2.12194440e-4F), floats_fma(halvings, floats_of(0.693359375F), -x));
  static const float series[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
  floats sum = floats_of(1.0F / 5040);
#pragma GCC unroll 7
  for (size_t i = 0; i < 7; i++) sum = floats_fma(sum, rest, floats_of(series[i]));
  return sum * (floats)((((ints)rounded + 127) & 255) << 23);
}

static inline doubles doubles_decay(doubles x) {
  x = doubles_select(x < 708, x, doubles_of(708));
  doubles rounded = doubles_fma(x, doubles_of(-1.4426950408889634), doubles_of(0x1.8p52));
  doubles halvings = 0x1.8p52 - rounded, rest = doubles_fma(halvings, doubles_of(0x1.62e42feep-1), -x);
  rest = doubles_fma(halvings, doubles_of(0x1.a39ef35793c76p-33), rest);
  doubles sum = doubles_of(1);
#pragma GCC unroll 13
  for (int term = 13; term > 0; term--) sum = doubles_fma(sum, rest * (1.0 / term), doubles_of(1));
  return sum * (doubles)((((longs)rounded + 1023) & 2047) << 52);
}

#endif
