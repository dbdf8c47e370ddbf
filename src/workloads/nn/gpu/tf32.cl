// Products on the matrix units, which multiply TF32. Unless squads define ROUNDS, each float is split into two such
// parts and three products are summed, which keeps float32's precision.
#if defined(LEVADA_CUDA) && __CUDA_ARCH__ >= 800

typedef struct tf32_parts {
  unsigned high, low;
} tf32_parts;

// The units ignore a float's last 13 bits, so adding half of their range rounds it. tf32_split_finite is the quicker
// one, for weights. tf32_value undoes tf32_split.
#ifdef ROUNDS
LEVADA_FUNCTION tf32_parts tf32_split(float value) {
  tf32_parts parts;
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(parts.high) : "f"(value));
  return parts;
}

LEVADA_FUNCTION tf32_parts tf32_split_finite(float value) { return {__float_as_uint(value) + 0x1000}; }
LEVADA_FUNCTION float tf32_value(tf32_parts parts) { return __uint_as_float(parts.high); }
#else
LEVADA_FUNCTION tf32_parts tf32_split_at(float value, unsigned high) {
  return {high, __float_as_uint(value - __uint_as_float(high & 0xFFFFE000))};
}

LEVADA_FUNCTION tf32_parts tf32_split(float value) { return tf32_split_at(value, __float_as_uint(value) + 0x1000); }
LEVADA_FUNCTION tf32_parts tf32_split_finite(float value) { return tf32_split_at(value, __float_as_uint(value)); }
LEVADA_FUNCTION float tf32_value(tf32_parts parts) { return __uint_as_float(parts.high - 0x1000); }
#endif

// A warp multiplies 16 rows by 8 columns, over a depth of 8. With `i` for its lane / 4, a thread has two of the depth
// for rows `i` and `i + 8` and for column `i`. Its sums are for those rows, and the columns from 2 * (lane % 4).
typedef struct tf32_rows {
  tf32_parts parts[4];
} tf32_rows;

typedef struct tf32_sums {
  float2 upper, lower;
} tf32_sums;

LEVADA_FUNCTION tf32_rows tf32_rows_of(float2 upper, float2 lower) {
  return {{tf32_split(upper.x), tf32_split(lower.x), tf32_split(upper.y), tf32_split(lower.y)}};
}

#define TF32_MMA(sums, a, a_part, b, c, b_part)                                                                        \
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"       \
      : "+f"(sums->upper.x), "+f"(sums->upper.y), "+f"(sums->lower.x), "+f"(sums->lower.y)                             \
      : "r"(a[0].a_part), "r"(a[1].a_part), "r"(a[2].a_part), "r"(a[3].a_part), "r"(b.b_part), "r"(c.b_part))

LEVADA_FUNCTION void tf32_multiply(tf32_sums *sums, tf32_rows rows, tf32_parts first, tf32_parts second) {
#ifndef ROUNDS
  TF32_MMA(sums, rows.parts, low, first, second, high);
  TF32_MMA(sums, rows.parts, high, first, second, low);
#endif
  TF32_MMA(sums, rows.parts, high, first, second, high);
}
#endif
