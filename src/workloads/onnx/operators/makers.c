// Operators whose results are known before the run.
#include "workloads/onnx/operators/operator.h"

#include <math.h>
#include <string.h>

static onnx_term floats(onnx_builder *self, const float *values, size_t count) {
  void *data;
  onnx_term x = onnx_vector(self, LEVADA_F32, count, &data);
  if (count) memcpy(data, values, count * sizeof *values);
  return x;
}

static onnx_term constant(onnx_builder *self, int variant) {
  (void)variant;
  const Onnx__AttributeProto *a;
  if ((a = ONNX_ATTRIBUTE(self, "value", TENSOR))) return onnx_from_stored(self, a->t);
  if ((a = ONNX_ATTRIBUTE(self, "value_floats", FLOATS))) return floats(self, a->floats, a->n_floats);
  if ((a = ONNX_ATTRIBUTE(self, "value_ints", INTS))) return onnx_integers(self, a->ints, a->n_ints);
  if ((a = ONNX_ATTRIBUTE(self, "value_float", FLOAT))) return onnx_squeeze(self, floats(self, &a->f, 1), 1);
  if ((a = ONNX_ATTRIBUTE(self, "value_int", INT))) return onnx_squeeze(self, onnx_integers(self, &a->i, 1), 1);
  onnx_refuse(self, "it has no value");
}

static onnx_term constant_of_shape(onnx_builder *self, int variant) {
  (void)variant;
  const Onnx__AttributeProto *given = ONNX_ATTRIBUTE(self, "value", TENSOR);
  onnx_term value = given ? onnx_from_stored(self, given->t) : floats(self, &(float){0}, 1);
  if (onnx_count(value) != 1) onnx_refuse(self, "its value is %s, and must have one element", onnx_label(value).text);
  return onnx_expand(self, onnx_permute(self, value, 0, NULL), 0);
}

static onnx_term range(onnx_builder *self, int variant) {
  (void)variant;
  onnx_term start = onnx_single(self, 0), step = onnx_single(self, 2);
  double span = *(const double *)onnx_elements(
      self,
      onnx_binary(self, NN_SUB, onnx_cast(self, onnx_single(self, 1), onnx_is_real(start) ? LEVADA_F64 : LEVADA_I64),
                  onnx_cast(self, start, onnx_is_real(start) ? LEVADA_F64 : LEVADA_I64)),
      LEVADA_F64);
  double count = ceil(span / onnx_number(self, 2));
  if (!(count <= ONNX_MOST_ELEMENTS) || isinf(count))
    onnx_refuse(self, "a range of %g elements passes the limit of %d", count, ONNX_MOST_ELEMENTS);
  int64_t *numbers;
  onnx_term places = onnx_vector(self, LEVADA_I64, count > 0 ? (size_t)count : 0, (void **)&numbers);
  for (size_t i = 0; i < places.shape.sizes[0]; i++) numbers[i] = (int64_t)i;
  return onnx_map(self, (onnx_formula){NN_MUL_ADD}, 3,
                  (onnx_term[]){onnx_cast(self, places, start.shape.dtype), step, start});
}

static size_t clamp_axis(int64_t axis, size_t rank) {
  if (axis < 0) axis += (int64_t)rank;
  return axis < 0 ? 0 : axis > (int64_t)rank ? rank : (size_t)axis;
}

static onnx_term shape(onnx_builder *self, int total) {
  onnx_term x = onnx_in(self, 0);
  uint64_t *scaled = &self->slots[self->node->outputs[0]].scaled;
  onnx_take_scaled(self, 0);
  if (total) {
    *scaled = x.batch.outer != 0;
    return onnx_squeeze(self, onnx_integers(self, &(int64_t){(int64_t)onnx_count(x)}, 1), 1);
  }
  int64_t sizes[LEVADA_MAX_RANK];
  size_t count = 0, end = clamp_axis(onnx_int(self, "end", INT64_MAX), x.shape.rank);
  for (size_t i = clamp_axis(onnx_int(self, "start", 0), x.shape.rank); i < end; i++) {
    if (i == onnx_batch_axis(x)) *scaled = 1U << count;
    sizes[count++] = (int64_t)x.shape.sizes[i];
  }
  return onnx_integers(self, sizes, count);
}

const onnx_operator onnx_makers[] = {
    {"Constant", 1, 0, 0, ONNX_ANY, constant, 0, "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", 9, 1, 1, ONNX_ANY, constant_of_shape, 0, "value"},
    {"Range", 11, 3, 3, ONNX_NUMBERS, range, 0, "stash_type"},
    {"Shape", 1, 1, 1, ONNX_ANY, shape, false, "start end"},
    {"Size", 1, 1, 1, ONNX_ANY, shape, true},
    {0},
};
