// Part of kernels_body.h: windows that keep channels apart.
#ifndef LEVADA_NN_LAYERS_CPU_BODY_WINDOWS_H
#define LEVADA_NN_LAYERS_CPU_BODY_WINDOWS_H

#include "workloads/nn/layers/cpu/body_curves.h"

enum { PIXELS = 7, MOST_TAPS = 7 }; // Sums and one row of weights fit 16 registers.

// Up to PIXELS outputs side by side. Their window's columns [first, end) lie in the picture.
typedef struct stretch {
  const float *input, *weights;
  ptrdiff_t origin; // Of the window's column 0, in floats from `input`.
  size_t first, end, pixels, output, kernel_rows, row_step, channels;
} stretch;

// Each input is loaded once, for all the outputs that it is under.
INLINE void slide_row(size_t n, size_t taps, size_t stride, bool inside, const stretch *s, const float *input,
                      const float *weights, vec *sums) {
  vec row[MOST_TAPS];
  UNROLL for (size_t tap = 0; tap < taps; tap++) row[tap] = vec_load(weights + tap * s->channels, n);
  ptrdiff_t at = s->origin;
  UNROLL for (size_t column = 0; column < (PIXELS - 1) * stride + taps; column++, at += (ptrdiff_t)s->channels) {
    if (!inside && (column < s->first || column >= s->end)) continue;
    vec x = vec_load(input + at, n);
    UNROLL for (size_t tap = 0; tap < taps; tap++) {
      size_t pixel = (column - tap) / stride;
      if (tap <= column && (column - tap) % stride == 0 && pixel < PIXELS)
        sums[pixel] = vec_fma(x, row[tap], sums[pixel]);
    }
  }
}

INLINE void slide_any_row(size_t n, const nn_window *w, const stretch *s, const float *input, const float *weights,
                          vec *sums) {
  for (size_t tap = 0; tap < w->kernel[1]; tap++) {
    vec weight = vec_load(weights + tap * s->channels, n);
    UNROLL for (size_t pixel = 0; pixel < PIXELS; pixel++) {
      size_t column = pixel * w->stride[1] + tap * w->dilation[1];
      if (column < s->first || column >= s->end) continue;
      sums[pixel] = vec_fma(vec_load(input + (s->origin + (ptrdiff_t)(column * s->channels)), n), weight, sums[pixel]);
    }
  }
}

// No `taps` stands for any window.
INLINE void slide(size_t at, size_t n, size_t taps, size_t stride, bool inside, const nn_window *w, const stretch *s,
                  const drain *d) {
  vec sums[PIXELS], bias = drain_bias(d, at, n);
  UNROLL for (size_t pixel = 0; pixel < PIXELS; pixel++) sums[pixel] = bias;
  for (size_t y = 0; y < s->kernel_rows; y++) {
    const float *input = s->input + y * s->row_step + at;
    const float *weights = s->weights + y * (taps ? taps : w->kernel[1]) * s->channels + at;
    if (taps)
      slide_row(n, taps, stride, inside, s, input, weights, sums);
    else
      slide_any_row(n, w, s, input, weights, sums);
  }
  UNROLL for (size_t pixel = 0; pixel < PIXELS; pixel++) {
    if (inside || pixel < s->pixels) drain_put(d, s->output + pixel * s->channels + at, sums[pixel], n);
  }
}

INLINE void slide_strip(size_t taps, size_t stride, const cpu_strip *strip) {
  const nn_window *w = strip->window;
  const drain d = drain_of(&strip->outlet);
  size_t channels = w->channels, before = w->before[1], edge = before + w->size[1];
  for (size_t x = 0; x < w->out[1]; x += PIXELS) {
    size_t from = x * w->stride[1];
    const stretch s = {strip->input,
                       strip->weights,
                       (ptrdiff_t)((from - before) * channels),
                       before - size_min(before, from),
                       edge - size_min(edge, from),
                       size_min(PIXELS, w->out[1] - x),
                       x * channels,
                       strip->kernel_rows,
                       w->dilation[0] * w->size[1] * channels,
                       channels};
    if (taps && s.first == 0 && s.end >= (PIXELS - 1) * stride + taps && s.pixels == PIXELS)
      EACH_VECTOR(channels, slide, taps, stride, true, w, &s, &d);
    else
      EACH_VECTOR(channels, slide, taps, stride, false, w, &s, &d);
    drain_finish(&strip->outlet, x, s.pixels, channels);
  }
}

#define EACH_WINDOW(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)
#define X(taps, stride)                                                                                                \
  static __attribute__((noinline)) void slide_##taps##_##stride(const cpu_strip *strip) {                              \
    slide_strip(taps, stride, strip);                                                                                  \
  }
EACH_WINDOW(X)
X(0, 1)
#undef X

static void depthwise(const cpu_strip *strip) {
  const nn_window *w = strip->window;
  void (*kernel)(const cpu_strip *) = slide_0_1;
#define X(taps, step)                                                                                                  \
  if (w->kernel[1] == (taps) && w->stride[1] == (step) && w->dilation[1] == 1) kernel = slide_##taps##_##step;
  EACH_WINDOW(X)
#undef X
  kernel(strip);
}

enum { FOLDED = 4, LONGEST_SUM = 512 }; // A long sum goes in parts, to round less.

INLINE void fold_vectors(size_t at, size_t n, size_t vectors, bool largest, const cpu_cells *cells, float scale,
                         float *out) {
  vec totals[FOLDED], parts[FOLDED];
  UNROLL for (size_t v = 0; v < vectors; v++) totals[v] = vec_splat(largest ? -INFINITY : 0);
  for (size_t y = 0; y < cells->rows; y++)
    for (size_t x = 0; x < cells->columns;) {
      UNROLL for (size_t v = 0; v < vectors; v++) parts[v] = largest ? totals[v] : vec_splat(0);
      for (size_t end = size_min(x + LONGEST_SUM, cells->columns); x < end; x++) {
        const float *cell = cells->first + y * cells->row_step + x * cells->column_step + at;
        UNROLL for (size_t v = 0; v < vectors; v++) {
          vec value = vec_load(cell + v * LANES, n);
          parts[v] = largest ? vec_max(parts[v], value) : parts[v] + value;
        }
      }
      UNROLL for (size_t v = 0; v < vectors; v++) totals[v] = largest ? parts[v] : totals[v] + parts[v];
    }
  UNROLL for (size_t v = 0; v < vectors; v++)
      vec_store(out + at + v * LANES, largest ? totals[v] : totals[v] * scale, n);
}

INLINE void fold_channels(bool largest, const cpu_cells *cells, float scale, float *out) {
  size_t at = 0, wide = (size_t)FOLDED * LANES;
  for (; at + wide <= cells->channels; at += wide) fold_vectors(at, LANES, FOLDED, largest, cells, scale, out);
  for (; at < cells->channels; at += LANES) fold_vectors(at, cells->channels - at, 1, largest, cells, scale, out);
}

static void fold(const cpu_cells *cells, bool largest, float scale, float *out) {
  if (largest)
    fold_channels(true, cells, scale, out);
  else
    fold_channels(false, cells, scale, out);
}

#endif
