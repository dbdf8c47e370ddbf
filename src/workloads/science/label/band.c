#include "workloads/science/label/band.h"

#include <float.h>
#include <math.h>

static const struct {
  uint32_t size_bytes;
  bool is_signed;
} types[] = {[LEVADA_F32] = {4, true},  [LEVADA_F64] = {8, true}, [LEVADA_I8] = {1, true},  [LEVADA_I16] = {2, true},
             [LEVADA_I32] = {4, true},  [LEVADA_I64] = {8, true}, [LEVADA_U8] = {1, false}, [LEVADA_U16] = {2, false},
             [LEVADA_U32] = {4, false}, [LEVADA_U64] = {8, false}};

static band nothing(levada_dtype dtype) {
  return (band){.span = UINT64_MAX, .element_bytes = types[dtype].size_bytes, .outside = true};
}

static band of_doubles(double low, double high) {
  double ends[] = {low == 0 ? -0.0 : low, high == 0 ? 0.0 : high};
  uint64_t keys[2];
  memcpy(keys, ends, sizeof keys);
  for (size_t i = 0; i < 2; i++) keys[i] ^= keys[i] >> 63 ? INT64_MAX : 0;
  return (band){keys[0], keys[1] - keys[0], INT64_MAX, 8, false};
}

static band of_floats(double low, double high) {
  if (low > FLT_MAX || high < -FLT_MAX) return nothing(LEVADA_F32);
  // In bits, since this thread may be flushing denormal numbers: keys count the floats, and 2^-149 is the least.
  int64_t keys[2];
  double ends[] = {fmax(low, -FLT_MAX), fmin(high, FLT_MAX)};
  for (size_t i = 0; i < 2; i++) {
    double size = fabs(ends[i]);
    bool negative = size == 0 ? i == 0 : ends[i] < 0;
    int exponent = size < FLT_MIN ? -126 : ilogb(size);
    double steps = ldexp(size, 23 - exponent);
    int64_t bits = ((int64_t)(exponent + 126) << 23) + (int64_t)(negative == (i == 0) ? floor(steps) : ceil(steps));
    keys[i] = negative ? -1 - bits : bits;
  }
  if (keys[0] > keys[1]) return nothing(LEVADA_F32);
  return (band){(uint64_t)keys[0], (uint64_t)(keys[1] - keys[0]), INT32_MAX, 4, false};
}

static uint64_t wrapped(double whole) { return whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole; }

band band_between(levada_dtype dtype, double low, double high) {
  if (dtype == LEVADA_F64) return of_doubles(low, high);
  if (dtype == LEVADA_F32) return of_floats(low, high);
  int digits = 8 * (int)types[dtype].size_bytes - types[dtype].is_signed;
  double beyond = ldexp(1, digits);
  low = fmax(ceil(low), types[dtype].is_signed ? -beyond : 0);
  high = floor(high);
  if (low > high || low >= beyond) return nothing(dtype);
  uint64_t last = high >= beyond ? UINT64_MAX >> (64 - digits) : wrapped(high);
  return (band){wrapped(low), last - wrapped(low), 0, types[dtype].size_bytes, false};
}

band band_not_zero(levada_dtype dtype) {
  band test = band_between(dtype, 0, 0);
  test.outside = true;
  return test;
}
