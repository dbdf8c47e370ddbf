// oneDNN, version 2 or 3, opened at run time. Every call works on the calling thread alone.
#ifndef LEVADA_NN_CONV_ONEDNN_H
#define LEVADA_NN_CONV_ONEDNN_H

#include "workloads/nn/conv/method.h"

// An absent library is a failure only if LEVADA_ONEDNN names it.
levada_status onednn_load(bool *out_found, levada_error *error);

// The stride is floats between the rows as they are stored.
typedef struct onednn_matrix {
  const float *data;
  size_t stride;
  bool transposed;
} onednn_matrix;

// out [rows][columns] = a [rows][depth] times b [depth][columns].
typedef struct onednn_product {
  size_t rows, depth, columns;
  onednn_matrix a, b;
  float *out;
  size_t out_stride;
} onednn_product;

// False on a failure.
bool onednn_gemm(const onednn_product *product);

// A dense product of x [rows][depth], w [filters][depth] and y [rows][filters]. Strides are floats between rows.
typedef struct conv_product {
  size_t rows, filters, depth;
  float *x, *w, *y;
  size_t x_stride, w_stride, y_stride;
} conv_product;

// This and the last two return false on a failure.
bool onednn_multiply(conv_pass pass, const conv_product *product);

// One pass of a convolution, for `tiles` batches of `shape` that may run at once. Its weights, or their gradient, are
// `onednn_weight_floats` floats in an order of the library's own.
typedef struct onednn_conv onednn_conv;
levada_status onednn_conv_create(const nn_conv_shape *shape, conv_pass pass, size_t tiles, onednn_conv **out_conv,
                                 levada_error *error);
void onednn_conv_destroy(onednn_conv *conv);
size_t onednn_weight_floats(const onednn_conv *conv);

// Puts weights into that order, or for CONV_WEIGHTS takes their gradient out of it.
bool onednn_reorder(onednn_conv *conv, float *plain, float *ordered);
bool onednn_convolve(onednn_conv *conv, size_t tile, float *x, float *ordered, float *y);

#endif
