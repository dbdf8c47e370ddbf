// Turning a row of pixels into a row of bits, which say whose values lie in a band.
#ifndef LEVADA_SCIENCE_BAND_H
#define LEVADA_SCIENCE_BAND_H

#include "workloads/science/simd.h"

#include <levada/tensors.h>

// One test for every dtype, in wrapping integers of the element's size. An element's key is its bits, with those of
// `flip` inverted if the top one is set, which puts floating-point numbers in order. It passes if key - low <= span, or
// with `outside`, if not.
typedef struct band {
  uint64_t low, span, flip;
  uint32_t element_bytes, outside;
} band;

// The values from `low` to `high`, both included, compared without rounding.
band band_between(levada_dtype dtype, double low, double high);
band band_not_zero(levada_dtype dtype);

// A row of bits has its first pixel in the lowest bit, and ends with at least one bit that is no pixel and is 0.
static inline size_t bit_row_words(size_t width) { return width / 64 + 1; }

typedef struct band_code {
  void (*pack)(const band *test, const void *pixels, size_t width, size_t rows, uint64_t *bits);
} band_code;
SIMD_DECLARE(band_code, band_code);

#endif
