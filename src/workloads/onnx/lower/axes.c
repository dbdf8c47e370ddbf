// Layers that see a tensor as [outer][length][inner]. They work in whatever layout it has.
#include "workloads/onnx/lower/term.h"

#include "engine/base/sizes.h"

#include <math.h>

// Describes a layout in which the axes lie together; false if they do not.
static bool fold_axes(const levada_shape *shape, onnx_layout layout, unsigned axes, nn_axis *out_axis) {
  nn_axis folded = {1, 1, 1};
  for (size_t i = 0; i < shape->rank; i++) {
    size_t size = shape->sizes[layout.axes[i]];
    bool chosen = axes >> layout.axes[i] & 1;
    if (chosen && size > 1 && folded.inner > 1) return false;
    *(chosen ? &folded.length : folded.length > 1 ? &folded.inner : &folded.outer) *= size;
  }
  *out_axis = folded;
  return true;
}

// Makes `x` dense with the axes together. If they are apart they go last, in their own order.
static onnx_layout gather_axes(onnx_builder *self, onnx_term *x, unsigned axes, nn_axis *out_axis) {
  self->tangled |= x->batch.outer && (axes >> x->batch.axis & 1);
  onnx_layout found = onnx_layout_of(*x), layout = found;
  if (!fold_axes(&x->shape, layout, axes, out_axis)) {
    size_t placed = 0;
    for (size_t i = 0; i < x->shape.rank; i++)
      if (!(axes >> found.axes[i] & 1)) layout.axes[placed++] = found.axes[i];
    for (size_t axis = 0; axis < x->shape.rank; axis++)
      if (axes >> axis & 1) layout.axes[placed++] = axis;
    fold_axes(&x->shape, layout, axes, out_axis);
  }
  *x = onnx_arrange(self, *x, layout);
  return layout;
}

static double extreme(onnx_term x, bool top) {
  if (onnx_is_real(x)) return top ? INFINITY : -INFINITY;
  if (x.boolean) return top;
  int bits = 8 * (int)nn_type_bytes(x.shape.dtype);
  if (x.shape.dtype >= LEVADA_U8) return top ? ldexp(1, bits) - 1 : 0;
  return top ? ldexp(1, bits - 1) - 1 : -ldexp(1, bits - 1);
}

static onnx_term reduce_nothing(onnx_builder *self, onnx_term result, nn_reduce_op op) {
  if (op >= NN_FIRST_MAX) onnx_refuse(self, "its axis has no elements to choose from");
  if (op == NN_REDUCE_MAX || op == NN_REDUCE_MIN)
    return onnx_fill(self, result, onnx_scalar(self, result, extreme(result, op == NN_REDUCE_MIN)));
  return onnx_fill(self, result, onnx_scalar(self, result, op == NN_REDUCE_MEAN ? NAN : op == NN_REDUCE_PRODUCT));
}

onnx_term onnx_reduce(onnx_builder *self, onnx_term x, unsigned axes, nn_reduce_op op) {
  nn_layer layer;
  onnx_layer_init(&layer, NN_REDUCE, x.shape.dtype);
  onnx_layout layout = gather_axes(self, &x, axes, &layer.reduce.axis);
  levada_shape shape = x.shape;
  for (size_t i = 0; i < shape.rank; i++)
    if (axes >> i & 1) shape.sizes[i] = 1;
  onnx_term result = onnx_blank(self, x, shape.rank, shape.sizes, layout);
  if (axes >> x.batch.axis & 1) result.batch = (onnx_batch){0};
  if (op >= NN_FIRST_MAX) result.shape.dtype = layer.output_type = LEVADA_I64, result.boolean = false;
  if (onnx_count(result) == 0) return result;
  if (x.value == NN_ABSENT) return reduce_nothing(self, result, op);
  layer.reduce.op = op;
  layer.inputs[layer.input_count++] = x.value;
  result.value = onnx_add_layer(self, &layer);
  return result;
}

onnx_term onnx_normalize(onnx_builder *self, onnx_term x, unsigned axes, nn_norm norm) {
  nn_layer layer;
  onnx_layer_init(&layer, NN_NORM, x.shape.dtype);
  gather_axes(self, &x, axes, &layer.norm.axis);
  if (x.value == NN_ABSENT) return x;
  layer.norm.op = norm.op, layer.norm.size = norm.size;
  layer.norm.epsilon = norm.epsilon, layer.norm.alpha = norm.alpha, layer.norm.beta = norm.beta;
  layer.inputs[layer.input_count++] = x.value;
  x.value = onnx_add_layer(self, &layer);
  return x;
}

nn_axis onnx_around(const levada_shape *shape, onnx_layout layout, size_t axis) {
  nn_axis folded = {1, shape->sizes[axis], 1};
  size_t i = 0;
  for (; layout.axes[i] != axis; i++) folded.outer *= shape->sizes[layout.axes[i]];
  while (++i < shape->rank) folded.inner *= shape->sizes[layout.axes[i]];
  return folded;
}

onnx_term onnx_gather(onnx_builder *self, onnx_term x, size_t axis, onnx_term indices) {
  onnx_layout layout = onnx_layout_of(x);
  levada_shape shape = x.shape;
  shape.sizes[axis] = onnx_count(indices);
  onnx_term result = onnx_blank(self, x, shape.rank, shape.sizes, layout);
  self->tangled |= x.batch.outer && (x.batch.axis == axis || indices.batch.outer);
  if (indices.batch.outer || axis == x.batch.axis) result.batch = (onnx_batch){axis, indices.batch.outer};
  if (onnx_count(result) == 0) return result;
  if (x.value == NN_ABSENT) onnx_refuse(self, "%s has no elements to take", onnx_label(x).text);
  nn_layer layer;
  onnx_layer_init(&layer, NN_GATHER, x.shape.dtype);
  layer.gather = (nn_gather){onnx_around(&x.shape, layout, axis), shape.sizes[axis]};
  layer.inputs[layer.input_count++] = onnx_arrange(self, x, layout).value;
  layer.inputs[layer.input_count++] = onnx_arrange(self, indices, ONNX_ROW_MAJOR).value;
  result.value = onnx_add_layer(self, &layer);
  return result;
}

// Checks that the parts fit, and gives a blank laid out as the largest that is not constant.
static onnx_term joined_blank(onnx_builder *self, size_t count, const onnx_term *parts, size_t axis,
                              onnx_layout *out_layout) {
  onnx_term first = parts[0];
  size_t total = 0, leader = 0, most = 0;
  for (size_t k = 0; k < count; k++) {
    onnx_term part = parts[k];
    total += part.shape.sizes[axis];
    part.shape.sizes[axis] = first.shape.sizes[axis];
    if (!shape_equal(&part.shape, &first.shape) || part.boolean != first.boolean)
      onnx_refuse(self, "%s and %s cannot be joined along axis %zu", onnx_label(first).text, onnx_label(parts[k]).text,
                  axis);
    self->tangled |= onnx_batch_axis(part) == axis || onnx_batch_axis(part) != onnx_batch_axis(first) ||
                     part.batch.outer != first.batch.outer;
    if (!onnx_is_constant(self, part) && onnx_count(parts[k]) > most) leader = k, most = onnx_count(parts[k]);
  }
  *out_layout = onnx_layout_of(parts[leader]);
  first.shape.sizes[axis] = total;
  if (first.batch.axis == axis) first.batch = (onnx_batch){0};
  return onnx_blank(self, first, first.shape.rank, first.shape.sizes, *out_layout);
}

onnx_term onnx_concat(onnx_builder *self, size_t count, const onnx_term *parts, size_t axis) {
  onnx_layout layout;
  onnx_term result = joined_blank(self, count, parts, axis, &layout);
  if (onnx_count(result) == 0) return result;
  size_t outer = onnx_around(&result.shape, layout, axis).outer, width = 0;
  nn_layer layer;
  onnx_layer_init(&layer, NN_CONCAT, result.shape.dtype);
  for (size_t k = 0; k < count; k++) {
    if (parts[k].value == NN_ABSENT) continue;
    if (onnx_count(parts[k]) == onnx_count(result)) return parts[k];
    if (layer.input_count == NN_MAX_INPUTS) {
      uint32_t so_far = onnx_add_layer(self, &layer);
      onnx_layer_init(&layer, NN_CONCAT, result.shape.dtype);
      layer.concat.widths[0] = width;
      layer.inputs[layer.input_count++] = so_far;
    }
    layer.concat.outer = outer;
    width += layer.concat.widths[layer.input_count] = onnx_count(parts[k]) / outer;
    layer.inputs[layer.input_count++] = onnx_arrange(self, parts[k], layout).value;
  }
  result.value = onnx_add_layer(self, &layer);
  return result;
}
