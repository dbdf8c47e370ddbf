#include "workloads/onnx/lower/term.h"

#include "engine/base/sizes.h"

#include <string.h>

enum { MOST_OPERANDS = 3 };

void onnx_layer_init(nn_layer *layer, nn_layer_kind kind, levada_dtype type) {
  memset(layer, 0, sizeof *layer);
  layer->kind = kind;
  layer->type = layer->output_type = type;
}

// How much a term's layout matters. A constant can be rearranged for free, and of two others the deeper has more likely
// been through a convolution.
static uint64_t sway(const onnx_builder *self, onnx_term x) {
  uint64_t count = 1;
  for (size_t i = 0; i < x.shape.rank; i++) count *= x.view.steps[i] ? x.shape.sizes[i] : 1;
  return onnx_is_constant(self, x) ? count : count << 32 | self->values[x.value].depth;
}

// Any other term must have the batch in the same place, or not vary along that axis.
static onnx_batch shared_batch(onnx_builder *self, size_t count, const onnx_term *terms, const levada_shape *shape) {
  onnx_batch batch = {0};
  for (size_t k = 0; k < count; k++)
    if (terms[k].batch.outer) batch = onnx_raise(self, terms[k], shape->rank).batch;
  for (size_t k = 0; batch.outer && k < count; k++) {
    onnx_term x = onnx_raise(self, terms[k], shape->rank);
    size_t size = x.shape.sizes[batch.axis];
    self->tangled |=
        x.batch.outer ? x.batch.axis != batch.axis || x.batch.outer != batch.outer || size != shape->sizes[batch.axis]
                      : size != 1;
  }
  return batch;
}

onnx_term onnx_broadcast(onnx_builder *self, size_t count, const onnx_term *terms) {
  levada_shape shape = {0, 0, {1, 1, 1, 1, 1, 1, 1, 1}};
  size_t leader = 0;
  for (size_t k = 0; k < count; k++) {
    shape.rank = size_max(shape.rank, terms[k].shape.rank);
    if (sway(self, terms[k]) > sway(self, terms[leader])) leader = k;
  }
  for (size_t k = 0; k < count; k++) {
    onnx_term x = onnx_raise(self, terms[k], shape.rank);
    for (size_t i = 0; i < shape.rank; i++) {
      if (shape.sizes[i] == 1) shape.sizes[i] = x.shape.sizes[i];
      if (x.shape.sizes[i] != 1 && x.shape.sizes[i] != shape.sizes[i])
        onnx_refuse(self, "the shapes %s and %s do not broadcast", onnx_label(terms[k - 1]).text,
                    onnx_label(terms[k]).text);
    }
  }
  onnx_layout layout = onnx_layout_of(onnx_raise(self, terms[leader], shape.rank));
  onnx_term result = onnx_blank(self, terms[count - 1], shape.rank, shape.sizes, layout);
  result.batch = shared_batch(self, count, terms, &shape);
  return result;
}

// Sets the sizes and views of a map whose inputs have the rank of `result`, with as few axes as will do.
static void lay_out(nn_layer *layer, const onnx_term *operands, onnx_term result) {
  nn_map *map = &layer->map;
  onnx_layout layout = onnx_layout_of(result);
  for (size_t i = 0; i < result.shape.rank; i++) {
    size_t axis = layout.axes[i], size = result.shape.sizes[axis];
    if (size == 1) continue;
    int64_t steps[MOST_OPERANDS];
    bool joins = map->rank > 0;
    for (size_t k = 0; k < layer->input_count; k++) {
      steps[k] = operands[k].shape.sizes[axis] == 1 ? 0 : operands[k].view.steps[axis];
      joins = joins && map->views[k].steps[map->rank - 1] == steps[k] * (int64_t)size;
    }
    if (!joins) map->sizes[map->rank++] = 1;
    map->sizes[map->rank - 1] *= size;
    for (size_t k = 0; k < layer->input_count; k++) map->views[k].steps[map->rank - 1] = steps[k];
  }
  if (map->rank == 0) map->sizes[map->rank++] = 1;
  for (size_t k = 0; k < layer->input_count; k++)
    layer->inputs[k] = operands[k].value, map->views[k].start = operands[k].view.start;
}

static void init_map(nn_layer *layer, onnx_formula formula, size_t count, const onnx_term *operands, onnx_term result) {
  onnx_layer_init(layer, NN_MAP, operands[count - 1].shape.dtype);
  layer->output_type = result.shape.dtype;
  layer->input_count = (uint32_t)count;
  layer->curve = formula.curve;
  layer->map.op = formula.op, layer->map.a = formula.a, layer->map.b = formula.b;
  lay_out(layer, operands, result);
}

static onnx_term copy(onnx_builder *self, onnx_term x, onnx_layout layout, bool shared) {
  onnx_term result = onnx_blank(self, x, x.shape.rank, x.shape.sizes, layout);
  if (x.value == NN_ABSENT) return result;
  nn_layer layer;
  init_map(&layer, (onnx_formula){NN_COPY}, 1, &x, result);
  uint32_t last = self->values[x.value].copier;
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): layers are zeroed for this.
  if (shared && last != NN_ABSENT && memcmp(&self->layers[last].map, &layer.map, sizeof layer.map) == 0) {
    result.value = self->layers[last].output;
    return result;
  }
  result.value = onnx_add_layer(self, &layer);
  self->values[x.value].copier = self->values[result.value].writer;
  return result;
}

onnx_term onnx_copy(onnx_builder *self, onnx_term x, onnx_layout layout) { return copy(self, x, layout, false); }

onnx_term onnx_arrange(onnx_builder *self, onnx_term x, onnx_layout layout) {
  return onnx_is_dense(self, x, layout) ? x : copy(self, x, layout, true);
}

// Holds each element once, in the order in which it will be read.
static onnx_term compact(onnx_builder *self, onnx_term x, onnx_layout layout) {
  for (size_t i = 0; i < x.shape.rank; i++)
    if (x.view.steps[i] == 0) x.shape.sizes[i] = 1;
  return onnx_arrange(self, x, layout);
}

static onnx_term map_to(onnx_builder *self, onnx_formula formula, size_t count, const onnx_term *operands,
                        levada_dtype type) {
  onnx_term result = onnx_broadcast(self, count, operands), raised[MOST_OPERANDS];
  result.shape.dtype = type;
  if (onnx_count(result) == 0) return result;
  bool folds = true;
  for (size_t k = 0; k < count; k++) folds &= onnx_is_constant(self, operands[k]);
  for (size_t k = 0; k < count; k++) {
    raised[k] = onnx_raise(self, operands[k], result.shape.rank);
    if (!folds && onnx_is_constant(self, raised[k])) raised[k] = compact(self, raised[k], onnx_layout_of(result));
  }
  nn_layer layer;
  init_map(&layer, formula, count, raised, result);
  result.value = onnx_add_layer(self, &layer);
  return result;
}

onnx_term onnx_map(onnx_builder *self, onnx_formula formula, size_t count, const onnx_term *operands) {
  onnx_term last = operands[count - 1];
  for (size_t k = formula.op == NN_WHERE; k < count; k++)
    if (operands[k].shape.dtype != last.shape.dtype || operands[k].boolean != last.boolean)
      onnx_refuse(self, "%s and %s must have the same type", onnx_label(operands[k]).text, onnx_label(last).text);
  bool compares = formula.op == NN_EQUAL || formula.op == NN_LESS || formula.op == NN_LESS_EQUAL;
  onnx_term result = map_to(self, formula, count, operands, compares ? LEVADA_U8 : last.shape.dtype);
  result.boolean |= compares;
  return result;
}

onnx_term onnx_unary(onnx_builder *self, nn_map_op op, onnx_term x) {
  return onnx_map(self, (onnx_formula){op}, 1, &x);
}

onnx_term onnx_binary(onnx_builder *self, nn_map_op op, onnx_term x, onnx_term y) {
  return onnx_map(self, (onnx_formula){op}, 2, (onnx_term[]){x, y});
}

onnx_term onnx_with_number(onnx_builder *self, nn_map_op op, onnx_term x, double y) {
  return onnx_binary(self, op, x, onnx_scalar(self, x, y));
}

onnx_term onnx_curve(onnx_builder *self, onnx_term x, nn_curve curve) {
  return onnx_map(self, (onnx_formula){NN_COPY, curve}, 1, &x);
}

onnx_term onnx_cast(onnx_builder *self, onnx_term x, levada_dtype type) {
  x.boolean = false;
  return x.shape.dtype == type ? x : map_to(self, (onnx_formula){NN_CAST}, 1, &x, type);
}
