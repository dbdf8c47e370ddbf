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

#endif
