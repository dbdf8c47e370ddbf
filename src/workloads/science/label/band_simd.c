#include "workloads/science/label/band.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// A bit for each of 64 bytes, which are 0 or 255.
static inline uint64_t gather_bits(const uint8_t *bytes) {
  uint64_t bits = 0;
#if SIMD_BYTES == 64
  bits = _mm512_movepi8_mask(_mm512_loadu_si512(bytes));
#elif SIMD_BYTES == 32
  for (size_t i = 0; i < 64; i += 32)
    bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)(bytes + i))) << i;
#elif defined(__SSE2__)
  for (size_t i = 0; i < 64; i += 16)
    bits |= (uint64_t)_mm_movemask_epi8(_mm_loadu_si128((const __m128i *)(bytes + i))) << i;
#else
  for (size_t i = 0; i < 64; i++) bits |= (uint64_t)(bytes[i] & 1) << i;
#endif
  return bits;
}

// Tests 64 elements. Those of one or two bytes are never floating-point numbers.
#define DEFINE_TEST(name, type)                                                                                        \
  static inline uint64_t name(band test, const char *pixels) {                                                         \
    _Alignas(64) uint8_t passed[64];                                                                                   \
    for (size_t i = 0; i < 64; i++) {                                                                                  \
      type key;                                                                                                        \
      memcpy(&key, pixels + i * sizeof key, sizeof key);                                                               \
      if (sizeof key > 2) key ^= (type)(0 - (key >> (8 * sizeof key - 1))) & (type)test.flip;                          \
      passed[i] = (type)(key - (type)test.low) <= (type)test.span ? 255 : 0;                                           \
    }                                                                                                                  \
    return gather_bits(passed);                                                                                        \
  }
DEFINE_TEST(test_8, uint8_t)
DEFINE_TEST(test_16, uint16_t)
DEFINE_TEST(test_32, uint32_t)
DEFINE_TEST(test_64, uint64_t)

static void pack_words(band test, const char *pixels, size_t words, uint64_t *bits) {
  uint64_t invert = test.outside ? UINT64_MAX : 0;
  if (test.element_bytes == 1)
    for (size_t i = 0; i < words; i++) bits[i] = test_8(test, pixels + 64 * i) ^ invert;
  else if (test.element_bytes == 2)
    for (size_t i = 0; i < words; i++) bits[i] = test_16(test, pixels + 128 * i) ^ invert;
  else if (test.element_bytes == 4)
    for (size_t i = 0; i < words; i++) bits[i] = test_32(test, pixels + 256 * i) ^ invert;
  else
    for (size_t i = 0; i < words; i++) bits[i] = test_64(test, pixels + 512 * i) ^ invert;
}

static void pack(const band *test, const void *pixels, size_t width, size_t rows, uint64_t *bits) {
  size_t whole = width / 64, rest = width % 64, size_bytes = test->element_bytes;
  const char *row = pixels;
  for (size_t y = 0; y < rows; y++, row += width * size_bytes, bits += whole + 1) {
    // The last word reads on into the next rows, where there are enough of them.
    bool reads_on = rest && (rows - y) * width >= 64 * (whole + 1);
    pack_words(*test, row, whole + reads_on, bits);
    if (rest && !reads_on) {
      char tail[64 * sizeof(uint64_t)] = {0};
      memcpy(tail, row + 64 * whole * size_bytes, rest * size_bytes);
      pack_words(*test, tail, 1, bits + whole);
    }
    bits[whole] = rest ? bits[whole] & ((UINT64_C(1) << rest) - 1) : 0;
  }
}

const band_code SIMD_NAME(band_code) = {pack};
