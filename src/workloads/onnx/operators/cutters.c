// Operators that take parts of tensors, or join them.
#include "workloads/onnx/operators/operator.h"

#include "engine/base/sizes.h"

static int64_t clamp(int64_t x, int64_t low, int64_t high) { return x > high ? high : x < low ? low : x; }

static onnx_term slice_axis(onnx_builder *self, onnx_term x, size_t axis, int64_t start, int64_t end, int64_t step) {
  int64_t size = (int64_t)x.shape.sizes[axis];
  if (step == 0) onnx_refuse(self, "it has a step of 0");
  if (size == 0 || (start == 0 && step == 1 && end >= ONNX_MOST_ELEMENTS)) return x;
  step = clamp(step, -size, size);
  start = clamp(start < 0 ? start + size : start, 0, size - (step < 0));
  end = clamp(end < 0 ? end + size : end, -(step < 0), size - (step < 0));
  int64_t count = (end - start + step + (step < 0 ? 1 : -1)) / step;
  return onnx_slice(self, x, axis, start, step, count > 0 ? (size_t)count : 0);
}

static onnx_term slice(onnx_builder *self, int variant) {
  (void)variant;
  onnx_term x = onnx_in(self, 0);
  onnx_list starts = onnx_ints(self, "starts", 1), ends = onnx_ints(self, "ends", 2);
  onnx_list axes = onnx_ints(self, "axes", 3), steps = onnx_ints(self, "steps", 4);
  if (!starts.given || ends.count != starts.count || (axes.given && axes.count != starts.count) ||
      (steps.given && steps.count != starts.count))
    onnx_refuse(self, "it needs starts, and as many ends, axes and steps");
  onnx_axis_set(self, axes, x.shape.rank);
  for (size_t i = 0; i < starts.count; i++)
    x = slice_axis(self, x, onnx_axis(self, axes.given ? axes.items[i] : (int64_t)i, x.shape.rank), starts.items[i],
                   ends.items[i], steps.given ? steps.items[i] : 1);
  return x;
}

static onnx_term split(onnx_builder *self, int variant) {
  (void)variant;
  onnx_term x = onnx_in(self, 0), first = x;
  size_t axis = onnx_axis(self, onnx_int(self, "axis", 0), x.shape.rank), size = x.shape.sizes[axis];
  size_t count = self->node->proto->n_output, start = 0;
  onnx_list given = onnx_ints(self, "split", 1);
  if ((given.count && given.count != count) || onnx_int(self, "num_outputs", (int64_t)count) != (int64_t)count)
    onnx_refuse(self, "its number of parts is not that of its outputs, %zu", count);
  bool fits = given.count || onnx_opset(self) >= 18 || size % count == 0;
  for (size_t i = 0; fits && i < count; i++) {
    size_t length = given.count ? (size_t)given.items[i] : size_min(divide_up(size, count), size - start);
    if (!(fits = length <= size - start)) break;
    onnx_term part = onnx_slice(self, x, axis, (int64_t)start, 1, length);
    onnx_give(self, i, part);
    if (i == 0) first = part;
    start += length;
  }
  if (!fits || start != size) onnx_refuse(self, "its parts do not add up to axis %zu of %s", axis, onnx_label(x).text);
  return first;
}

// How many of the first inputs the last Concat has joined already. A DenseNet joins ever more of the same tensors, and
// would otherwise keep them all alive.
static size_t joined_before(onnx_builder *self, size_t axis) {
  const onnx_node *last = self->last_concat, *node = self->node;
  if (!last || last->proto->n_input >= node->proto->n_input || last->proto->n_input < 2) return 0;
  for (size_t i = 0; i < last->proto->n_input; i++)
    if (last->inputs[i] != node->inputs[i]) return 0;
  onnx_term joined = self->slots[last->outputs[0]].term;
  bool same_axis = joined.shape.sizes[axis] > onnx_in(self, 0).shape.sizes[axis];
  return same_axis && !onnx_is_constant(self, joined) ? last->proto->n_input : 0;
}

static onnx_term concat(onnx_builder *self, int variant) {
  (void)variant;
  if (!ONNX_ATTRIBUTE(self, "axis", INT)) onnx_refuse(self, "attribute axis is missing");
  size_t axis = onnx_axis(self, onnx_int(self, "axis", 0), onnx_in(self, 0).shape.rank);
  size_t done = joined_before(self, axis), count = 0;
  onnx_term *parts = onnx_scratch(self, self->node->proto->n_input, sizeof *parts);
  if (done) parts[count++] = self->slots[self->last_concat->outputs[0]].term;
  while (done < self->node->proto->n_input) parts[count++] = onnx_in(self, done++);
  self->last_concat = onnx_wants(self, 0) ? self->node : NULL;
  return onnx_concat(self, count, parts, axis);
}

static onnx_term gather(onnx_builder *self, int variant) {
  (void)variant;
  onnx_term x = onnx_in(self, 0), indices = onnx_in(self, 1);
  size_t axis = onnx_axis(self, onnx_int(self, "axis", 0), x.shape.rank), count = onnx_count(indices);
  if (indices.shape.dtype != LEVADA_I64 && indices.shape.dtype != LEVADA_I32)
    onnx_refuse(self, "its indices are %s, and must be int32 or int64", onnx_label(indices).text);
  onnx_term flat = onnx_merge_axes(self, onnx_cast(self, indices, LEVADA_I64), 0, indices.shape.rank);
  int64_t size = (int64_t)x.shape.sizes[axis];
  const int64_t *known = onnx_is_constant(self, flat) ? onnx_elements(self, flat, LEVADA_I64) : NULL;
  for (size_t i = 0; known && i < count; i++)
    if (known[i] < -size || known[i] >= size)
      onnx_refuse(self, "index %lld is outside axis %zu of %s", (long long)known[i], axis, onnx_label(x).text);
  x = known && count == 1 ? onnx_slice(self, x, axis, *known < 0 ? *known + size : *known, 1, 1)
                          : onnx_gather(self, x, axis, flat);
  if (!indices.batch.outer) return onnx_split_axis(self, x, axis, indices.shape.rank, indices.shape.sizes);
  x.batch = (onnx_batch){0};
  x = onnx_split_axis(self, x, axis, indices.shape.rank, indices.shape.sizes);
  x.batch = (onnx_batch){axis + indices.batch.axis, indices.batch.outer};
  return x;
}

enum { CONSTANT, REFLECT, EDGE, WRAP };

static onnx_term pad_from_inside(onnx_builder *self, onnx_term x, size_t axis, const size_t *sides, size_t mode) {
  int64_t size = (int64_t)x.shape.sizes[axis], period = mode == WRAP ? size : size > 1 ? 2 * size - 2 : 1, *sources;
  if (size == 0) onnx_refuse(self, "axis %zu of %s has no element to pad with", axis, onnx_label(x).text);
  levada_shape padded = x.shape;
  padded.sizes[axis] += sides[0] + sides[1];
  onnx_blank(self, x, padded.rank, padded.sizes, ONNX_ROW_MAJOR); // Refuses an absurd size before any work.
  onnx_term indices = onnx_vector(self, LEVADA_I64, padded.sizes[axis], (void **)&sources);
  for (size_t i = 0; i < indices.shape.sizes[0]; i++) {
    int64_t at = (int64_t)i - (int64_t)sides[0], turned = (at % period + period) % period;
    sources[i] = mode == EDGE ? clamp(at, 0, size - 1) : turned < size ? turned : period - turned;
  }
  return onnx_gather(self, x, axis, indices);
}

static onnx_term pad_with(onnx_builder *self, onnx_term x, size_t axis, const size_t *sides, onnx_term value) {
  onnx_term parts[] = {x, x, x};
  for (size_t side = 0; side < 2; side++) {
    levada_shape shape = x.shape;
    shape.sizes[axis] = sides[side];
    parts[2 * side] = onnx_fill(self, onnx_blank(self, x, shape.rank, shape.sizes, ONNX_ROW_MAJOR), value);
  }
  return onnx_concat(self, 3, parts, axis);
}

static onnx_term pad_axis(onnx_builder *self, onnx_term x, size_t axis, int64_t before, int64_t after) {
  size_t mode = onnx_choice(self, "mode", (const char *[]){"constant", "reflect", "edge", "wrap", NULL});
  int64_t size = (int64_t)x.shape.sizes[axis];
  bool fits = clamp(before, -ONNX_MOST_ELEMENTS, ONNX_MOST_ELEMENTS) == before &&
              clamp(after, -ONNX_MOST_ELEMENTS, ONNX_MOST_ELEMENTS) == after;
  if (!fits || before + size + after < 0)
    onnx_refuse(self, "axis %zu of %s cannot be padded by %lld and %lld", axis, onnx_label(x).text, (long long)before,
                (long long)after);
  int64_t total = before + size + after, cut = clamp(-before, 0, size), kept = clamp(size + after, 0, size) - cut;
  if (kept < size) x = onnx_slice(self, x, axis, cut, 1, (size_t)kept);
  size_t sides[] = {(size_t)clamp(before, 0, total), (size_t)clamp(after, 0, total)};
  if (sides[0] + sides[1] == 0) return x;
  if (mode != CONSTANT) return pad_from_inside(self, x, axis, sides, mode);
  onnx_term value = onnx_has(self, 2) ? onnx_single(self, 2) : onnx_scalar(self, x, onnx_float(self, "value", 0));
  if (value.shape.dtype != x.shape.dtype)
    onnx_refuse(self, "%s cannot be padded with %s", onnx_label(x).text, onnx_label(value).text);
  return pad_with(self, x, axis, sides, value);
}

static onnx_term pad(onnx_builder *self, int variant) {
  (void)variant;
  onnx_term x = onnx_in(self, 0);
  onnx_list pads = onnx_ints(self, "pads", 1), axes = onnx_ints(self, "axes", 3);
  size_t count = axes.given ? axes.count : x.shape.rank;
  if (pads.count != 2 * count) onnx_refuse(self, "it has %zu pads for %zu axes: each takes two", pads.count, count);
  onnx_axis_set(self, axes, x.shape.rank);
  for (size_t i = 0; i < count; i++)
    x = pad_axis(self, x, axes.given ? onnx_axis(self, axes.items[i], x.shape.rank) : i, pads.items[i],
                 pads.items[count + i]);
  return x;
}

const onnx_operator onnx_cutters[] = {
    {"Slice", 1, 1, 5, ONNX_ANY, slice, 0, "starts ends axes"},
    {"Split", 2, 1, 2, ONNX_ANY, split, 0, "axis split num_outputs"},
    {"Concat", 4, 1, ONNX_MANY, ONNX_ANY, concat, 0, "axis"},
    {"Gather", 1, 2, 2, ONNX_ANY, gather, 0, "axis"},
    {"Pad", 2, 1, 4, ONNX_ANY, pad, 0, "mode pads value"},
    {0},
};
