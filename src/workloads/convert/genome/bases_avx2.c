// The loops over bases for AVX2, a group to two vectors.
#include "workloads/convert/genome/bases.h"
#include "workloads/flow/actors.h"

#if defined(__x86_64__)
#include <immintrin.h>

FLOW_AVX2 static __m256i load(const uint8_t *from) { return _mm256_loadu_si256((const __m256i *)from); }
FLOW_AVX2 static void store(uint8_t *to, __m256i bytes) { _mm256_storeu_si256((__m256i *)to, bytes); }

FLOW_AVX2 static uint32_t bytes_equal(__m256i bytes, char value) {
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(value)));
}

// Moves one flag of each byte to its top bit.
FLOW_AVX2 static __m256i raise_flag(__m256i bytes, unsigned flag) {
  return _mm256_slli_epi16(bytes, 7 - __builtin_ctz(flag));
}

FLOW_AVX2 static uint64_t bytes_with(__m256i low, __m256i high, unsigned flag) {
  return (uint32_t)_mm256_movemask_epi8(raise_flag(low, flag)) | (uint64_t)_mm256_movemask_epi8(raise_flag(high, flag))
                                                                     << 32;
}

// A vector is stored whole, and what follows each gap in it is stored again over the gap. That reads ahead.
FLOW_AVX2 static size_t compact(const base_classes *classes, const uint8_t *text, size_t size, uint8_t *letters,
                                packed_head *tally) {
  uint8_t *to = letters;
  for (; size >= 64; text += 32, size -= 32) {
    __m256i bytes = load(text);
    __m256i from_a = _mm256_add_epi8(_mm256_or_si256(bytes, _mm256_set1_epi8(0x20)), _mm256_set1_epi8(0x80 - 'a'));
    uint32_t gaps = _mm256_movemask_epi8(_mm256_cmpgt_epi8(from_a, _mm256_set1_epi8(INT8_MIN + 25)));
    uint32_t ends = bytes_equal(bytes, '\n');
    if (gaps != ends && gaps != (ends | bytes_equal(bytes, '\r') | bytes_equal(bytes, ' '))) {
      to += base_kernels_scalar.compact(classes, text, 32, to, tally);
      continue;
    }
    tally->lines += __builtin_popcount(ends);
    store(to, bytes);
    size_t dropped = 0;
    for (; gaps; gaps &= gaps - 1, dropped++) {
      size_t gap = __builtin_ctz(gaps);
      store(to + gap - dropped, load(text + gap + 1));
    }
    to += 32 - dropped;
  }
  return to - letters + base_kernels_scalar.compact(classes, text, size, to, tally);
}

// The classes of letters as if they were upper case, from those of the 32 bytes that start at '@'.
FLOW_AVX2 static __m256i classify(__m256i letters, __m256i table) {
  __m256i early = _mm256_shuffle_epi8(_mm256_permute2x128_si256(table, table, 0x00), letters);
  __m256i late = _mm256_shuffle_epi8(_mm256_permute2x128_si256(table, table, 0x11), letters);
  return _mm256_blendv_epi8(early, late, raise_flag(letters, 0x10));
}

// Each four codes as a byte, in 32 bits.
FLOW_AVX2 static __m256i join_codes(__m256i kinds) {
  __m256i codes = _mm256_and_si256(kinds, _mm256_set1_epi8(CLASS_CODE));
  return _mm256_madd_epi16(_mm256_maddubs_epi16(codes, _mm256_set1_epi16(0x0104)), _mm256_set1_epi32(0x00010010));
}

FLOW_AVX2 static void pack(const base_classes *classes, const uint8_t *letters, size_t groups, planes to,
                           packed_head *tally) {
  const __m256i table = load(&classes->of['@']), order = _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0);
  for (size_t group = 0; group < groups; group++, letters += GROUP_BASES) {
    __m256i first = load(letters), second = load(letters + 32);
    __m256i low = classify(first, table), high = classify(second, table);
    __m256i fours = _mm256_packus_epi32(join_codes(low), join_codes(high));
    fours = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(fours, fours), order);
    _mm_storeu_si128((__m128i *)to.packed + group, _mm256_castsi256_si128(fours));
    to.flags[RUNS_UNKNOWN][group] = bytes_with(low, high, CLASS_UNKNOWN);
    to.flags[RUNS_LOWER][group] = bytes_with(first, second, 0x20);
    if (_mm256_testz_si256(_mm256_or_si256(low, high), _mm256_set1_epi8(CLASS_AMBIGUOUS | CLASS_URACIL))) continue;
    tally->ambiguous += __builtin_popcountll(bytes_with(low, high, CLASS_AMBIGUOUS));
    tally->uracils += __builtin_popcountll(bytes_with(low, high, CLASS_URACIL));
  }
}

// Each bit as a byte of all ones or none.
FLOW_AVX2 static __m256i spread_flags(uint32_t bits) {
  const __m256i owners = _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
  const __m256i own_bits = _mm256_set1_epi64x((long long)0x8040201008040201ULL);
  __m256i bytes = _mm256_shuffle_epi8(_mm256_set1_epi32((int)bits), owners);
  return _mm256_cmpeq_epi8(_mm256_and_si256(bytes, own_bits), own_bits);
}

FLOW_AVX2 static void expand(planes from, size_t groups, uint8_t *letters) {
  const __m256i owners =
      _mm256_setr_epi32(0, 0x01010101, 0x02020202, 0x03030303, 0x04040404, 0x05050505, 0x06060606, 0x07070707);
  // A code is looked up where it lies in its half of the byte, so also at four times its value.
  const __m256i of_codes =
      _mm256_broadcastsi128_si256(_mm_setr_epi8('T', 'C', 'A', 'G', 'C', 0, 0, 0, 'A', 0, 0, 0, 'G', 0, 0, 0));
  for (size_t half = 0; half < 2 * groups; half++) {
    __m256i packed = _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)(from.packed + 8 * half)));
    packed = _mm256_shuffle_epi8(packed, owners);
    __m256i codes = _mm256_or_si256(_mm256_and_si256(_mm256_srli_epi16(packed, 4), _mm256_set1_epi32(0x0000030C)),
                                    _mm256_and_si256(packed, _mm256_set1_epi32(0x030C0000)));
    __m256i unknown = spread_flags(from.flags[RUNS_UNKNOWN][half / 2] >> half % 2 * 32);
    __m256i lower = spread_flags(from.flags[RUNS_LOWER][half / 2] >> half % 2 * 32);
    __m256i bytes = _mm256_blendv_epi8(_mm256_shuffle_epi8(of_codes, codes), _mm256_set1_epi8('N'), unknown);
    store(letters + 32 * half, _mm256_or_si256(bytes, _mm256_and_si256(lower, _mm256_set1_epi8(0x20))));
  }
}

const base_kernels base_kernels_avx2 = {compact, pack, expand};
#endif
