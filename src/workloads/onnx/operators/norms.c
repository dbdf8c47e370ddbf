// Normalizations. Scales and biases are maps here, which fusing takes into the layer before them.
#include "workloads/onnx/operators/operator.h"

static onnx_term softmax(onnx_builder *self, int op) {
  onnx_term x = onnx_in(self, 0);
  bool early = onnx_opset(self) < 13; // Then all axes from the given one on were normalized together.
  size_t axis = onnx_axis(self, onnx_int(self, "axis", early ? 1 : -1), x.shape.rank);
  return onnx_normalize(self, x, onnx_axes_from(axis, early ? x.shape.rank : axis + 1), (nn_norm){.op = op});
}

static onnx_term with_channels(onnx_builder *self) {
  onnx_term x = onnx_in(self, 0);
  if (x.shape.rank < 2) onnx_refuse(self, "its input is %s, and must be [batch, channels, ...]", onnx_label(x).text);
  return x;
}

static onnx_term local_response(onnx_builder *self, int op) {
  nn_norm norm = {.op = op,
                  .size = onnx_positive(self, "size"),
                  .epsilon = onnx_float(self, "bias", 1),
                  .alpha = onnx_float(self, "alpha", 1e-4F),
                  .beta = onnx_float(self, "beta", 0.75F)};
  return onnx_normalize(self, with_channels(self), onnx_axes_from(1, 2), norm);
}

// An input with a value for each channel of `x`, ready to broadcast with it.
static onnx_term per_channel(onnx_builder *self, size_t input, onnx_term x) {
  onnx_term vector = onnx_in(self, input);
  onnx_require(self, vector, ONNX_REALS);
  if (vector.shape.rank != 1 || vector.shape.sizes[0] != x.shape.sizes[1])
    onnx_refuse(self, "its input %zu is %s, but %s needs %zu values", input, onnx_label(vector).text,
                onnx_label(x).text, x.shape.sizes[1]);
  self->tangled |= onnx_batch_axis(x) == 1 || vector.batch.outer;
  return onnx_along(self, onnx_cast(self, vector, x.shape.dtype), 1, x.shape.rank);
}

static onnx_term scale_and_shift(onnx_builder *self, onnx_term x, onnx_term scales, onnx_term biases) {
  return onnx_map(self, (onnx_formula){NN_MUL_ADD}, 3, (onnx_term[]){x, scales, biases});
}

static onnx_term batch_norm(onnx_builder *self, int variant) {
  (void)variant;
  bool training = onnx_int(self, "training_mode", 0);
  for (size_t i = 1; i < self->node->proto->n_output; i++) training |= self->node->outputs[i] != NN_ABSENT;
  if (training) onnx_refuse(self, "training_mode is not supported: export the model for inference");
  if (onnx_int(self, "spatial", 1) == 0 && onnx_in(self, 1).shape.rank != 1)
    onnx_refuse(self, "spatial 0 is not supported");
  onnx_term x = with_channels(self);
  onnx_term variances = onnx_with_number(self, NN_ADD, per_channel(self, 4, x), onnx_float(self, "epsilon", 1e-5F));
  onnx_term scales = onnx_binary(self, NN_DIV, per_channel(self, 1, x), onnx_unary(self, NN_SQRT, variances));
  onnx_term moved = onnx_binary(self, NN_MUL, per_channel(self, 3, x), scales);
  return scale_and_shift(self, x, scales, onnx_binary(self, NN_SUB, per_channel(self, 2, x), moved));
}

static onnx_term standardize(onnx_builder *self, onnx_term x, size_t first) {
  nn_norm norm = {.op = NN_STANDARDIZE, .epsilon = onnx_float(self, "epsilon", 1e-5F)};
  return onnx_normalize(self, x, onnx_axes_from(first, x.shape.rank), norm);
}

static onnx_term instance_norm(onnx_builder *self, int grouped) {
  onnx_term x = with_channels(self), scales = per_channel(self, 1, x), biases = per_channel(self, 2, x);
  if (!grouped) return scale_and_shift(self, standardize(self, x, 2), scales, biases);
  size_t groups = onnx_positive(self, "num_groups");
  x = onnx_split_axis(self, x, 1, 2, (size_t[]){groups, x.shape.sizes[1] / groups});
  return scale_and_shift(self, onnx_merge_axes(self, standardize(self, x, 2), 1, 2), scales, biases);
}

static onnx_term layer_norm(onnx_builder *self, int variant) {
  (void)variant;
  onnx_term x = onnx_in(self, 0);
  size_t axis = onnx_axis(self, onnx_int(self, "axis", -1), x.shape.rank);
  if (onnx_wants(self, 1) || onnx_wants(self, 2)) {
    unsigned axes = onnx_axes_from(axis, x.shape.rank);
    onnx_term mean = onnx_reduce(self, x, axes, NN_REDUCE_MEAN), centred = onnx_binary(self, NN_SUB, x, mean);
    onnx_term variance = onnx_reduce(self, onnx_binary(self, NN_MUL, centred, centred), axes, NN_REDUCE_MEAN);
    variance = onnx_with_number(self, NN_ADD, variance, onnx_float(self, "epsilon", 1e-5F));
    onnx_give(self, 1, mean);
    onnx_give(self, 2, onnx_unary(self, NN_RECIPROCAL, onnx_unary(self, NN_SQRT, variance)));
  }
  onnx_require_within(self, onnx_in(self, 1), x);
  if (!onnx_has(self, 2)) return onnx_binary(self, NN_MUL, standardize(self, x, axis), onnx_in(self, 1));
  onnx_require_within(self, onnx_in(self, 2), x);
  return scale_and_shift(self, standardize(self, x, axis), onnx_in(self, 1), onnx_in(self, 2));
}

const onnx_operator onnx_norms[] = {
    {"Softmax", 1, 1, 1, ONNX_FLOATS, softmax, NN_SOFTMAX, "axis"},
    {"LogSoftmax", 1, 1, 1, ONNX_FLOATS, softmax, NN_LOG_SOFTMAX, "axis"},
    {"LRN", 1, 1, 1, ONNX_FLOATS, local_response, NN_LOCAL, "alpha beta bias size"},
    {"BatchNormalization", 7, 5, 5, ONNX_REALS, batch_norm, 0, "epsilon momentum spatial training_mode"},
    {"InstanceNormalization", 6, 3, 3, ONNX_FLOATS, instance_norm, false, "epsilon"},
    {"GroupNormalization", 21, 3, 3, ONNX_FLOATS, instance_norm, true, "epsilon num_groups stash_type"},
    {"LayerNormalization", 17, 2, 3, ONNX_FLOATS, layer_norm, 0, "axis epsilon stash_type"},
    {0},
};
