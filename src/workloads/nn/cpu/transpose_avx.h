#ifndef LEVADA_NN_CPU_TRANSPOSE_AVX_H
#define LEVADA_NN_CPU_TRANSPOSE_AVX_H

#include <immintrin.h>

// Rows are `stride` floats apart. The loads pair row i with row i + 4, which leaves two 4 by 4 transposes in each half.
static inline void transpose_8x8(const float *from, float *to, size_t stride) {
  for (size_t column = 0; column < 8; column += 4) {
    __m256 rows[4];
    for (size_t i = 0; i < 4; i++)
      rows[i] = _mm256_loadu2_m128(from + (i + 4) * stride + column, from + i * stride + column);
    __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]), high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]), high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    _mm256_storeu_ps(to + column * stride, _mm256_shuffle_ps(low01, low23, 0x44));
    _mm256_storeu_ps(to + (column + 1) * stride, _mm256_shuffle_ps(low01, low23, 0xEE));
    _mm256_storeu_ps(to + (column + 2) * stride, _mm256_shuffle_ps(high01, high23, 0x44));
    _mm256_storeu_ps(to + (column + 3) * stride, _mm256_shuffle_ps(high01, high23, 0xEE));
  }
}

#endif
