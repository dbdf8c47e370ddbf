#include "workloads/science/level_set/front.h"

// The pixels of word `i` that are in a set, or have a neighbour there. `SET(j)` gives the set's word `j`.
#define NEAR(SET, i, stride)                                                                                           \
  (SET(i) | SET(i) << 1 | SET((i)-1) >> 63 | SET(i) >> 1 | SET((i) + 1) << 63 | SET((i) - (stride)) |                  \
   SET((i) + (stride)))
#define INSIDE(j) (at.region[j])
#define OUTSIDE(j) ((at.within[j] | at.beyond[j]) & ~at.region[j])
#define OUTSIDE_AND_BEYOND(j) (at.beyond[j] & ~at.region[j])

static bool step(front_place at, size_t words, uint64_t *restrict next) {
  uint64_t moved = 0;
  for (ptrdiff_t i = 0, stride = (ptrdiff_t)at.stride; i < (ptrdiff_t)words; i++) {
    next[i] = (at.within[i] & NEAR(INSIDE, i, stride)) | (at.beyond[i] & ~NEAR(OUTSIDE_AND_BEYOND, i, stride));
    moved |= next[i] ^ at.region[i];
  }
  return moved;
}

static void split(front_place at, size_t words, uint64_t *restrict strays, uint64_t *restrict grow_from,
                  uint64_t *restrict shrink_from) {
  for (ptrdiff_t i = 0, stride = (ptrdiff_t)at.stride; i < (ptrdiff_t)words; i++) {
    strays[i] = at.beyond[i] & at.region[i];
    grow_from[i] = NEAR(INSIDE, i, stride);
    shrink_from[i] = NEAR(OUTSIDE_AND_BEYOND, i, stride);
  }
}

typedef int8_t bytes __attribute__((vector_size(SIMD_BYTES)));

// All ones in a byte for each of the lowest bits that is set.
static inline bytes bytes_of_bits(uint64_t bits) {
#if SIMD_BYTES == 64
  return (bytes)_mm512_movm_epi8(bits);
#else
  longs copies = {0};
  for (size_t i = 0; i < DOUBLE_LANES; i++) copies[i] = (int64_t)((bits >> 8 * i & 255) * 0x0101010101010101U);
  return ((bytes)(copies & (int64_t)0x8040201008040201U) != 0);
#endif
}

static void paint(front_place at, size_t width, bool states, uint8_t *pixels) {
  uint8_t tail[64];
  for (ptrdiff_t i = 0, stride = (ptrdiff_t)at.stride; (size_t)i * 64 < width; i++) {
    uint8_t *to = (size_t)i < width / 64 ? pixels + 64 * i : tail;
    uint64_t inside = at.region[i], edge = states ? NEAR(INSIDE, i, stride) & NEAR(OUTSIDE, i, stride) : 0;
    for (size_t x = 0; x < 64; x += SIMD_BYTES) {
      bytes values = bytes_of_bits(inside >> x);
      if (states) values = (((bytes_of_bits(edge >> x) & 2) ^ 3) ^ values) - values;
      memcpy(to + x, &values, sizeof values);
    }
  }
  memcpy(pixels + width / 64 * 64, tail, width % 64);
}

const front_code SIMD_NAME(front_code) = {step, split, paint};
