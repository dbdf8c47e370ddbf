// The sums of ewald.cl on the host, with a point in each lane. A lane's result does not depend on the other lanes.
#include "engine/base/sizes.h"
#include "workloads/science/green/green.h"
#include "workloads/science/simd.h"

#undef LEVADA_FUNCTION
#define LEVADA_FUNCTION static inline __attribute__((always_inline))

typedef doubles real, wides;
typedef longs truth;
typedef uint64_t words __attribute__((vector_size(SIMD_BYTES)));

#define WIDE(number) number
#define WIDE_BLUR 1e-15
#define GREEN_CONSTANT const
#define GREEN_UNROLL _Pragma("GCC unroll 2")
#define real_of doubles_of
#define wides_of doubles_of
#define real_fma doubles_fma
#define real_select doubles_select
#define real_min wides_min
#define real_exp(value) doubles_decay(-(value))

// A sum with this is rounded to a whole number, which its lowest bits then hold.
#define ROUNDER 0x1.8p52

LEVADA_FUNCTION doubles wides_abs(doubles value) { return (doubles)((longs)value & INT64_MAX); }
LEVADA_FUNCTION doubles wides_min(doubles a, doubles b) { return doubles_select(a < b, a, b); }
LEVADA_FUNCTION doubles real_inverse(doubles value) { return 1 / value; }

LEVADA_FUNCTION bool truth_any(longs holds) { return ints_any((ints)holds); }

LEVADA_FUNCTION doubles wides_round(doubles value) {
#if SIMD_BYTES == 64
  return _mm512_roundscale_pd(value, _MM_FROUND_NO_EXC);
#elif SIMD_BYTES == 32
  return _mm256_round_pd(value, _MM_FROUND_NO_EXC);
#else
  return doubles_select(wides_abs(value) < 0x1p51, value + ROUNDER - ROUNDER, value);
#endif
}

LEVADA_FUNCTION doubles real_inverse_root(doubles value) {
  for (int lane = 0; lane < DOUBLE_LANES; lane++) value[lane] = sqrt(value[lane]);
  return 1 / value;
}

// Taylor's series of cos(x) if `lowest` is 0, or of sin(x) / x if it is 1. `square` is -x^2.
LEVADA_FUNCTION doubles half_series(doubles square, int lowest, int highest) {
  static const double inverse_factorials[] = {1.0,
                                              1.0,
                                              1.0 / 2,
                                              1.0 / 6,
                                              1.0 / 24,
                                              1.0 / 120,
                                              1.0 / 720,
                                              1.0 / 5040,
                                              1.0 / 40320,
                                              1.0 / 362880,
                                              1.0 / 3628800,
                                              1.0 / 39916800,
                                              1.0 / 479001600,
                                              1.0 / 6227020800,
                                              1.0 / 87178291200,
                                              1.0 / 1307674368000,
                                              1.0 / 20922789888000};
  doubles sum = doubles_of(inverse_factorials[highest]);
#pragma GCC unroll 8
  for (int power = highest - 2; power >= lowest; power -= 2)
    sum = doubles_fma(sum, square, doubles_of(inverse_factorials[power]));
  return sum;
}

LEVADA_FUNCTION void real_turn(doubles turns, doubles *cosine, doubles *sine) {
  turns -= wides_round(turns);
  doubles shifted = doubles_fma(turns, doubles_of(4), doubles_of(ROUNDER));
  doubles angle = doubles_fma(shifted - ROUNDER, doubles_of(-0.25), turns) * (2 * M_PI);
  doubles even = half_series(-angle * angle, 0, 16), odd = angle * half_series(-angle * angle, 1, 15);
  words quarters = (words)shifted;
  longs swapped = -(longs)(quarters & 1);
  *cosine = (doubles)((words)doubles_select(swapped, odd, even) ^ ((quarters + 1) >> 1 << 63));
  *sine = (doubles)((words)doubles_select(swapped, even, odd) ^ (quarters >> 1 << 63));
}

#include "workloads/science/green/faddeeva.cl"

#include "workloads/science/green/ewald.cl"

static size_t evaluate(const green_plan *plan, const double *points, double *values, size_t count) {
  for (size_t first = 0; first < count; first += DOUBLE_LANES) {
    size_t lanes = size_min(DOUBLE_LANES, count - first);
    double axes[3][DOUBLE_LANES];
    for (size_t lane = 0; lane < DOUBLE_LANES; lane++)
      for (size_t axis = 0; axis < 3; axis++) axes[axis][lane] = points[3 * (first + size_min(lane, lanes - 1)) + axis];
    green_place place = green_reduce(plan->cell, doubles_load(axes[0]), doubles_load(axes[1]), doubles_load(axes[2]));
    for (size_t lane = 0; lane < lanes; lane++)
      if (!(place.clear[lane] > 0)) return first + lane;
    complex_real value = green_sum(&plan->series, plan->space, plan->sources, (int)plan->source_count, plan->orders,
                                   (int)plan->order_count, place);
    for (size_t lane = 0; lane < lanes; lane++) {
      values[2 * (first + lane)] = value.re[lane] * plan->cell.split;
      values[2 * (first + lane) + 1] = value.im[lane] * plan->cell.split;
    }
  }
  return count;
}

static void erfcx(const faddeeva_series *series, double value[2]) {
  green_wave wave = {{value[0], value[1]}, {1, 0}};
  complex_real result = screened(series, wave, doubles_of(0), doubles_of(0));
  value[0] = result.re[0];
  value[1] = result.im[0];
}

const green_routines SIMD_NAME(green_routines) = {evaluate, erfcx};
