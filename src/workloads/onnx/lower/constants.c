#include "workloads/onnx/lower/term.h"

#include <string.h>

onnx_term onnx_vector(onnx_builder *self, levada_dtype type, size_t count, void **out_data) {
  onnx_term x = onnx_blank(self, (onnx_term){{type}}, 1, &count, ONNX_ROW_MAJOR);
  if (count) x.value = onnx_add_constant(self, type, count);
  *out_data = count ? self->values[x.value].data : onnx_scratch(self, 0, 1);
  return x;
}

onnx_term onnx_integers(onnx_builder *self, const int64_t *values, size_t count) {
  void *data;
  onnx_term x = onnx_vector(self, LEVADA_I64, count, &data);
  if (count) memcpy(data, values, count * sizeof *values);
  return x;
}

onnx_term onnx_scalar(onnx_builder *self, onnx_term like, double value) {
  void *data;
  onnx_term x = onnx_permute(self, onnx_vector(self, LEVADA_F64, 1, &data), 0, NULL);
  *(double *)data = value;
  x = onnx_cast(self, x, like.shape.dtype);
  x.boolean = like.boolean;
  return x;
}

onnx_term onnx_fill(onnx_builder *self, onnx_term like, onnx_term scalar) {
  self->tangled |= scalar.batch.outer != 0;
  like.value = onnx_count(like) ? scalar.value : NN_ABSENT;
  like.view = (nn_view){scalar.view.start};
  return like;
}

onnx_term onnx_from_stored(onnx_builder *self, const Onnx__TensorProto *stored) {
  onnx_term x = {0};
  onnx_check(self, onnx_stored_check(&self->graph->file, stored, &x.shape, &x.boolean, &self->error));
  x = onnx_blank(self, x, x.shape.rank, x.shape.sizes, ONNX_ROW_MAJOR);
  if (onnx_count(x)) x.value = onnx_add_value(self, (onnx_value){x.shape.dtype, onnx_count(x), true, .stored = stored});
  return x;
}

const void *onnx_elements(onnx_builder *self, onnx_term x, levada_dtype type) {
  self->tangled |= x.batch.outer != 0;
  x = onnx_arrange(self, onnx_cast(self, x, type), ONNX_ROW_MAJOR);
  return x.value == NN_ABSENT ? onnx_scratch(self, 0, 1) : onnx_value_data(self, x.value);
}
