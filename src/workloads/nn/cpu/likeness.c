#include "workloads/nn/cpu/likeness.h"

enum { BUCKETS = 128 };

typedef struct range {
  size_t column;
  float low, width;
} range;

static range column_range(const float *rows, size_t count, size_t stride, size_t column) {
  float low = rows[column], high = low;
  for (size_t i = 1; i < count; i++) {
    float value = rows[i * stride + column];
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  return (range){column, low, high - low};
}

// A range of zero or infinity makes `place` a NaN or 0, which both mean the first bucket.
static size_t bucket_of(const float *row, range key) {
  float place = (row[key.column] - key.low) / key.width;
  return place > 0 && place <= 1 ? (size_t)(place * (BUCKETS - 1)) : 0;
}

void nn_order_by_likeness(const float *rows, size_t count, size_t stride, size_t columns, uint32_t *out_order) {
  range key = {0};
  for (size_t column = 0; column < columns; column++) {
    range found = column_range(rows, count, stride, column);
    if (found.width > key.width) key = found;
  }
  uint32_t starts[BUCKETS + 1] = {0};
  for (size_t i = 0; i < count; i++) starts[bucket_of(rows + i * stride, key) + 1]++;
  for (size_t b = 0; b < BUCKETS; b++) starts[b + 1] += starts[b];
  for (size_t i = 0; i < count; i++) out_order[starts[bucket_of(rows + i * stride, key)]++] = (uint32_t)i;
}
