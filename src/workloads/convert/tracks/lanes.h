// Text sixteen bytes at a time, in the compiler's vectors, which are SSE2 or NEON. Cells are too short to gain from
// wider ones. These functions read up to 33 bytes past the text that they match, which a chunk's padding allows.
#ifndef LEVADA_CONVERT_TRACKS_LANES_H
#define LEVADA_CONVERT_TRACKS_LANES_H

#include "workloads/convert/tracks/tracks.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

enum { LANES = 16 };
typedef uint8_t lanes __attribute__((vector_size(LANES)));
typedef int8_t lane_flags __attribute__((vector_size(LANES))); // Each is 0 or -1, as a comparison gives.

static inline lanes lanes_load(const uint8_t *from) {
  lanes loaded;
  memcpy(&loaded, from, sizeof loaded);
  return loaded;
}

// A bit for each flag, the first lowest.
static inline uint32_t lanes_mask(lane_flags flags) {
#if defined(__x86_64__)
  return (uint32_t)_mm_movemask_epi8((__m128i)flags);
#else
  // The product gathers the top bits of eight bytes in its own top byte.
  uint64_t halves[2];
  memcpy(halves, &flags, sizeof halves);
  for (int half = 0; half < 2; half++) halves[half] = (halves[half] & 0x8080808080808080) * 0x0002040810204081 >> 56;
  return (uint32_t)(halves[0] | halves[1] << 8);
#endif
}

// A number as it will be written, but for its mark: ['-'] digits [mark digits], with no needless zero in front.
typedef struct plain_number {
  const uint8_t *start;
  uint32_t size;
  uint32_t sign, whole; // Their counts of bytes.
  uint8_t mark;         // 0 if there is none.
} plain_number;

enum { PLAIN_NUMBER_BYTES = 2 * LANES };

// Matches a plain number of under PLAIN_NUMBER_BYTES, whose mark is a point or `other_mark`.
static inline bool plain_number_match(const uint8_t *start, uint8_t other_mark, plain_number *out) {
  const uint32_t sign = *start == '-';
  const uint64_t digits =
      lanes_mask(lanes_load(start) - '0' < 10) | lanes_mask(lanes_load(start + LANES) - '0' < 10) << LANES | sign;
  const uint32_t point = __builtin_ctzll(~digits), whole = point - sign;
  *out = (plain_number){start, point, sign, whole, 0};
  if (start[point] == '.' || start[point] == other_mark) {
    out->mark = start[point];
    out->size = __builtin_ctzll(~digits & (~digits - 1));
    if (out->size == point + 1) return false;
  }
  return out->size < PLAIN_NUMBER_BYTES && (whole == 1 || (whole > 1 && start[sign] != '0'));
}

// Whether a coordinate's whole part is below its limit. The limit itself is left to the general code.
static inline bool plain_number_is_within(const plain_number *number, int role) {
  const uint8_t *digits = number->start + number->sign;
  if (role == ROLE_LATITUDE) return number->whole == 1 || (number->whole == 2 && digits[0] < '9');
  return number->whole < 3 || (number->whole == 3 && digits[0] == '1' && digits[1] < '8');
}

// Writes a number and a comma, and may spoil PLAIN_NUMBER_BYTES. Gives their end.
static inline uint8_t *plain_number_put(uint8_t *to, const plain_number *number) {
  memcpy(to, number->start, PLAIN_NUMBER_BYTES);
  to[number->sign + number->whole] = '.';
  to[number->size] = ',';
  return to + number->size + 1;
}

#endif
