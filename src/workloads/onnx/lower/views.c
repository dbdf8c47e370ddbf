#include "workloads/onnx/lower/term.h"

#include "engine/base/sizes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

shape_label onnx_label(onnx_term x) {
  shape_label label;
  snprintf(label.text, sizeof label.text, "%s%s", onnx_type_name(x.shape.dtype, x.boolean),
           strchr(shape_describe(&x.shape).text, '['));
  return label;
}

static void set_sizes(onnx_builder *self, onnx_term *x, size_t rank, const size_t *sizes) {
  int64_t checked[LEVADA_MAX_RANK] = {0};
  for (size_t i = 0; i < size_min(rank, LEVADA_MAX_RANK); i++) checked[i] = (int64_t)sizes[i];
  onnx_check(self, onnx_shape_from(checked, rank, &x->shape, &self->error));
  if (onnx_count(*x) == 0) x->value = NN_ABSENT, x->view = (nn_view){0};
}

onnx_term onnx_blank(onnx_builder *self, onnx_term like, size_t rank, const size_t *sizes, onnx_layout layout) {
  onnx_term x = {like.shape, like.boolean, NN_ABSENT, .batch = like.batch};
  set_sizes(self, &x, rank, sizes);
  for (size_t i = rank, step = 1; i-- > 0; step *= sizes[layout.axes[i]]) x.view.steps[layout.axes[i]] = (int64_t)step;
  return x;
}

// An axis that says nothing of the layout keeps its place.
onnx_layout onnx_layout_of(onnx_term x) {
  onnx_layout layout = ONNX_ROW_MAJOR;
  size_t places[LEVADA_MAX_RANK], count = 0;
  for (size_t axis = 0; axis < x.shape.rank; axis++) {
    if (x.shape.sizes[axis] < 2 || x.view.steps[axis] == 0) continue;
    size_t i = count;
    places[count++] = axis;
    for (; i > 0 && llabs(x.view.steps[layout.axes[places[i - 1]]]) < llabs(x.view.steps[axis]); i--)
      layout.axes[places[i]] = layout.axes[places[i - 1]];
    layout.axes[places[i]] = axis;
  }
  return layout;
}

bool onnx_is_dense(const onnx_builder *self, onnx_term x, onnx_layout layout) {
  if (x.value == NN_ABSENT) return true;
  size_t step = 1;
  for (size_t i = x.shape.rank; i-- > 0;) {
    size_t axis = layout.axes[i];
    if (x.shape.sizes[axis] > 1 && x.view.steps[axis] != (int64_t)step) return false;
    step *= x.shape.sizes[axis];
  }
  return x.view.start == 0 && step == self->values[x.value].count;
}

onnx_term onnx_permute(onnx_builder *self, onnx_term x, size_t rank, const size_t *axes) {
  onnx_term result = {x.shape, x.boolean, x.value, {x.view.start}};
  size_t sizes[LEVADA_MAX_RANK] = {0};
  for (size_t i = 0; i < size_min(rank, LEVADA_MAX_RANK); i++) {
    sizes[i] = 1;
    if (axes[i] == ONNX_NO_AXIS) continue;
    sizes[i] = x.shape.sizes[axes[i]];
    result.view.steps[i] = x.view.steps[axes[i]];
    if (axes[i] == onnx_batch_axis(x)) result.batch = (onnx_batch){i, x.batch.outer};
  }
  self->tangled |= x.batch.outer != result.batch.outer;
  set_sizes(self, &result, rank, sizes);
  return result;
}

onnx_term onnx_raise(onnx_builder *self, onnx_term x, size_t rank) {
  size_t axes[LEVADA_MAX_RANK], added = rank - x.shape.rank;
  for (size_t i = 0; i < LEVADA_MAX_RANK; i++) axes[i] = i < added ? ONNX_NO_AXIS : i - added;
  return onnx_permute(self, x, rank, axes);
}

onnx_term onnx_along(onnx_builder *self, onnx_term vector, size_t axis, size_t rank) {
  size_t axes[LEVADA_MAX_RANK];
  for (size_t i = 0; i < LEVADA_MAX_RANK; i++) axes[i] = i == axis ? 0 : ONNX_NO_AXIS;
  return onnx_permute(self, vector, rank, axes);
}

static onnx_term resize_axis(onnx_builder *self, onnx_term x, size_t axis, size_t size) {
  levada_shape shape = x.shape;
  shape.sizes[axis] = size;
  set_sizes(self, &x, shape.rank, shape.sizes);
  if (axis == onnx_batch_axis(x)) self->tangled = true, x.batch = (onnx_batch){0};
  return x;
}

onnx_term onnx_slice(onnx_builder *self, onnx_term x, size_t axis, int64_t start, int64_t step, size_t count) {
  x.view.start += start * x.view.steps[axis];
  x.view.steps[axis] *= count > 1 ? step : 0;
  return resize_axis(self, x, axis, count);
}

onnx_term onnx_stretch(onnx_builder *self, onnx_term x, size_t axis, size_t size) {
  x.view.steps[axis] = 0;
  return resize_axis(self, x, axis, size);
}

// Gives `to` steps that read `x` in row-major order; false if there are none.
static bool restride(onnx_term x, onnx_term *to) {
  to->value = x.value;
  to->view = (nn_view){x.view.start};
  size_t axis = x.shape.rank, left = 1; // Evenly spaced elements of `x` that no axis of `to` has taken yet.
  int64_t step = 0;
  for (size_t i = to->shape.rank; i-- > 0;) {
    size_t size = to->shape.sizes[i];
    while (left % size != 0) {
      if (x.shape.sizes[--axis] == 1) continue;
      if (left == 1) step = x.view.steps[axis];
      if (x.view.steps[axis] != step * (int64_t)left) return false;
      left *= x.shape.sizes[axis];
    }
    to->view.steps[i] = step;
    step *= (int64_t)size;
    left /= size;
  }
  return true;
}

static size_t count_before(const levada_shape *shape, size_t axis) {
  size_t count = 1;
  for (size_t i = 0; i < axis; i++) count *= shape->sizes[i];
  return count;
}

// Axes that are merged must lie together and in order, but each such group can stay where it is in memory. So a
// shuffle of channels stays channels-last.
static onnx_layout layout_for_reshape(onnx_term x, const levada_shape *to) {
  for (size_t first = 0, end = 1; end <= x.shape.rank; end++) {
    bool ends = false;
    for (size_t i = 0; i <= to->rank; i++) ends |= count_before(to, i) == count_before(&x.shape, end);
    if (!ends) continue;
    int64_t widest = 0;
    for (size_t i = first; i < end; i++)
      if (x.shape.sizes[i] > 1 && llabs(x.view.steps[i]) > widest) widest = llabs(x.view.steps[i]);
    while (first < end) x.view.steps[first++] = widest;
  }
  return onnx_layout_of(x);
}

// The batch must lie within one axis, with as many elements outside it as before. Any axis will do for a fixed one.
static onnx_batch batch_after_reshape(onnx_builder *self, onnx_term x, const levada_shape *to, size_t axis) {
  for (size_t i = 0; x.batch.outer && onnx_count(x) > 0 && i < to->rank; i++) {
    if (i != axis && !self->fixed_batch) continue;
    size_t outside = count_before(&x.shape, x.batch.axis) * x.batch.outer, outer = outside / count_before(to, i);
    if (outer && outer * count_before(to, i) == outside && to->sizes[i] % (outer * self->batch_size) == 0)
      return (onnx_batch){i, outer};
  }
  self->tangled |= x.batch.outer || axis != ONNX_NO_AXIS;
  return (onnx_batch){0};
}

onnx_term onnx_reshape(onnx_builder *self, onnx_term x, size_t rank, const size_t *sizes, size_t batch_axis) {
  onnx_term result = onnx_blank(self, x, rank, sizes, ONNX_ROW_MAJOR);
  if (onnx_count(result) != onnx_count(x))
    onnx_refuse(self, "%s cannot take the shape %s, which has another number of elements%s", onnx_label(x).text,
                onnx_label(result).text,
                x.batch.outer && batch_axis == ONNX_NO_AXIS ? ": the model has a batch size built in" : "");
  result.batch = batch_after_reshape(self, x, &result.shape, batch_axis);
  if (x.value == NN_ABSENT || restride(x, &result)) return result;
  x = onnx_arrange(self, x, layout_for_reshape(x, &result.shape));
  if (!restride(x, &result)) restride(onnx_arrange(self, x, ONNX_ROW_MAJOR), &result);
  return result;
}

// Puts `added` axes in the place of `removed`.
static onnx_term splice(onnx_builder *self, onnx_term x, size_t first, size_t removed, size_t added,
                        const size_t *added_sizes) {
  size_t sizes[2 * LEVADA_MAX_RANK], rank = x.shape.rank - removed + added, batch = onnx_batch_axis(x);
  for (size_t i = 0; i < rank; i++)
    sizes[i] = i < first           ? x.shape.sizes[i]
               : i < first + added ? added_sizes[i - first]
                                   : x.shape.sizes[i - added + removed];
  if (batch != ONNX_NO_AXIS && batch >= first) {
    self->tangled |= batch < first + removed && added != 1;
    batch = batch < first + removed ? (added == 1 ? first : ONNX_NO_AXIS) : batch - removed + added;
  }
  return onnx_reshape(self, x, rank, sizes, batch);
}

onnx_term onnx_merge_axes(onnx_builder *self, onnx_term x, size_t first, size_t count) {
  size_t size = 1;
  for (size_t i = first; i < first + count; i++) size *= x.shape.sizes[i];
  return splice(self, x, first, count, 1, &size);
}

onnx_term onnx_split_axis(onnx_builder *self, onnx_term x, size_t axis, size_t count, const size_t *sizes) {
  return splice(self, x, axis, 1, count, sizes);
}
