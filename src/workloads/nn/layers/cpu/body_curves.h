// Part of kernels_body.h: exp, tanh and erf, each within about 1e-6, and the curves.
#ifndef LEVADA_NN_LAYERS_CPU_BODY_CURVES_H
#define LEVADA_NN_LAYERS_CPU_BODY_CURVES_H

#include "workloads/nn/layers/cpu/body_vectors.h"

// The highest power comes first.
INLINE vec vec_polynomial(vec x, const float *terms, size_t count) {
  vec sum = vec_splat(terms[0]);
  UNROLL for (size_t i = 1; i < count; i++) sum = vec_fma(sum, x, vec_splat(terms[i]));
  return sum;
}

// Splits exp(x) into 2^power * (1 + result). Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
INLINE vec split_exp(vec x, mask *out_power) {
  static const float taylor[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1};
  vec rounder = vec_splat(0x1.8p23F), shifted = vec_scale_add((float)M_LOG2E, x, rounder), whole = shifted - rounder;
  vec rest = vec_scale_add((float)(0x1.63p-1 - M_LN2), whole, vec_scale_add(-0x1.63p-1F, whole, x));
  *out_power = (mask)((bits)shifted - (bits)rounder);
  return rest * vec_polynomial(rest, taylor, 7);
}

INLINE vec two_to(mask power) { return (vec)(((bits)power + 127) << 23); }

// The power is applied in halves, so that the ends come out as 0 and infinity.
INLINE vec vec_exp(vec x) {
  mask power;
  vec rest = split_exp(vec_clip(x, -105, 89), &power), half = two_to(power >> 1);
  return vec_fma(rest, half, half) * two_to(power - (power >> 1));
}

// 1 + exp(-x), for which a tiny exp need not be right.
INLINE vec sigmoid_divisor(vec x) {
  mask power;
  vec rest = split_exp(vec_clip(-x, -80, 89), &power), half = two_to(power - 1);
  return vec_scale_add(2, vec_fma(rest, half, half), vec_splat(1));
}

// For x below 80.
INLINE vec vec_expm1(vec x) {
  mask power;
  vec rest = split_exp(vec_at_least(x, vec_splat(-80)), &power), whole = two_to(power);
  return vec_fma(rest, whole, whole - 1);
}

INLINE vec vec_tanh(vec x) {
  vec grown = vec_expm1(vec_at_most(x + x, vec_splat(40)));
  return grown / (grown + 2);
}

// erfc(|x|), by formula 7.1.26 of Abramowitz and Stegun.
INLINE vec vec_tail(vec x) {
  static const float terms[] = {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F};
  vec t = 1 / vec_scale_add(0.3275911F, vec_abs(x), vec_splat(1));
  return t * vec_polynomial(t, terms, 5) * vec_exp(-x * x);
}

// Near zero the tail would leave few digits, so Taylor's series takes over.
INLINE vec vec_erf(vec x) {
  static const float taylor[] = {-1.0F / 1320, 1.0F / 216, -1.0F / 42, 0.1F, -1.0F / 3, 1};
  vec near = x * (float)M_2_SQRTPI * vec_polynomial(x * x, taylor, 6), far = 1 - vec_tail(x);
  return vec_pick(vec_abs(x) < 0.5F, near, vec_pick(x < 0, -far, far));
}

INLINE vec vec_gelu(vec x) {
  vec tail = vec_tail(x * (float)M_SQRT1_2) * 0.5F;
  return x * vec_pick(x < 0, tail, 1 - tail);
}

INLINE vec vec_curve(nn_curve_kind kind, float a, float b, vec x) {
  switch (kind) {
  case NN_CURVE_NONE: break;
  case NN_CURVE_RELU: return vec_at_least(x, vec_splat(0));
  case NN_CURVE_CLIP: return vec_clip(x, a, b);
  case NN_CURVE_LEAKY: return vec_pick(x < 0, x * a, x);
  case NN_CURVE_SIGMOID: return 1 / sigmoid_divisor(x);
  case NN_CURVE_TANH: return vec_tanh(x);
  case NN_CURVE_HARD_SIGMOID: return vec_clip(vec_scale_add(a, x, vec_splat(b)), 0, 1);
  case NN_CURVE_HARD_SWISH: return x * vec_clip(vec_scale_add(a, x, vec_splat(b)), 0, 1);
  case NN_CURVE_SILU: return x / sigmoid_divisor(x);
  case NN_CURVE_GELU: return vec_gelu(x);
  case NN_CURVE_GELU_TANH:
    return x / sigmoid_divisor(x * vec_scale_add(0.044715F, x * x, vec_splat(1)) * (float)(M_2_SQRTPI * M_SQRT2));
  }
  return x;
}

INLINE void curve_vector(size_t at, size_t n, nn_curve_kind kind, float a, float b, float *values) {
  vec_store(values + at, vec_curve(kind, a, b, vec_load(values + at, n)), n);
}

static void apply_curve(const nn_curve *curve, float *values, size_t count) {
  float a = curve->a, b = curve->b;
#define CASE(kind)                                                                                                     \
  case kind: EACH_VECTOR(count, curve_vector, kind, a, b, values); break
  switch (curve->kind) {
  case NN_CURVE_NONE:
    break;
    CASE(NN_CURVE_RELU);
    CASE(NN_CURVE_CLIP);
    CASE(NN_CURVE_LEAKY);
    CASE(NN_CURVE_SIGMOID);
    CASE(NN_CURVE_TANH);
    CASE(NN_CURVE_HARD_SIGMOID);
    CASE(NN_CURVE_HARD_SWISH);
    CASE(NN_CURVE_SILU);
    CASE(NN_CURVE_GELU);
    CASE(NN_CURVE_GELU_TANH);
  }
#undef CASE
}

// An outlet as a kernel holds it. A curve that only clips is applied in registers, and any other in a second pass over
// what was just stored.
typedef struct drain {
  float *output;
  const float *biases, *addend;
  size_t stride;
  float low, high;
} drain;

INLINE drain drain_of(const cpu_outlet *outlet) {
  const nn_curve *curve = &outlet->curve;
  bool clips = curve->kind == NN_CURVE_CLIP;
  float low = curve->kind == NN_CURVE_RELU ? 0 : -INFINITY;
  return (drain){outlet->output, outlet->biases,         outlet->addend,
                 outlet->stride, clips ? curve->a : low, clips ? curve->b : INFINITY};
}

INLINE vec drain_bias(const drain *d, size_t column, size_t n) {
  return d->biases ? vec_load(d->biases + column, n) : vec_splat(0);
}

// `sum` has its bias.
INLINE void drain_put(const drain *d, size_t at, vec sum, size_t n) {
  if (d->addend) sum += vec_load(d->addend + at, n);
  vec_store(d->output + at, vec_clip(sum, d->low, d->high), n);
}

INLINE void drain_finish(const cpu_outlet *outlet, size_t row, size_t rows, size_t columns) {
  if (outlet->curve.kind <= NN_CURVE_CLIP) return;
  float *first = outlet->output + row * outlet->stride;
  if (columns == outlet->stride)
    apply_curve(&outlet->curve, first, rows * columns);
  else
    for (size_t i = 0; i < rows; i++) apply_curve(&outlet->curve, first + i * outlet->stride, columns);
}

#endif
