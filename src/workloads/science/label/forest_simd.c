#include "workloads/science/label/forest.h"

#define INLINE static inline __attribute__((always_inline))

INLINE size_t ones(uint64_t bits) { return (size_t)__builtin_popcountll(bits); }

// The lowest bit that is set, and all below it.
INLINE uint64_t through_lowest(uint64_t bits) { return bits ^ (bits - 1); }

// Where the runs of a word start. `before` is the word to its left.
INLINE uint64_t starts_of(uint64_t word, uint64_t before) { return word & ~(word << 1 | before >> 63); }

// A word of a row, with the word above it.
typedef struct meeting {
  uint64_t own, above;
  uint64_t starts, starts_above;
  uint64_t contacts; // A bit for each pair of runs that touch, where the later of them starts.
} meeting;

// Moves on by a word. Runs touch by a corner if they overlap once each is a pixel longer.
INLINE void meet(meeting *at, uint64_t own, uint64_t above, uint64_t corners) {
  uint64_t moved = own << 1 | at->own >> 63, moved_above = above << 1 | at->above >> 63;
  uint64_t starts = own & ~moved, starts_above = above & ~moved_above;
  *at = (meeting){own, above, starts, starts_above,
                  (starts & (above | (moved_above & corners))) | (starts_above & (own | (moved & corners)))};
}

INLINE uint32_t find(uint32_t *parents, uint32_t label) {
  for (uint32_t parent = parents[label], next; (next = parents[parent]) != parent; parent = parents[label])
    label = parents[label] = next;
  return parents[label];
}

// Gives the label that is a root no longer, or 0.
INLINE uint32_t join(uint32_t *parents, uint32_t a, uint32_t b) {
  a = find(parents, a), b = find(parents, b);
  if (a == b) return 0;
  uint32_t least = a < b ? a : b, most = a < b ? b : a;
  parents[most] = least;
  return most;
}

// A pass down a strip. While `linking`, a fresh label is itself; afterwards it stands for its component's number.
typedef struct descent {
  uint32_t *parents;
  uint32_t fresh, joined;
  bool linking;
} descent;

#if SIMD_BYTES == 64
// For each of 16 pixels, the label of the last run that starts at or before it. `labels` points at the one before them.
INLINE __m512i spread(uint64_t starts, const uint32_t *labels) {
  const uint64_t nibbles = 0x1111111111111111U;
  __m512i counts = _mm512_castsi128_si512(_mm_cvtsi64_si128((int64_t)(_pdep_u64(starts, nibbles) * nibbles)));
  counts = _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1), counts);
  counts = _mm512_srlv_epi32(counts, _mm512_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28, 0, 4, 8, 12, 16, 20, 24, 28));
  return _mm512_permutexvar_epi32(counts, _mm512_loadu_si512(labels));
}

// As `inherit`, without a branch for each run.
INLINE void inherit_many(descent *pass, const meeting *at, uint64_t events, const uint32_t *above, uint32_t *labels) {
  uint64_t lonely = events & ~at->contacts, starts = at->starts_above;
  for (size_t x = 0; x < 64; x += 16, events >>= 16, lonely >>= 16, starts >>= 16) {
    ints fresh = (ints){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + (int32_t)pass->fresh;
    if (pass->linking)
      ints_store((int32_t *)pass->parents + pass->fresh, fresh);
    else
      fresh = ints_load((const int32_t *)pass->parents + pass->fresh) & INT32_MAX;
    __m512i all = _mm512_mask_expand_epi32(spread(starts, above), (__mmask16)lonely, (__m512i)fresh);
    _mm512_storeu_si512(labels, _mm512_maskz_compress_epi32((__mmask16)events, all));
    pass->fresh += ones(lonely & 0xffff);
    above += ones(starts & 0xffff);
    labels += ones(events & 0xffff);
  }
}
#endif

// Labels a run for each bit of `events`. `above` points at the label of the last run that starts before this word.
INLINE void inherit(descent *pass, const meeting *at, uint64_t events, const uint32_t *above, uint32_t *labels) {
  if (events == at->starts_above && !(events & ~at->contacts)) {
    memcpy(labels, above + 1, 32 * sizeof *labels);
    return;
  }
#if SIMD_BYTES == 64
  if (ones(events) > 2) {
    inherit_many(pass, at, events, above, labels);
    return;
  }
#endif
  uint32_t fresh = pass->fresh;
  for (; events; events &= events - 1) {
    uint32_t touches = (uint32_t)(at->contacts >> __builtin_ctzll(events)) & 1;
    uint32_t inherited = above[ones(at->starts_above & through_lowest(events))];
    uint32_t own = pass->linking ? (pass->parents[fresh] = fresh) : pass->parents[fresh] & ~FOREST_NUMBERED;
    *labels++ = own ^ ((own ^ inherited) & (0 - touches));
    fresh += 1 - touches;
  }
  pass->fresh = fresh;
}

// Labels the runs of row `y` of a strip, and gives their labels.
INLINE uint32_t *descend(descent *pass, const forest *self, const forest_strip *strip, size_t y, const uint64_t *row) {
  size_t words = self->words;
  const uint64_t *row_above = y ? row - words : row;
  const uint32_t *above = strip->labels[~y & 1] - 1;
  uint32_t *labels = strip->labels[y & 1];
  uint64_t corners = self->diagonal ? UINT64_MAX : 0, seen = y ? UINT64_MAX : 0, carry = 0;
  meeting at = {0};
  for (size_t i = 0; i < words; i++) {
    meet(&at, row[i], row_above[i] & seen, corners);
    // A carry from a run's start stops at its first contact, or else just past its end: one event for each run.
    uint64_t untouched = at.own & ~at.contacts, events;
    carry = __builtin_add_overflow(untouched, at.starts | carry, &events);
    events &= ~untouched;
    if (events) inherit(pass, &at, events, above, labels);
    for (uint64_t later = pass->linking ? at.contacts & ~events : 0; later; later &= later - 1) {
      uint64_t passed = through_lowest(later);
      uint32_t own = (labels - 1)[ones(events & passed)], other = above[ones(at.starts_above & passed)];
      pass->joined += join(pass->parents, own, other) != 0;
    }
    labels += ones(events);
    above += ones(at.starts_above);
  }
  return strip->labels[y & 1];
}

static uint32_t mark_row(uint32_t *parents, const uint64_t *row, const uint64_t *marks, size_t words,
                         const uint32_t *labels) {
  uint32_t joined = 0;
  for (size_t i = 0; i < words; i++) {
    uint64_t starts = starts_of(row[i], i ? row[i - 1] : 0);
    for (uint64_t hits = starts_of(row[i] & marks[i], 0); hits; hits &= hits - 1)
      joined += join(parents, (labels - 1)[ones(starts & through_lowest(hits))], 0) != 0;
    labels += ones(starts);
  }
  return joined;
}

static void link_strip(const forest *self, forest_strip *strip, const uint64_t *bits, const uint64_t *marks) {
  descent pass = {self->parents, strip->first, 0, true};
  for (size_t y = 0; y < strip->rows; y++) {
    size_t at = (strip->first_row + y) * self->words;
    const uint32_t *labels = descend(&pass, self, strip, y, bits + at);
    if (marks) pass.joined += mark_row(self->parents, bits + at, marks + at, self->words, labels);
  }
  strip->end = pass.fresh;
  strip->roots = pass.fresh - strip->first - pass.joined;
}

static void stitch(const forest *self, forest_strip *strip, const uint64_t *bits) {
  const uint64_t *row = bits + strip->first_row * self->words, *row_above = row - self->words;
  const uint32_t *above = strip[-1].labels[~strip[-1].rows & 1] - 1;
  uint32_t label = strip->first - 1; // The runs of a strip's first row all have fresh labels.
  meeting at = {0};
  for (size_t i = 0; i < self->words; i++) {
    meet(&at, row[i], row_above[i], self->diagonal ? UINT64_MAX : 0);
    for (uint64_t contacts = at.contacts; contacts; contacts &= contacts - 1) {
      uint64_t passed = through_lowest(contacts);
      uint32_t lost = join(self->parents, label + ones(at.starts & passed), above[ones(at.starts_above & passed)]);
      if (!lost) continue;
      forest_strip *owner = strip;
      while (lost < owner->first) owner--;
      owner->roots--;
    }
    label += ones(at.starts);
    above += ones(at.starts_above);
  }
}

// Fetches the numbers that lie in earlier strips, whose threads may be doing the same.
static descent start_again(const forest *self, const forest_strip *strip) {
  uint32_t *parents = self->parents, known = 0, number = FOREST_NUMBERED;
  for (uint32_t label = strip->first, end = strip->end; label < end; label++) {
    uint32_t entry = parents[label];
    if (entry & FOREST_NUMBERED) continue;
    if (entry != known) {
      for (known = entry; entry && !(entry & FOREST_NUMBERED);)
        entry = __atomic_load_n(parents + entry, __ATOMIC_RELAXED);
      number = entry | FOREST_NUMBERED;
    }
    __atomic_store_n(parents + label, number, __ATOMIC_RELAXED);
  }
  return (descent){parents, strip->first, 0, false};
}

#if SIMD_BYTES == 32
// For a byte, the count of its ones up to and including each bit, in four bits each.
#define COUNTS_2(n) (n), (n) + 0x11111111U, (n) + 0x11111110U, (n) + 0x22222221U
#define COUNTS_4(n) COUNTS_2(n), COUNTS_2((n) + 0x11111100U), COUNTS_2((n) + 0x11111000U), COUNTS_2((n) + 0x22222100U)
#define COUNTS_6(n) COUNTS_4(n), COUNTS_4((n) + 0x11110000U), COUNTS_4((n) + 0x11100000U), COUNTS_4((n) + 0x22210000U)
static const uint32_t counts[256] = {COUNTS_6(0), COUNTS_6(0x11000000U), COUNTS_6(0x10000000U), COUNTS_6(0x21000000U)};
#endif

// `numbers` points at that of the last run that starts before this word.
INLINE void paint_word(uint64_t word, uint64_t starts, const uint32_t *numbers, int32_t *pixels) {
  if (!starts && (word == 0 || word == UINT64_MAX)) {
    ints all = ints_of(word ? (int32_t)*numbers : 0);
    for (size_t x = 0; x < 64; x += FLOAT_LANES) ints_store(pixels + x, all);
    return;
  }
#if SIMD_BYTES == 64
  for (size_t x = 0; x < 64; x += 16, word >>= 16, starts >>= 16) {
    _mm512_storeu_si512(pixels + x, _mm512_maskz_mov_epi32((__mmask16)word, spread(starts, numbers)));
    numbers += ones(starts & 0xffff);
  }
#elif SIMD_BYTES == 32
  const __m256i fours = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
  const __m256i lanes = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
  for (size_t x = 0; x < 64; x += 8, word >>= 8, starts >>= 8) {
    __m256i runs = _mm256_srlv_epi32(_mm256_set1_epi32((int)counts[starts & 255]), fours);
    __m256i values = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)numbers), runs);
    __m256i set = _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32((int)word), lanes), lanes);
    _mm256_storeu_si256((__m256i *)(pixels + x), _mm256_and_si256(values, set));
    numbers += ones(starts & 255);
  }
#else
  for (size_t x = 0; x < 64; x++, word >>= 1, starts >>= 1) {
    numbers += starts & 1;
    pixels[x] = (int32_t)(*numbers & (0 - (uint32_t)(word & 1)));
  }
#endif
}

static void paint(const forest *self, const forest_strip *strip, const uint64_t *bits, int32_t *out) {
  descent pass = start_again(self, strip);
  size_t whole = self->width / 64, rest = self->width % 64;
  for (size_t y = 0; y < strip->rows; y++) {
    const uint64_t *row = bits + (strip->first_row + y) * self->words;
    const uint32_t *numbers = descend(&pass, self, strip, y, row) - 1;
    int32_t *pixels = out + (strip->first_row + y) * self->width, tail[64];
    uint64_t before = 0;
    for (size_t i = 0; i < whole + (rest != 0); before = row[i++]) {
      uint64_t starts = starts_of(row[i], before);
      paint_word(row[i], starts, numbers, i < whole ? pixels + 64 * i : tail);
      numbers += ones(starts);
    }
    memcpy(pixels + 64 * whole, tail, rest * sizeof *tail);
  }
}

// Those of a word's `starts` whose runs have the number 0.
INLINE uint64_t marked_starts(uint64_t starts, const uint32_t *numbers) {
#if SIMD_BYTES == 64
  __m512i low = _mm512_loadu_si512(numbers), high = _mm512_loadu_si512(numbers + 16);
  return _pdep_u64(_mm512_testn_epi32_mask(low, low) | (uint64_t)_mm512_testn_epi32_mask(high, high) << 16, starts);
#else
  uint64_t marked = 0;
  for (; starts; starts &= starts - 1) marked |= starts & (0 - starts) & (0 - (uint64_t)(*numbers++ == 0));
  return marked;
#endif
}

static void choose(const forest *self, const forest_strip *strip, const uint64_t *bits, uint64_t *chosen) {
  descent pass = start_again(self, strip);
  for (size_t y = 0; y < strip->rows; y++) {
    size_t at = (strip->first_row + y) * self->words;
    const uint32_t *numbers = descend(&pass, self, strip, y, bits + at);
    uint64_t before = 0, carry = 0;
    for (size_t i = at; i < at + self->words; before = bits[i++]) {
      // A carry from a run's start clears the run.
      uint64_t starts = starts_of(bits[i], before), cleared;
      carry = __builtin_add_overflow(bits[i], marked_starts(starts, numbers) | carry, &cleared);
      numbers += ones(starts);
      chosen[i] = bits[i] & ~cleared;
    }
  }
}

const forest_code SIMD_NAME(forest_code) = {link_strip, stitch, paint, choose};
