#include "workloads/bench/peaks.h"
#include "workloads/science/simd.h"

enum { CHAINS = 12 }; // Enough for two units with a latency of 6, and few enough for 16 registers.

static void triad(float *to, const float *from, size_t count) {
  for (size_t i = 0; i < count; i += FLOAT_LANES)
    floats_store(to + i, floats_fma(floats_load(from + i), floats_of(3), floats_load(to + i)));
}

#define UNROLLED _Pragma("GCC unroll 12")
#define DEFINE_CHAINS(vector, element)                                                                                 \
  static double vector##_chains(double factor, size_t rounds) {                                                        \
    vector values[CHAINS], by = vector##_of((element)factor), sum = {0};                                               \
    UNROLLED for (size_t c = 0; c < CHAINS; c++) values[c] = vector##_of((element)c);                                  \
    for (size_t round = 0; round < rounds; round++)                                                                    \
      UNROLLED for (size_t c = 0; c < CHAINS; c++) values[c] = vector##_fma(values[c], by, vector##_of(1));            \
    UNROLLED for (size_t c = 0; c < CHAINS; c++) sum += values[c];                                                     \
    return (double)vector##_sum(sum) * sizeof(element) / sizeof values;                                                \
  }
DEFINE_CHAINS(floats, float)
DEFINE_CHAINS(doubles, double)

const peak_loops SIMD_NAME(peak_loops) = {triad, {floats_chains, doubles_chains}, CHAINS * sizeof(floats)};
