// Inside nn_layer_compute. It works on two kinds of number: doubles, and the 64 bits of an integer, sign extended.
#ifndef LEVADA_NN_LAYERS_REFERENCE_H
#define LEVADA_NN_LAYERS_REFERENCE_H

#include "workloads/nn/layers/layer.h"

#include <math.h>

static inline bool nn_is_real(levada_dtype type) { return type == LEVADA_F32 || type == LEVADA_F64; }

// `type` is an integer's.
static inline uint64_t nn_get_whole(const void *data, levada_dtype type, int64_t at) {
  switch (type) {
  case LEVADA_I8: return (uint64_t)((const int8_t *)data)[at];
  case LEVADA_I16: return (uint64_t)((const int16_t *)data)[at];
  case LEVADA_I32: return (uint64_t)((const int32_t *)data)[at];
  case LEVADA_U8: return ((const uint8_t *)data)[at];
  case LEVADA_U16: return ((const uint16_t *)data)[at];
  case LEVADA_U32: return ((const uint32_t *)data)[at];
  default: return ((const uint64_t *)data)[at];
  }
}

static inline void nn_put_whole(void *data, levada_dtype type, size_t at, uint64_t value) {
  switch (type) {
  case LEVADA_I8:
  case LEVADA_U8: ((uint8_t *)data)[at] = (uint8_t)value; break;
  case LEVADA_I16:
  case LEVADA_U16: ((uint16_t *)data)[at] = (uint16_t)value; break;
  case LEVADA_I32:
  case LEVADA_U32: ((uint32_t *)data)[at] = (uint32_t)value; break;
  default: ((uint64_t *)data)[at] = value;
  }
}

static inline bool nn_whole_is_less(levada_dtype type, uint64_t x, uint64_t y) {
  return type == LEVADA_U64 ? x < y : (int64_t)x < (int64_t)y;
}

static inline double nn_get_real(const void *data, levada_dtype type, int64_t at) {
  if (type == LEVADA_F32) return ((const float *)data)[at];
  if (type == LEVADA_F64) return ((const double *)data)[at];
  uint64_t whole = nn_get_whole(data, type, at);
  return type == LEVADA_U64 ? (double)whole : (double)(int64_t)whole;
}

static inline uint64_t nn_truncate(double value, levada_dtype type) {
  if (isnan(value)) return 0;
  if (value < 0x1p63) return (uint64_t)(value < -0x1p63 ? INT64_MIN : (int64_t)value);
  if (type != LEVADA_U64) return INT64_MAX;
  return value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
}

static inline void nn_put_real(void *data, levada_dtype type, size_t at, double value) {
  if (type == LEVADA_F32)
    ((float *)data)[at] = (float)value;
  else if (type == LEVADA_F64)
    ((double *)data)[at] = value;
  else
    nn_put_whole(data, type, at, nn_truncate(value, type));
}

double nn_reference_curve(const nn_curve *curve, double x);
void nn_reference_map(const nn_layer *layer, const void *const *inputs, void *output);

#endif
