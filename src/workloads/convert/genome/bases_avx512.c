// The loops over bases for AVX-512, a group to a vector.
#include "workloads/convert/genome/bases.h"
#include "workloads/flow/actors.h"

#if defined(__x86_64__)
#include <immintrin.h>

FLOW_AVX512 static uint64_t bytes_equal(__m512i bytes, char value) {
  return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(value));
}

FLOW_AVX512 static uint64_t bytes_with(__m512i bytes, char flags) {
  return _mm512_test_epi8_mask(bytes, _mm512_set1_epi8(flags));
}

// Appends the letters of one vector of text, whose first `size` bytes count. `*lines` stands in for the tally's.
FLOW_AVX512 static inline uint8_t *compact_vector(const base_classes *classes, const uint8_t *text, size_t size,
                                                  __m512i bytes, uint8_t *to, uint32_t *lines, packed_head *tally) {
  __m512i from_a = _mm512_sub_epi8(_mm512_or_si512(bytes, _mm512_set1_epi8(0x20)), _mm512_set1_epi8('a'));
  uint64_t kept = _mm512_cmplt_epu8_mask(from_a, _mm512_set1_epi8(26)), ends = bytes_equal(bytes, '\n');
  uint64_t others = ~(kept | ends);
  if (__builtin_expect(others && (others & ~(bytes_equal(bytes, '\r') | bytes_equal(bytes, ' '))), 0)) {
    tally->lines = *lines;
    to += base_kernels_scalar.compact(classes, text, size, to, tally);
    *lines = tally->lines;
    return to;
  }
  _mm512_storeu_si512(to, _mm512_mask_compress_epi8(bytes, kept, bytes));
  *lines += __builtin_popcountll(ends);
  return to + __builtin_popcountll(kept);
}

FLOW_AVX512 static size_t compact(const base_classes *classes, const uint8_t *text, size_t size, uint8_t *letters,
                                  packed_head *tally) {
  uint8_t *to = letters;
  uint32_t lines = tally->lines;
  for (; size >= 64; text += 64, size -= 64)
    to = compact_vector(classes, text, 64, _mm512_loadu_si512(text), to, &lines, tally);
  if (size) {
    __m512i rest = _mm512_mask_loadu_epi8(_mm512_set1_epi8(' '), _bzhi_u64(UINT64_MAX, size), text);
    to = compact_vector(classes, text, size, rest, to, &lines, tally);
  }
  tally->lines = lines;
  return to - letters;
}

FLOW_AVX512 static void pack(const base_classes *classes, const uint8_t *letters, size_t groups, planes to,
                             packed_head *tally) {
  const __m512i of_letters = _mm512_loadu_si512(&classes->of['@']);
  for (size_t group = 0; group < groups; group++) {
    __m512i kinds = _mm512_permutexvar_epi8(_mm512_loadu_si512(letters + group * GROUP_BASES), of_letters);
    __m512i codes = _mm512_and_si512(kinds, _mm512_set1_epi8(CLASS_CODE));
    __m512i pairs = _mm512_maddubs_epi16(codes, _mm512_set1_epi16(0x0104));
    __m512i fours = _mm512_madd_epi16(pairs, _mm512_set1_epi32(0x00010010));
    _mm_storeu_si128((__m128i *)to.packed + group, _mm512_cvtepi32_epi8(fours));
    to.flags[RUNS_UNKNOWN][group] = bytes_with(kinds, CLASS_UNKNOWN);
    to.flags[RUNS_LOWER][group] = bytes_with(kinds, CLASS_LOWER);
    if (!bytes_with(kinds, CLASS_AMBIGUOUS | CLASS_URACIL)) continue;
    tally->ambiguous += __builtin_popcountll(bytes_with(kinds, CLASS_AMBIGUOUS));
    tally->uracils += __builtin_popcountll(bytes_with(kinds, CLASS_URACIL));
  }
}

FLOW_AVX512 static void expand(planes from, size_t groups, uint8_t *letters) {
  const __m512i shifts = _mm512_set1_epi64(0x080A0C0E00020406);
  const __m512i of_codes = _mm512_set1_epi32('T' | 'C' << 8 | 'A' << 16 | 'G' << 24);
  for (size_t group = 0; group < groups; group++) {
    __m512i eights = _mm512_cvtepu16_epi64(_mm_loadu_si128((const __m128i *)from.packed + group));
    __m512i bytes = _mm512_permutexvar_epi8(_mm512_multishift_epi64_epi8(shifts, eights), of_codes);
    bytes = _mm512_mask_mov_epi8(bytes, from.flags[RUNS_UNKNOWN][group], _mm512_set1_epi8('N'));
    bytes = _mm512_mask_add_epi8(bytes, from.flags[RUNS_LOWER][group], bytes, _mm512_set1_epi8(0x20));
    _mm512_storeu_si512(letters + group * GROUP_BASES, bytes);
  }
}

const base_kernels base_kernels_avx512 = {compact, pack, expand};
#endif
