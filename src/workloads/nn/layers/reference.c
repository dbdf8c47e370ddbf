// Every layer in plain C: what folds constants, and what the faster methods are compared with.
#include "workloads/nn/layers/reference.h"

#include "engine/base/sizes.h"

#include <string.h>

typedef struct call {
  const nn_layer *layer;
  const void *const *inputs;
  void *output;
} call;

// Elements of an array, `step` apart.
typedef struct line {
  const void *data;
  size_t start, step;
} line;

static double real_at(line l, levada_dtype type, size_t i) {
  return nn_get_real(l.data, type, (int64_t)(l.start + i * l.step));
}

static uint64_t whole_at(line l, levada_dtype type, size_t i) {
  return nn_get_whole(l.data, type, (int64_t)(l.start + i * l.step));
}

static const void *optional(const call *c, size_t input) {
  return input < c->layer->input_count ? c->inputs[input] : NULL;
}

static double dot(line a, line b, levada_dtype type, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += real_at(a, type, i) * real_at(b, type, i);
  return sum;
}

// Ends a convolution or a product.
static void put_sum(const call *c, size_t at, size_t column, double sum) {
  const nn_layer *layer = c->layer;
  if (optional(c, 2)) sum += nn_get_real(c->inputs[2], layer->type, (int64_t)column);
  if (optional(c, 3)) sum += nn_get_real(c->inputs[3], layer->type, (int64_t)at);
  nn_put_real(c->output, layer->output_type, at, nn_reference_curve(&layer->curve, sum));
}

// Along one side of a window at one place: the taps [first, end) fall in the picture, and `padded` fall in its padding
// or in it. Tap k is at origin + k * dilation, where the origin wraps below zero.
typedef struct taps {
  size_t origin, first, end, padded;
} taps;

static size_t taps_before(const nn_window *w, size_t side, size_t from, size_t edge) {
  return from >= edge ? 0 : size_min(w->kernel[side], divide_up(edge - from, w->dilation[side]));
}

static taps taps_at(const nn_window *w, size_t side, size_t place) {
  size_t from = place * w->stride[side], before = w->before[side], end = before + w->size[side];
  return (taps){from - before, taps_before(w, side, from, before), taps_before(w, side, from, end),
                taps_before(w, side, from, end + w->after[side])};
}

// The window of one output pixel.
typedef struct patch {
  size_t item;
  taps down, across;
} patch;

static patch patch_at(const nn_window *w, size_t pixel) {
  size_t row = pixel / w->out[1];
  return (patch){row / w->out[0], taps_at(w, 0, row % w->out[0]), taps_at(w, 1, pixel % w->out[1])};
}

// Where the first channel under a tap lies.
static size_t cell_at(const nn_window *w, const patch *p, size_t y, size_t x) {
  size_t row = p->item * w->size[0] + p->down.origin + y * w->dilation[0];
  return (row * w->size[1] + p->across.origin + x * w->dilation[1]) * w->channels;
}

static void convolve(const call *c) {
  const nn_convolution *conv = &c->layer->convolution;
  const nn_window *w = &conv->window;
  size_t depth = w->channels / conv->groups, group_filters = conv->filters / conv->groups;
  for (size_t pixel = 0; pixel < w->batch * w->out[0] * w->out[1]; pixel++) {
    patch p = patch_at(w, pixel);
    for (size_t filter = 0; filter < conv->filters; filter++) {
      double sum = 0;
      for (size_t y = p.down.first; y < p.down.end; y++)
        for (size_t x = p.across.first; x < p.across.end; x++) {
          line cell = {c->inputs[0], cell_at(w, &p, y, x) + filter / group_filters * depth, 1};
          line weights = {c->inputs[1], ((filter * w->kernel[0] + y) * w->kernel[1] + x) * depth, 1};
          sum += dot(cell, weights, c->layer->type, depth);
        }
      put_sum(c, pixel * conv->filters + filter, filter, sum);
    }
  }
}

static double pool_channel(const call *c, const patch *p, size_t channel) {
  const nn_pool *pool = &c->layer->pool;
  double sum = 0, largest = -INFINITY;
  for (size_t y = p->down.first; y < p->down.end; y++)
    for (size_t x = p->across.first; x < p->across.end; x++) {
      double value = nn_get_real(c->inputs[0], c->layer->type, (int64_t)(cell_at(&pool->window, p, y, x) + channel));
      sum += value;
      if (value > largest || isnan(value)) largest = value;
    }
  if (pool->kind == NN_POOL_MAX) return largest;
  size_t cells = pool->kind == NN_POOL_MEAN ? (p->down.end - p->down.first) * (p->across.end - p->across.first)
                                            : p->down.padded * p->across.padded;
  return cells ? sum / (double)cells : 0;
}

static void pool(const call *c) {
  const nn_window *w = &c->layer->pool.window;
  for (size_t pixel = 0; pixel < w->batch * w->out[0] * w->out[1]; pixel++) {
    patch p = patch_at(w, pixel);
    for (size_t channel = 0; channel < w->channels; channel++)
      nn_put_real(c->output, c->layer->output_type, pixel * w->channels + channel, pool_channel(c, &p, channel));
  }
}

static void put_product(const call *c, line a, line b, size_t at) {
  const nn_product *p = &c->layer->product;
  levada_dtype type = c->layer->type;
  if (nn_is_real(type) || p->scale != 1) {
    put_sum(c, at, at % p->columns, p->scale * dot(a, b, type, p->depth));
    return;
  }
  uint64_t sum = 0;
  for (size_t i = 0; i < p->depth; i++) sum += whole_at(a, type, i) * whole_at(b, type, i);
  if (optional(c, 2)) sum += nn_get_whole(c->inputs[2], type, (int64_t)(at % p->columns));
  if (optional(c, 3)) sum += nn_get_whole(c->inputs[3], type, (int64_t)at);
  nn_put_whole(c->output, c->layer->output_type, at, sum);
}

static void multiply(const call *c) {
  const nn_product *p = &c->layer->product;
  for (size_t matrix = 0, at = 0; matrix < p->stack[0] * p->stack[1]; matrix++) {
    size_t i = matrix / p->stack[1], j = matrix % p->stack[1];
    size_t a = i * p->a_steps[0] + j * p->a_steps[1], b = i * p->b_steps[0] + j * p->b_steps[1];
    for (size_t row = 0; row < p->rows; row++) {
      line left =
          p->a_transposed ? (line){c->inputs[0], a + row, p->rows} : (line){c->inputs[0], a + row * p->depth, 1};
      for (size_t column = 0; column < p->columns; column++) {
        line right = p->b_transposed ? (line){c->inputs[1], b + column * p->depth, 1}
                                     : (line){c->inputs[1], b + column, p->columns};
        put_product(c, left, right, at++);
      }
    }
  }
}

// Line number `index` of the outer * inner that run along an axis.
static line line_along(const nn_axis *axis, const void *data, size_t index) {
  return (line){data, index / axis->inner * axis->length * axis->inner + index % axis->inner, axis->inner};
}

// Whether element i is further toward the top, or else the bottom, than element j.
static bool is_beyond(line l, levada_dtype type, size_t i, size_t j, bool top) {
  if (!nn_is_real(type)) return nn_whole_is_less(type, whole_at(l, type, top ? j : i), whole_at(l, type, top ? i : j));
  double x = real_at(l, type, i), y = real_at(l, type, j);
  return isnan(x) ? !isnan(y) : top ? x > y : x < y;
}

static size_t find_extreme(line l, levada_dtype type, size_t length, nn_reduce_op op) {
  bool top = op == NN_REDUCE_MAX || op == NN_FIRST_MAX || op == NN_LAST_MAX, last = op >= NN_LAST_MAX;
  size_t best = 0;
  for (size_t i = 1; i < length; i++)
    if (last ? !is_beyond(l, type, best, i, top) : is_beyond(l, type, i, best, top)) best = i;
  return best;
}

static double total_real(line l, levada_dtype type, size_t length, nn_reduce_op op) {
  double total = op == NN_REDUCE_PRODUCT;
  for (size_t i = 0; i < length; i++)
    total = op == NN_REDUCE_PRODUCT ? total * real_at(l, type, i) : total + real_at(l, type, i);
  return op == NN_REDUCE_MEAN ? total / (double)length : total;
}

static uint64_t total_whole(line l, levada_dtype type, size_t length, nn_reduce_op op) {
  uint64_t total = op == NN_REDUCE_PRODUCT;
  for (size_t i = 0; i < length; i++)
    total = op == NN_REDUCE_PRODUCT ? total * whole_at(l, type, i) : total + whole_at(l, type, i);
  if (op != NN_REDUCE_MEAN || length < 2) return total;
  return type == LEVADA_U64 ? total / length : (uint64_t)((int64_t)total / (int64_t)length);
}

static void reduce(const call *c) {
  const nn_axis *axis = &c->layer->reduce.axis;
  nn_reduce_op op = c->layer->reduce.op;
  levada_dtype type = c->layer->type, output_type = c->layer->output_type;
  for (size_t at = 0; at < axis->outer * axis->inner; at++) {
    line l = line_along(axis, c->inputs[0], at);
    bool totals = op < NN_REDUCE_MAX;
    size_t best = totals ? 0 : find_extreme(l, type, axis->length, op);
    if (op >= NN_FIRST_MAX)
      nn_put_whole(c->output, LEVADA_I64, at, best);
    else if (nn_is_real(type))
      nn_put_real(c->output, output_type, at, totals ? total_real(l, type, axis->length, op) : real_at(l, type, best));
    else
      nn_put_whole(c->output, output_type, at,
                   totals ? total_whole(l, type, axis->length, op) : whole_at(l, type, best));
  }
}

static void put_along(const call *c, line l, size_t i, double value) {
  nn_put_real(c->output, c->layer->output_type, l.start + i * l.step, value);
}

static void soften(const call *c, line l, size_t length) {
  levada_dtype type = c->layer->type;
  double largest = real_at(l, type, find_extreme(l, type, length, NN_REDUCE_MAX)), sum = 0;
  for (size_t i = 0; i < length; i++) sum += exp(real_at(l, type, i) - largest);
  for (size_t i = 0; i < length; i++) {
    double below = real_at(l, type, i) - largest;
    put_along(c, l, i, c->layer->norm.op == NN_SOFTMAX ? exp(below) / sum : below - log(sum));
  }
}

static void standardize(const call *c, line l, size_t length) {
  levada_dtype type = c->layer->type;
  double mean = total_real(l, type, length, NN_REDUCE_MEAN), squares = 0;
  for (size_t i = 0; i < length; i++) squares += (real_at(l, type, i) - mean) * (real_at(l, type, i) - mean);
  double spread = sqrt(squares / (double)length + c->layer->norm.epsilon);
  for (size_t i = 0; i < length; i++) {
    double value = (real_at(l, type, i) - mean) / spread;
    if (optional(c, 1)) value *= nn_get_real(c->inputs[1], type, (int64_t)i);
    if (optional(c, 2)) value += nn_get_real(c->inputs[2], type, (int64_t)i);
    put_along(c, l, i, value);
  }
}

static void damp_locally(const call *c, line l, size_t length) {
  const nn_norm *norm = &c->layer->norm;
  for (size_t i = 0; i < length; i++) {
    size_t first = i - size_min(i, (norm->size - 1) / 2), end = size_min(length, i + norm->size / 2 + 1);
    line near = {l.data, l.start + first * l.step, l.step};
    double squares = dot(near, near, c->layer->type, end - first);
    double base = norm->epsilon + norm->alpha / (double)norm->size * squares;
    put_along(c, l, i, real_at(l, c->layer->type, i) / pow(base, norm->beta));
  }
}

static void normalize(const call *c) {
  const nn_norm *norm = &c->layer->norm;
  for (size_t index = 0; index < norm->axis.outer * norm->axis.inner; index++) {
    line l = line_along(&norm->axis, c->inputs[0], index);
    if (norm->op == NN_STANDARDIZE)
      standardize(c, l, norm->axis.length);
    else if (norm->op == NN_LOCAL)
      damp_locally(c, l, norm->axis.length);
    else
      soften(c, l, norm->axis.length);
  }
}

static levada_status gather(const call *c, levada_error *error) {
  const nn_axis *axis = &c->layer->gather.axis;
  const int64_t *indices = c->inputs[1];
  int64_t length = (int64_t)axis->length;
  size_t bytes = axis->inner * nn_type_bytes(c->layer->type);
  char *to = c->output;
  for (size_t outer = 0; outer < axis->outer; outer++)
    for (size_t i = 0; i < c->layer->gather.count; i++, to += bytes) {
      if (indices[i] < -length || indices[i] >= length)
        return levada_fail(error, LEVADA_INVALID, "node '%s' was given the index %lld: it takes %lld to %lld",
                           c->layer->name, (long long)indices[i], (long long)-length, (long long)length - 1);
      size_t index = (size_t)(indices[i] < 0 ? indices[i] + length : indices[i]);
      memcpy(to, (const char *)c->inputs[0] + (outer * axis->length + index) * bytes, bytes);
    }
  return LEVADA_OK;
}

static void concatenate(const call *c) {
  char *to = c->output;
  for (size_t outer = 0; outer < c->layer->concat.outer; outer++)
    for (size_t i = 0; i < c->layer->input_count; i++) {
      size_t bytes = c->layer->concat.widths[i] * nn_type_bytes(c->layer->type);
      memcpy(to, (const char *)c->inputs[i] + outer * bytes, bytes);
      to += bytes;
    }
}

levada_status nn_layer_compute(const nn_layer *layer, const void *const *inputs, void *output, levada_error *error) {
  const call c = {layer, inputs, output};
  switch (layer->kind) {
  case NN_CONVOLUTION: convolve(&c); break;
  case NN_POOL: pool(&c); break;
  case NN_PRODUCT: multiply(&c); break;
  case NN_MAP: nn_reference_map(layer, inputs, output); break;
  case NN_REDUCE: reduce(&c); break;
  case NN_NORM: normalize(&c); break;
  case NN_GATHER: return gather(&c, error);
  case NN_CONCAT: concatenate(&c); break;
  }
  return LEVADA_OK;
}
