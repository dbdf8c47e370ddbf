// Part of kernels_body.h: the transforms of Winograd's minimal filtering (Lavin and Gray, 2016), each applied down and
// then across. Side 2 interpolates at 0, 1, -1 and infinity. Side 4 does so at 0, +-NEAR, +-FAR and infinity, which
// rounds several times less than the usual 1 and 2.
#ifndef LEVADA_NN_LAYERS_CPU_BODY_WINOGRAD_H
#define LEVADA_NN_LAYERS_CPU_BODY_WINOGRAD_H

#include "workloads/nn/layers/cpu/body_curves.h"

#define NEAR 0.625F
#define FAR 1.5F
#define NEAR_2 (NEAR * NEAR)
#define FAR_2 (FAR * FAR)

enum { MOST_SPAN = 6 };

// The filter's values at `point` and at its negative, times `scale`.
INLINE void evaluate_pair(const vec *taps, float point, float scale, vec *out) {
  vec even = vec_scale_add(point * point, taps[2], taps[0]);
  out[0] = vec_scale_add(point, taps[1], even) * scale;
  out[1] = vec_scale_add(-point, taps[1], even) * scale;
}

INLINE void spread_taps(size_t side, const vec *taps, vec *out) {
  out[side + 1] = taps[2];
  if (side == 2) {
    out[0] = taps[0];
    evaluate_pair(taps, 1, 0.5F, out + 1);
    return;
  }
  out[0] = taps[0] * (1 / (NEAR_2 * FAR_2));
  evaluate_pair(taps, NEAR, 1 / (2 * NEAR_2 * (NEAR_2 - FAR_2)), out + 1);
  evaluate_pair(taps, FAR, 1 / (2 * FAR_2 * (FAR_2 - NEAR_2)), out + 3);
}

INLINE void spread_pair(const vec *cells, float point, float other_2, vec *out) {
  vec even = vec_scale_add(-other_2, cells[2], cells[4]), odd = vec_scale_add(-other_2, cells[1], cells[3]);
  out[0] = vec_scale_add(point, odd, even);
  out[1] = vec_scale_add(-point, odd, even);
}

INLINE void spread_cells(size_t side, const vec *cells, vec *out) {
  if (side == 2) {
    out[0] = cells[0] - cells[2];
    out[1] = cells[2] + cells[1];
    out[2] = cells[2] - cells[1];
    out[3] = cells[3] - cells[1];
    return;
  }
  out[0] = vec_scale_add(NEAR_2 * FAR_2, cells[0], vec_scale_add(-(NEAR_2 + FAR_2), cells[2], cells[4]));
  spread_pair(cells, NEAR, FAR_2, out + 1);
  spread_pair(cells, FAR, NEAR_2, out + 3);
  out[5] = vec_scale_add(NEAR_2 * FAR_2, cells[1], vec_scale_add(-(NEAR_2 + FAR_2), cells[3], cells[5]));
}

INLINE void join_points(size_t side, const vec *points, vec *out) {
  vec near_even = points[1] + points[2], near_odd = points[1] - points[2];
  if (side == 2) {
    out[0] = points[0] + near_even;
    out[1] = near_odd + points[3];
    return;
  }
  vec far_even = points[3] + points[4], far_odd = points[3] - points[4];
  out[0] = points[0] + near_even + far_even;
  out[1] = vec_scale_add(NEAR, near_odd, far_odd * FAR);
  out[2] = vec_scale_add(NEAR_2, near_even, far_even * FAR_2);
  out[3] = vec_scale_add(NEAR_2 * NEAR, near_odd, vec_scale_add(FAR_2 * FAR, far_odd, points[5]));
}

INLINE void transform_weights(size_t side, const float *taps, size_t count, float *points, size_t step) {
  for (size_t at = 0; at < count; at += LANES) {
    vec half[3][MOST_SPAN], line[3], out[MOST_SPAN];
    UNROLL for (size_t x = 0; x < 3; x++) {
      UNROLL for (size_t y = 0; y < 3; y++) line[y] = vec_load(taps + (y * 3 + x) * count + at, LANES);
      spread_taps(side, line, half[x]);
    }
    float *to = points + at;
    UNROLL for (size_t y = 0; y < side + 2; y++) {
      UNROLL for (size_t x = 0; x < 3; x++) line[x] = half[x][y];
      spread_taps(side, line, out);
      UNROLL for (size_t x = 0; x < side + 2; x++, to += step) vec_store(to, out[x], LANES);
    }
  }
}

INLINE void transform_input(size_t at, size_t n, size_t side, const float *const *cells, float *points, size_t step) {
  vec half[MOST_SPAN][MOST_SPAN], line[MOST_SPAN], out[MOST_SPAN];
  UNROLL for (size_t x = 0; x < side + 2; x++) {
    UNROLL for (size_t y = 0; y < side + 2; y++) line[y] = vec_load(cells[y * (side + 2) + x] + at, n);
    spread_cells(side, line, half[x]);
  }
  float *to = points + at;
  UNROLL for (size_t y = 0; y < side + 2; y++) {
    UNROLL for (size_t x = 0; x < side + 2; x++) line[x] = half[x][y];
    spread_cells(side, line, out);
    UNROLL for (size_t x = 0; x < side + 2; x++, to += step) vec_store(to, out[x], LANES);
  }
}

typedef struct patch {
  size_t rows, columns, width;
} patch;

INLINE void transform_output(size_t at, size_t n, size_t side, const float *points, size_t step, patch place,
                             const drain *d) {
  vec half[MOST_SPAN][MOST_SPAN], line[MOST_SPAN], out[MOST_SPAN], bias = drain_bias(d, at, n);
  UNROLL for (size_t x = 0; x < side + 2; x++) {
    UNROLL for (size_t y = 0; y < side + 2; y++) line[y] = vec_load(points + (y * (side + 2) + x) * step + at, LANES);
    join_points(side, line, half[x]);
  }
  UNROLL for (size_t y = 0; y < side; y++) {
    if (y >= place.rows) break;
    UNROLL for (size_t x = 0; x < side + 2; x++) line[x] = half[x][y];
    join_points(side, line, out);
    UNROLL for (size_t x = 0; x < side; x++) {
      if (x < place.columns) drain_put(d, (y * place.width + x) * d->stride + at, out[x] + bias, n);
    }
  }
}

#define TRANSFORMS(side)                                                                                               \
  static void weights_##side(const float *taps, size_t count, float *points, size_t step) {                            \
    transform_weights(side, taps, count, points, step);                                                                \
  }                                                                                                                    \
  static void input_##side(const float *const *cells, size_t channels, float *points, size_t step) {                   \
    EACH_VECTOR(channels, transform_input, side, cells, points, step);                                                 \
  }                                                                                                                    \
  static void output_##side(const float *points, size_t step, size_t rows, size_t columns, size_t width,               \
                            const cpu_outlet *outlet) {                                                                \
    const drain d = drain_of(outlet);                                                                                  \
    EACH_VECTOR(d.stride, transform_output, side, points, step, (patch){rows, columns, width}, &d);                    \
    for (size_t y = 0; y < rows; y++) drain_finish(outlet, y *width, columns, d.stride);                               \
  }
TRANSFORMS(2)
TRANSFORMS(4)

#endif
