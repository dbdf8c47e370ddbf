#include "workloads/nn/layers/slice.h"

#include "engine/base/sizes.h"

// The outermost axes of an output, as far as they may be cut, and a slice's place along each.
typedef struct box {
  size_t rank, sizes[LEVADA_MAX_RANK];
  size_t first[LEVADA_MAX_RANK], count[LEVADA_MAX_RANK];
} box;

static size_t reach(const nn_window *w, size_t side) { return (w->kernel[side] - 1) * w->dilation[side] + 1; }

// Otherwise a slice might be left with no picture at all.
static bool always_touches(const nn_window *w, size_t side) {
  return w->before[side] < reach(w, side) && (w->out[side] - 1) * w->stride[side] < w->before[side] + w->size[side];
}

static box box_of_window(const nn_window *w) {
  size_t rank = !always_touches(w, 0) ? 1 : w->size[0] == 1 && always_touches(w, 1) ? 3 : 2;
  return (box){rank, {w->batch, w->out[0], w->out[1]}};
}

// A matrix has no pitch of its own, so only the axis that is outermost in memory can be cut.
static box box_of_product(const nn_product *p) {
  size_t rank = p->a_transposed && p->rows > 1 ? 2 : p->b_transposed ? 4 : 3;
  return (box){rank, {p->stack[0], p->stack[1], p->rows, p->columns}};
}

static box box_of(const nn_layer *layer) {
  box b = {0};
  switch (layer->kind) {
  case NN_CONVOLUTION: return box_of_window(&layer->convolution.window);
  case NN_POOL: return box_of_window(&layer->pool.window);
  case NN_PRODUCT: return box_of_product(&layer->product);
  case NN_REDUCE: return (box){1, {layer->reduce.axis.outer}};
  case NN_NORM: return (box){1, {layer->norm.axis.outer}};
  case NN_GATHER: return (box){2, {layer->gather.axis.outer, layer->gather.count}};
  case NN_CONCAT: return (box){1, {layer->concat.outer}};
  case NN_MAP:
    for (; b.rank < layer->map.rank; b.rank++) b.sizes[b.rank] = layer->map.sizes[b.rank];
    break;
  }
  return b;
}

// An axis with fewer places than there are slices deals the slices to its places, and the next axis is cut for each.
static void cut(box *b, size_t slice, size_t slices) {
  for (size_t axis = 0; axis < b->rank; axis++) b->count[axis] = b->sizes[axis];
  for (size_t axis = 0; axis < b->rank && slices > 1; axis++) {
    size_t size = b->sizes[axis];
    if (size >= slices || axis + 1 == b->rank) {
      b->first[axis] = size * slice / slices;
      b->count[axis] = size * (slice + 1) / slices - b->first[axis];
      slices = 1;
    } else {
      size_t place = size * slice / slices, earlier = divide_up(place * slices, size);
      b->first[axis] = place;
      b->count[axis] = 1;
      slice -= earlier;
      slices = divide_up((place + 1) * slices, size) - earlier;
    }
  }
}

static nn_range range_at(size_t begin, size_t count) { return (nn_range){begin, begin + count}; }

static nn_range outer_range(const box *b, size_t width) { return range_at(b->first[0] * width, b->count[0] * width); }

// Returns the first row or column of the picture that is left.
static size_t narrow_side(nn_window *w, size_t side, size_t first, size_t count) {
  if (count == w->out[side]) return 0;
  size_t from = first * w->stride[side], to = from + (count - 1) * w->stride[side] + reach(w, side);
  size_t begin = size_max(from, w->before[side]), end = size_min(to, w->before[side] + w->size[side]);
  size_t skipped = begin - w->before[side];
  w->before[side] = begin - from;
  w->size[side] = end - begin;
  w->after[side] = size_min(w->after[side], to - end);
  w->out[side] = count;
  return skipped;
}

static nn_range narrow_window(nn_window *w, const box *b) {
  size_t cell = b->first[0];
  w->batch = b->count[0];
  for (size_t side = 0; side < 2; side++) {
    cell *= w->size[side];
    if (side + 1 < b->rank) cell += narrow_side(w, side, b->first[side + 1], b->count[side + 1]);
  }
  return range_at(cell * w->channels, w->batch * w->size[0] * w->size[1] * w->channels);
}

static void narrow_convolution(nn_slice *s, const box *b) {
  nn_convolution *c = &s->layer.convolution;
  s->inputs[0] = narrow_window(&c->window, b);
  s->inputs[1].end = c->filters * c->window.kernel[0] * c->window.kernel[1] * (c->window.channels / c->groups);
  s->inputs[2].end = c->filters;
  s->inputs[3] = s->output;
}

static nn_range stack_range(const box *b, const size_t *steps, size_t first_line, size_t lines, size_t depth) {
  return range_at(b->first[0] * steps[0] + b->first[1] * steps[1] + first_line * depth,
                  (b->count[0] - 1) * steps[0] + (b->count[1] - 1) * steps[1] + lines * depth);
}

static void narrow_product(nn_slice *s, const box *b) {
  nn_product *p = &s->layer.product;
  size_t *sizes[] = {&p->stack[0], &p->stack[1], &p->rows, &p->columns};
  for (size_t axis = 0; axis < b->rank; axis++) *sizes[axis] = b->count[axis];
  s->inputs[0] = stack_range(b, p->a_steps, b->first[2], p->rows, p->depth);
  s->inputs[1] = stack_range(b, p->b_steps, b->first[3], p->columns, p->depth);
  s->inputs[2] = range_at(b->first[3], p->columns);
  s->inputs[3] = s->output;
}

static void narrow_map(nn_slice *s, const box *b) {
  nn_map *map = &s->layer.map;
  for (size_t axis = 0; axis < b->rank; axis++) map->sizes[axis] = b->count[axis];
  for (size_t i = 0; i < s->layer.input_count; i++) {
    nn_view *view = &map->views[i];
    int64_t start = view->start, below = 0, above = 0;
    for (size_t axis = 0; axis < b->rank; axis++) {
      int64_t span = (int64_t)(b->count[axis] - 1) * view->steps[axis];
      start += (int64_t)b->first[axis] * view->steps[axis];
      below -= span < 0 ? span : 0;
      above += span > 0 ? span : 0;
    }
    s->inputs[i] = (nn_range){(size_t)(start - below), (size_t)(start + above + 1)};
    view->start = below;
  }
}

static nn_range narrow_axis(nn_axis *axis, const box *b) {
  axis->outer = b->count[0];
  return outer_range(b, axis->length * axis->inner);
}

static void narrow(nn_slice *s, const box *b) {
  nn_layer *layer = &s->layer;
  switch (layer->kind) {
  case NN_CONVOLUTION: narrow_convolution(s, b); break;
  case NN_POOL: s->inputs[0] = narrow_window(&layer->pool.window, b); break;
  case NN_PRODUCT: narrow_product(s, b); break;
  case NN_MAP: narrow_map(s, b); break;
  case NN_REDUCE: s->inputs[0] = narrow_axis(&layer->reduce.axis, b); break;
  case NN_NORM:
    s->inputs[0] = narrow_axis(&layer->norm.axis, b);
    s->inputs[1].end = s->inputs[2].end = layer->norm.axis.length;
    break;
  case NN_GATHER:
    s->inputs[0] = narrow_axis(&layer->gather.axis, b);
    s->inputs[1] = range_at(b->first[1], b->count[1]);
    layer->gather.count = b->count[1];
    break;
  case NN_CONCAT:
    layer->concat.outer = b->count[0];
    for (size_t i = 0; i < layer->input_count; i++) s->inputs[i] = outer_range(b, layer->concat.widths[i]);
    break;
  }
}

bool nn_layer_slice(const nn_layer *layer, size_t slice, size_t slices, nn_slice *out_slice) {
  box b = box_of(layer);
  cut(&b, slice, slices);
  size_t places = 1, first = 0, count = 1;
  for (size_t axis = 0; axis < b.rank; axis++) {
    places *= b.sizes[axis];
    first = first * b.sizes[axis] + b.first[axis];
    count *= b.count[axis];
  }
  if (places < 2) return false;
  size_t width = nn_layer_elements(layer) / places;
  *out_slice = (nn_slice){*layer, .output = range_at(first * width, count * width)};
  if (count) narrow(out_slice, &b);
  return true;
}
