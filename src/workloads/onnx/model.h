// ONNX models: reading one, and lowering it to layers for inputs of given shapes.
#ifndef LEVADA_ONNX_MODEL_H
#define LEVADA_ONNX_MODEL_H

#include "workloads/nn/layers/net.h"

typedef struct onnx_model onnx_model;

// An input that the caller feeds: one with no initializer.
typedef struct onnx_input {
  const char *name;
  levada_shape shape; // A symbolic size is 0.
  bool boolean;
  bool ranked;                          // False if the model gives no shape at all.
  const char *symbols[LEVADA_MAX_RANK]; // Null for a fixed size, and "" for a symbolic one with no name.
} onnx_input;

// Refuses a damaged file, a cycle, and an operator or type that is not supported.
levada_status onnx_model_open(const char *path, onnx_model **out_model, levada_error *error);
void onnx_model_close(onnx_model *model);

// Null past the last.
const onnx_input *onnx_model_input(const onnx_model *model, size_t index);
const char *onnx_model_output(const onnx_model *model, size_t index);

typedef struct onnx_feed {
  levada_shape shape;
  const void *values; // Null, or the whole input. It is used only where a shape or an axis depends on it.
} onnx_feed;

typedef struct onnx_lowered {
  nn_net net;
  // Every `batched` output's row depends on the same row of the `batched` inputs alone, and all outputs are `batched`.
  // A batch may then be cut or padded at will. False when in doubt.
  bool separable;
  bool used_values; // The net holds only for the feeds' `values`.
} onnx_lowered;

// `feeds` has one for each input. The result lasts until the next call, or until the model is closed.
levada_status onnx_model_lower(onnx_model *model, const onnx_feed *feeds, const onnx_lowered **out_lowered,
                               levada_error *error);

// A file with one TensorProto. The caller frees `data`.
typedef struct onnx_tensor {
  levada_shape shape;
  bool boolean;
  void *data;
} onnx_tensor;
levada_status onnx_tensor_read(const char *path, onnx_tensor *out_tensor, levada_error *error);

#endif
