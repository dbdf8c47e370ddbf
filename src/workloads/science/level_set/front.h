// Passes over planes of bits, for the CPU variant of `level-set`.
//
// A plane is rows of bits as in band.h, with a row and a word of zeros before and after them. The zeros that end each
// row part it from the next, so a pass takes any stretch of words, and `stride` is the words in a row.
#ifndef LEVADA_SCIENCE_FRONT_H
#define LEVADA_SCIENCE_FRONT_H

#include "workloads/science/simd.h"

// One word of each plane. `beyond` has the pixels that `within` has not.
typedef struct front_place {
  const uint64_t *within, *beyond, *region;
  size_t stride;
} front_place;

typedef struct front_code {
  // One round. Tells whether anything moved.
  bool (*step)(front_place at, size_t words, uint64_t *next);
  // Gives the region's pixels that are beyond the range, and the pixels at which each kind of flood starts.
  void (*split)(front_place at, size_t words, uint64_t *strays, uint64_t *grow_from, uint64_t *shrink_from);
  // Writes one row as a mask or as states.
  void (*paint)(front_place at, size_t width, bool states, uint8_t *pixels);
} front_code;
SIMD_DECLARE(front_code, front_code);

#endif
