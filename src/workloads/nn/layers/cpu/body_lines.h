// Part of kernels_body.h: maps, and the norms of one line.
#ifndef LEVADA_NN_LAYERS_CPU_BODY_LINES_H
#define LEVADA_NN_LAYERS_CPU_BODY_LINES_H

#include "workloads/nn/layers/cpu/body_curves.h"

INLINE vec operate(nn_map_op op, const nn_map *map, vec x, vec y, vec z) {
  switch (op) {
  case NN_NEG: return -x;
  case NN_ABS: return vec_abs(x);
  case NN_RECIPROCAL: return 1 / x;
  case NN_SQRT: return vec_sqrt(x);
  case NN_EXP: return vec_exp(x);
  case NN_ERF: return vec_erf(x);
  case NN_ELU: return vec_pick(x > 0, x, vec_expm1(vec_at_most(x, vec_splat(0))) * map->a) * map->b;
  case NN_ADD: return x + y;
  case NN_SUB: return x - y;
  case NN_MUL: return x * y;
  case NN_DIV: return x / y;
  case NN_MIN: return vec_min(x, y);
  case NN_MAX: return vec_max(x, y);
  case NN_PRELU: return vec_pick(x < 0, x * y, x);
  case NN_MUL_ADD: return vec_fma(x, y, z);
  default: return x;
  }
}

INLINE void map_vector(size_t at, size_t n, nn_map_op op, size_t count, const nn_map *map, const cpu_term *terms,
                       float *out) {
  vec values[3] = {0};
  UNROLL for (size_t i = 0; i < count; i++) {
    values[i] = terms[i].repeats ? vec_splat(*terms[i].first) : vec_load(terms[i].first + at, n);
  }
  vec_store(out + at, operate(op, map, values[0], values[1], values[2]), n);
}

INLINE void map_rows(nn_map_op op, size_t count, const nn_map *map, const cpu_term *terms, size_t rows, size_t columns,
                     float *out) {
  for (size_t row = 0; row < rows; row++) {
    cpu_term here[3];
    UNROLL for (size_t i = 0; i < count; i++) {
      here[i] = (cpu_term){terms[i].first + (ptrdiff_t)row * terms[i].row_step, 0, terms[i].repeats};
    }
    EACH_VECTOR(columns, map_vector, op, count, map, here, out + row * columns);
  }
}

static void map_terms(const nn_map *map, const cpu_term *terms, size_t rows, size_t columns, float *out) {
#define X(operation, count)                                                                                            \
  if (map->op == (operation)) map_rows(operation, count, map, terms, rows, columns, out);
  CPU_MAPS(X)
#undef X
}

INLINE void raise_to(size_t at, size_t n, const float *x, vec *largest) {
  *largest = vec_at_least(*largest, vec_first(vec_load(x + at, n), n, -INFINITY));
}

INLINE void add_exp(size_t at, size_t n, const float *x, float largest, float *out, vec *sums) {
  vec grown = vec_exp(vec_load(x + at, n) - largest);
  vec_store(out + at, grown, n);
  *sums += vec_first(grown, n, 0);
}

INLINE void shift_and_scale(size_t at, size_t n, const float *x, float shift, float scale, float bias, float *out) {
  vec_store(out + at, vec_scale_add(scale, vec_load(x + at, n) - shift, vec_splat(bias)), n);
}

// A NaN may be missed as the largest, but it spoils the sum.
static void soften(const nn_norm *norm, const float *x, float *out) {
  size_t length = norm->axis.length;
  vec tops = vec_splat(-INFINITY), sums = vec_splat(0);
  EACH_VECTOR(length, raise_to, x, &tops);
  float largest = tops[0];
  for (size_t i = 1; i < LANES; i++) largest = tops[i] > largest ? tops[i] : largest;
  EACH_VECTOR(length, add_exp, x, largest, out, &sums);
  float sum = vec_sum(sums);
  if (norm->op == NN_SOFTMAX) {
    EACH_VECTOR(length, shift_and_scale, out, 0, 1 / sum, 0, out);
    return;
  }
  float bias = -logf(sum);
  EACH_VECTOR(length, shift_and_scale, x, largest, 1, bias, out);
}

INLINE void add_moments(size_t at, size_t n, const float *x, float center, vec *sums, vec *squares) {
  vec away = vec_first(vec_load(x + at, n) - center, n, 0);
  *sums += away;
  *squares = vec_fma(away, away, *squares);
}

// The mean of x - center, and of its square.
INLINE void find_moments(const float *x, size_t length, float center, double *out_mean, double *out_square) {
  enum { PART = 4096 };
  double sum = 0, square = 0;
  for (size_t at = 0; at < length; at += PART) {
    vec sums = vec_splat(0), squares = sums;
    EACH_VECTOR(size_min(PART, length - at), add_moments, x + at, center, &sums, &squares);
    sum += vec_sum(sums);
    square += vec_sum(squares);
  }
  *out_mean = sum / (double)length;
  *out_square = square / (double)length;
}

INLINE void put_standard(size_t at, size_t n, const float *x, float center, float rest, float scale,
                         const float *scales, const float *biases, float *out) {
  vec value = (vec_load(x + at, n) - center - rest) * scale;
  if (scales) value *= vec_load(scales + at, n);
  if (biases) value += vec_load(biases + at, n);
  vec_store(out + at, value, n);
}

// The second pass is centred, so a large mean costs no digits.
static void standardize(const nn_norm *norm, const float *x, const float *scales, const float *biases, float *out) {
  size_t length = norm->axis.length;
  double rest = 0, square = 0;
  find_moments(x, length, 0, &rest, &square);
  float center = (float)rest;
  find_moments(x, length, center, &rest, &square);
  float scale = (float)(1 / sqrt(fmax(square - rest * rest, 0) + norm->epsilon));
  EACH_VECTOR(length, put_standard, x, center, (float)rest, scale, scales, biases, out);
}

INLINE void add_square(size_t at, size_t n, const float *x, float *sums) {
  vec value = vec_load(x + at, n);
  vec_store(sums + at, vec_fma(value, value, vec_load(sums + at, n)), n);
}

INLINE void damp(size_t at, size_t n, const nn_norm *norm, const float *x, float *sums) {
  vec power = vec_scale_add(norm->alpha / (float)norm->size, vec_load(sums + at, n), vec_splat(norm->epsilon));
  if (norm->beta == 0.75F) { // ONNX's default.
    vec root = vec_sqrt(power);
    power = root * vec_sqrt(root);
  } else {
    for (size_t i = 0; i < n; i++) power[i] = powf(power[i], norm->beta);
  }
  vec_store(sums + at, vec_load(x + at, n) / power, n);
}

static void damp_locally(const nn_norm *norm, const float *x, float *out) {
  size_t length = norm->axis.length;
  __builtin_memset(out, 0, length * sizeof *out);
  for (size_t back = size_min((norm->size - 1) / 2, length); back > 0; back--)
    EACH_VECTOR(length - back, add_square, x, out + back);
  for (size_t on = 0; on <= norm->size / 2 && on < length; on++) EACH_VECTOR(length - on, add_square, x + on, out);
  EACH_VECTOR(length, damp, norm, x, out);
}

static void normalize(const nn_norm *norm, const float *x, const float *scales, const float *biases, float *out) {
  if (norm->op == NN_STANDARDIZE)
    standardize(norm, x, scales, biases, out);
  else if (norm->op == NN_LOCAL)
    damp_locally(norm, x, out);
  else
    soften(norm, x, out);
}

#endif
