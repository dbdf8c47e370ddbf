// Plain lines with AVX2, one at a time, and with AVX-512 up to four lines of short whole numbers at once.
#include "workloads/convert/edges/parse.h"

#if defined(__x86_64__)
#include <immintrin.h>

// Two loads of 32 bytes, the second from within the first or just after it.
enum { AVX2_MARGIN = 72 };
_Static_assert(sizeof(edge_head) >= 32, "loads that end in a chunk's first line start in its head");

// The 32 bytes from index N keep the last N of as many others.
static const uint8_t keep_last[64] = {[32] = 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
                                      255,        255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
                                      255,        255, 255, 255, 255, 255, 255, 255, 255, 255};

// A bit for each of 32 bytes that is no digit.
FLOW_AVX2 ALWAYS_INLINE uint32_t find_stops(const uint8_t *bytes) {
  __m256i values = _mm256_sub_epi8(_mm256_loadu_si256((const __m256i *)bytes), _mm256_set1_epi8('0'));
  return (uint32_t)_mm256_movemask_epi8(_mm256_adds_epu8(values, _mm256_set1_epi8(128 - 10)));
}

// The values of the runs of digits that end at two places. Each has 0 to 16.
FLOW_AVX2 ALWAYS_INLINE void read_runs(const uint8_t *first_end, uint32_t first_size, const uint8_t *second_end,
                                       uint32_t second_size, uint64_t *out_values) {
  __m256i letters = _mm256_loadu2_m128i((const __m128i *)(second_end - 16), (const __m128i *)(first_end - 16));
  __m256i kept = _mm256_loadu2_m128i((const __m128i *)(keep_last + 16 + second_size),
                                     (const __m128i *)(keep_last + 16 + first_size));
  __m256i digits = _mm256_and_si256(_mm256_sub_epi8(letters, _mm256_set1_epi8('0')), kept);
  __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
  __m256i fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100));
  __m256i eights = _mm256_madd_epi16(_mm256_packus_epi32(fours, fours), _mm256_set1_epi32(1 << 16 | 10000));
  __m256i values =
      _mm256_add_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(100000000)), _mm256_srli_epi64(eights, 32));
  out_values[0] = (uint64_t)_mm256_extract_epi64(values, 0);
  out_values[1] = (uint64_t)_mm256_extract_epi64(values, 2);
}

FLOW_AVX2 ALWAYS_INLINE uint32_t read_ids_avx2(const uint8_t *bytes, uint32_t at, plain_form form, uint64_t *out_ids) {
  const uint8_t *line = bytes + at;
  uint32_t stops = find_stops(line), first = _tzcnt_u32(stops), second = _tzcnt_u32(_blsr_u32(stops));
  if (((first - 1) | (second - first - 2)) >= 16 || second == 32 || !is_separator(form, line[first])) return 0;
  read_runs(line + first, first, line + second, second - first - 1, out_ids);
  return at + second;
}

FLOW_AVX2 ALWAYS_INLINE uint32_t read_weight_avx2(const uint8_t *bytes, uint32_t at, uint32_t line_end, uint8_t mark,
                                                  edge_decimal *out) {
  static const uint64_t tens[] = {1,
                                  10,
                                  100,
                                  1000,
                                  10000,
                                  100000,
                                  1000000,
                                  10000000,
                                  100000000,
                                  1000000000,
                                  10000000000,
                                  100000000000,
                                  1000000000000,
                                  10000000000000,
                                  100000000000000,
                                  1000000000000000,
                                  10000000000000000,
                                  100000000000000000,
                                  1000000000000000000};
  bool negative = bytes[at] == '-';
  const uint8_t *field = bytes + at + negative;
  uint32_t stops = find_stops(field), whole = _tzcnt_u32(stops);
  uint32_t end = field[whole] == mark ? _tzcnt_u32(_blsr_u32(stops)) : whole, fraction = end - whole - (end > whole);
  if (whole - 1 >= 16 || end == 32) return read_weight(bytes, at, line_end, mark, out);
  // The fraction's last 16 digits, and any before them.
  uint32_t late = fraction < 16 ? fraction : 16;
  uint64_t values[2], early[2];
  read_runs(field + whole, whole, field + end, late, values);
  if (fraction > 16) {
    read_runs(field + end - 16, fraction - 16, field, 0, early);
    if (early[0] >= 1000) return read_weight(bytes, at, line_end, mark, out);
    values[1] += early[0] * tens[16];
  }
  if (values[0] && whole + fraction > 19) return read_weight(bytes, at, line_end, mark, out);
  *out = (edge_decimal){values[0] * tens[fraction < 18 ? fraction : 18] + values[1], -(int)fraction, negative, false};
  return edge_read_exponent(bytes, at + negative + end, line_end, out);
}

// Writes four places at a time, needed or not, so that the count of lines seldom decides a branch.
FLOW_AVX2 static size_t find_ends_avx2(const uint8_t *bytes, uint32_t begin, uint32_t end, uint32_t *out_ends) {
  size_t count = 0;
  for (; begin + 32 <= end; begin += 32) {
    __m256i letters = _mm256_loadu_si256((const __m256i *)(bytes + begin));
    uint32_t found = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(letters, _mm256_set1_epi8('\n')));
    uint32_t *to = out_ends + count;
    count += (size_t)_mm_popcnt_u32(found);
    do {
      for (int i = 0; i < 4; i++, found = _blsr_u32(found)) *to++ = begin + _tzcnt_u32(found);
    } while (found);
  }
  return count + find_ends(bytes, begin, end, out_ends + count);
}

FLOW_AVX2 bool edges_take_lines_avx2(parser *self) {
  return take_lines_by(self, (plain_steps){find_ends_avx2, read_ids_avx2, read_weight_avx2, AVX2_MARGIN});
}

enum { WINDOW_BYTES = 64, WINDOW_LINES = 4, WINDOW_DIGITS = 8 };

// What a window of such lines looks like. A stop is a byte that is no digit, and ends a run of digits.
typedef struct window_pattern {
  uint8_t stops[WINDOW_BYTES];
  uint8_t least_digits[WINDOW_BYTES], most_digits[WINDOW_BYTES];
  // For each 8 bytes, the stop of the field to be put there: the target and source of each line, or its weight.
  uint8_t id_stops[WINDOW_BYTES], weight_stops[WINDOW_BYTES];
  uint32_t line_stops;
  plain_form form;
} window_pattern;

static window_pattern pattern_of(const parser *self) {
  const uint32_t fields = 1 + edge_words(self->head.layout), returns = self->bytes[(ptrdiff_t)self->size - 2] == '\r';
  window_pattern out = {.line_stops = fields + returns, .form = form_of(self->head.layout, fields == EDGE_ROLES)};
  for (size_t line = 0; line < WINDOW_LINES; line++) {
    const size_t first = line * out.line_stops;
    memset(out.stops + first, out.form.separators[0], fields);
    out.stops[first + fields - 1] = '\r';
    out.stops[first + out.line_stops - 1] = '\n';
    memset(out.least_digits + first, 1, fields);
    memset(out.most_digits + first, WINDOW_DIGITS, fields);
    memset(out.id_stops + 16 * line, (int)first + EDGE_TARGET, 8);
    memset(out.id_stops + 16 * line + 8, (int)first + EDGE_SOURCE, 8);
    memset(out.weight_stops + 8 * line, (int)first + EDGE_WEIGHT, 8);
  }
  return out;
}

// Eight fields of a window as 32-bit numbers. `begins` and `ends` hold the bounds of each run of digits.
FLOW_AVX512 ALWAYS_INLINE __m256i read_fields(__m512i digits, __m512i begins, __m512i ends, const uint8_t *stops) {
  const __m512i chosen = _mm512_loadu_si512(stops), back = _mm512_set1_epi64(0x0102030405060708);
  __m512i places = _mm512_sub_epi8(_mm512_permutexvar_epi8(chosen, ends), back);
  __mmask64 inside = _mm512_cmpge_epi8_mask(places, _mm512_permutexvar_epi8(chosen, begins));
  __m512i ones = _mm512_maskz_permutexvar_epi8(inside, places, digits);
  __m512i twos = _mm512_maddubs_epi16(ones, _mm512_set1_epi16(1 << 8 | 10));
  __m512i fours = _mm512_madd_epi16(twos, _mm512_set1_epi32(1 << 16 | 100));
  __m512i eights = _mm512_add_epi64(_mm512_mul_epu32(fours, _mm512_set1_epi64(10000)), _mm512_srli_epi64(fours, 32));
  return _mm512_cvtepi64_epi32(eights);
}

// It always stores four edges, for which a window of input leaves room.
FLOW_AVX512 static uint32_t take_windows(parser *self, uint32_t at, const void *context) {
  const window_pattern pattern = *(const window_pattern *)context;
  const __m512i counting =
      _mm512_setr_epi64(0x0706050403020100, 0x0F0E0D0C0B0A0908, 0x1716151413121110, 0x1F1E1D1C1B1A1918,
                        0x2726252423222120, 0x2F2E2D2C2B2A2928, 0x3736353433323130, 0x3F3E3D3C3B3A3938);
  const __m512i separator = _mm512_set1_epi8((char)pattern.form.separators[0]);
  const __m512i other_separator = _mm512_set1_epi8((char)pattern.form.separators[1]);
  const __m256i most_vertices = _mm256_set1_epi32((int)self->constants->most_vertices);
  const parser fixed = *self;
  uint64_t *words = self->words;
  while (at + WINDOW_BYTES <= fixed.size) {
    __m512i letters = _mm512_loadu_si512(fixed.bytes + at), digits = _mm512_sub_epi8(letters, _mm512_set1_epi8('0'));
    uint64_t line_ends = _pdep_u64((1 << WINDOW_LINES) - 1, _mm512_cmpeq_epi8_mask(letters, _mm512_set1_epi8('\n')));
    if (!line_ends) break;
    const uint32_t lines = (uint32_t)_mm_popcnt_u64(line_ends);
    const uint64_t stops = _mm512_cmpgt_epu8_mask(digits, _mm512_set1_epi8(9));
    __m512i ends = _mm512_maskz_compress_epi8(stops, counting), found = _mm512_permutexvar_epi8(ends, letters);
    __m512i begins = _mm512_maskz_compress_epi8(stops << 1 | 1, counting), sizes = _mm512_sub_epi8(ends, begins);
    found = _mm512_mask_mov_epi8(found, _mm512_cmpeq_epi8_mask(found, other_separator), separator);
    __mmask64 good = _mm512_cmpeq_epi8_mask(found, _mm512_loadu_si512(pattern.stops));
    good = _mm512_mask_cmpge_epu8_mask(good, sizes, _mm512_loadu_si512(pattern.least_digits));
    good = _mm512_mask_cmple_epu8_mask(good, sizes, _mm512_loadu_si512(pattern.most_digits));
    __m256i ids = read_fields(digits, begins, ends, pattern.id_stops);
    if (_bzhi_u64(~good, lines * pattern.line_stops) |
        _bzhi_u32(_mm256_cmpge_epu32_mask(ids, most_vertices), 2 * lines))
      break;
    if (pattern.form.weighted) {
      __m256d weights =
          _mm256_cvtepi32_pd(_mm256_castsi256_si128(read_fields(digits, begins, ends, pattern.weight_stops)));
      _mm512_storeu_si512(words, _mm512_permutex2var_epi64(_mm512_castsi256_si512(ids),
                                                           _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11),
                                                           _mm512_castsi256_si512(_mm256_castpd_si256(weights))));
    } else {
      _mm256_storeu_si256((__m256i *)words, ids);
    }
    words += lines << pattern.form.weighted;
    at += WINDOW_BYTES - (uint32_t)__builtin_clzll(line_ends);
  }
  self->head.lines += (uint32_t)((words - self->words) >> pattern.form.weighted);
  self->words = words;
  return at;
}

FLOW_AVX512 bool edges_take_lines_avx512(parser *self) {
  const window_pattern pattern = pattern_of(self);
  return take_lines_by(
      self, (plain_steps){find_ends_avx2, read_ids_avx2, read_weight_avx2, AVX2_MARGIN, take_windows, &pattern});
}
#endif
