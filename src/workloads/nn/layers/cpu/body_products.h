// Part of kernels_body.h: the products.
#ifndef LEVADA_NN_LAYERS_CPU_BODY_PRODUCTS_H
#define LEVADA_NN_LAYERS_CPU_BODY_PRODUCTS_H

#include "workloads/nn/layers/cpu/body_curves.h"

enum {
  ROWS = 6,
  LINE_BYTES = 64,
  LONG_ROW = 256,
  STRIDE = 4,                    // Steps of depth in one turn of the inner loop,
  FETCHES = LANES == 16 ? 4 : 1, // and its prefetches.
};

// Weights come from memory once a run. Fetching the next block's at an even pace hides that behind the arithmetic.
typedef struct fetcher {
  uintptr_t next;
  size_t step;
} fetcher;

INLINE void add_step(size_t rows, size_t vectors, vec sums[ROWS][VECTORS], const float *const *left, size_t at,
                     const float *panel) {
  vec right[VECTORS];
  UNROLL for (size_t v = 0; v < vectors; v++) right[v] = vec_load(panel + v * LANES, LANES);
  UNROLL for (size_t r = 0; r < rows; r++) {
    vec x = vec_splat(left[r][at]);
    UNROLL for (size_t v = 0; v < vectors; v++) sums[r][v] = vec_fma(x, right[v], sums[r][v]);
  }
}

INLINE void put_sums(size_t rows, size_t vectors, vec sums[ROWS][VECTORS], const drain *d, size_t row, size_t last) {
  UNROLL for (size_t r = 0; r < rows; r++) {
    UNROLL for (size_t v = 0; v < vectors; v++)
        drain_put(d, (row + r) * d->stride + v * LANES, sums[r][v], v + 1 < vectors ? LANES : last);
  }
}

INLINE void multiply_rows(size_t rows, size_t vectors, const cpu_block *block, const drain *outlet, size_t row,
                          fetcher *ahead) {
  const size_t last = block->columns - (vectors - 1) * LANES, width = vectors * LANES, step = ahead->step;
  const float *left[ROWS], *panel = block->panel;
  uintptr_t next = ahead->next;
  vec sums[ROWS][VECTORS];
  UNROLL for (size_t r = 0; r < rows; r++) left[r] = block->left.rows[row + r];
  UNROLL for (size_t v = 0; v < vectors; v++) {
    vec bias = drain_bias(outlet, v * LANES, v + 1 < vectors ? LANES : last);
    UNROLL for (size_t r = 0; r < rows; r++) sums[r][v] = bias;
  }
  for (size_t run = 0; run < block->left.run_count; run++) {
    size_t at = block->left.runs[run], end = at + block->left.run_length;
    for (size_t whole = end - block->left.run_length % STRIDE; at < whole; at += STRIDE, panel += STRIDE * width) {
      UNROLL for (size_t i = 0; i < STRIDE; i++) {
        if (i % (STRIDE / FETCHES) == 0) __builtin_prefetch((const void *)(next += step), 0, 2);
        add_step(rows, vectors, sums, left, at + i, panel + i * width);
      }
    }
    for (; at < end; at++, panel += width) add_step(rows, vectors, sums, left, at, panel);
  }
  ahead->next = next;
  const drain d = *outlet;
  put_sums(rows, vectors, sums, &d, row, last);
}

// Each shape is a function of its own, so that it has all the registers.
typedef void row_kernel(const cpu_block *block, const drain *outlet, size_t row, fetcher *ahead);
#define EACH_HEIGHT(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#define EACH_SHAPE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#define X(rows, vectors)                                                                                               \
  static void multiply_##rows##x##vectors(const cpu_block *block, const drain *outlet, size_t row, fetcher *ahead) {   \
    if ((vectors) <= VECTORS) multiply_rows(rows, vectors, block, outlet, row, ahead);                                 \
  }
EACH_SHAPE(X)
#undef X

// One panel's part of long rows lies too scattered for the processor to foresee. Sums that wait between pieces are
// near.
INLINE void fetch_outlet(const drain *d, size_t row, size_t rows, size_t columns) {
  if (d->stride < LONG_ROW || d->addend == d->output) return;
  for (size_t first = row * d->stride; first < (row + rows) * d->stride; first += d->stride)
    for (size_t at = first; at < first + columns; at += LINE_BYTES / sizeof(float)) {
      __builtin_prefetch(d->output + at, 0, 2);
      if (d->addend) __builtin_prefetch(d->addend + at, 0, 2);
    }
}

static void multiply(const cpu_block *block) {
#define X(rows, vectors) multiply_##rows##x##vectors,
  static row_kernel *const shapes[] = {EACH_SHAPE(X)};
#undef X
  row_kernel *const *heights = shapes + (block->columns - 1) / LANES * ROWS;
  const drain outlet = drain_of(&block->outlet);
  size_t count = block->left.count, groups = divide_up(count, ROWS);
  size_t fetches = groups * block->left.run_count * (block->left.run_length / STRIDE) * FETCHES;
  float pace = (float)(block->ahead_floats * sizeof(float)) / (float)(fetches + 1);
  fetcher ahead = {(uintptr_t)block->ahead, size_min((size_t)pace + 1, 2 * (size_t)LINE_BYTES)};
  for (size_t row = 0; row < count; groups--) {
    // The last groups share evenly, since a very short one would wait on its own sums.
    size_t rows = ROWS;
    while ((rows - 1) * groups >= count - row) rows--;
    fetch_outlet(&outlet, row, rows, block->columns);
    heights[rows - 1](block, &outlet, row, &ahead);
    drain_finish(&block->outlet, row, rows, block->columns);
    row += rows;
  }
}

enum { DOTS = 8 }; // As many streams from memory.

INLINE void add_dots(size_t at, size_t n, size_t count, const float *row, const float *others, size_t depth,
                     vec *sums) {
  vec x = vec_load(row + at, n);
  UNROLL for (size_t i = 0; i < count; i++) sums[i] = vec_fma(x, vec_load(others + i * depth + at, n), sums[i]);
}

INLINE void some_dots(size_t count, const float *row, const float *others, size_t depth, float *out) {
  vec sums[DOTS];
  UNROLL for (size_t i = 0; i < count; i++) sums[i] = vec_splat(0);
  EACH_VECTOR(depth, add_dots, count, row, others, depth, sums);
  UNROLL for (size_t i = 0; i < count; i++) out[i] = vec_sum(sums[i]);
}

static void dots(const float *row, const float *others, size_t depth, size_t columns, float *out) {
  size_t at = 0;
  for (; at + DOTS <= columns; at += DOTS) some_dots(DOTS, row, others + at * depth, depth, out + at);
  for (; at < columns; at++) some_dots(1, row, others + at * depth, depth, out + at);
}

#endif
