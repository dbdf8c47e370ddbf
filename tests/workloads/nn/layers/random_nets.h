// Seeded networks of random layers, in which any earlier value that is large enough may be a layer's input.
#ifndef LEVADA_TESTS_RANDOM_NETS_H
#define LEVADA_TESTS_RANDOM_NETS_H

#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "engine/base/support.h"
#include "workloads/nn/layers/net.h"

#include <math.h>
#include <stdio.h>

enum { MOST_LAYERS = 100, MOST_VALUES = 5 * MOST_LAYERS, FIRINGS = 3 };

typedef struct random_net {
  nn_net net;
  nn_layer layers[MOST_LAYERS];
  nn_value values[MOST_VALUES];
  nn_terminal inputs[MOST_VALUES], outputs[MOST_LAYERS];
  void *data[MOST_VALUES]; // A constant, or FIRINGS tokens as nn_layer_compute has them.
  bool read[MOST_VALUES];
  uint64_t seed, position;
} random_net;

static size_t draw(random_net *r, size_t least, size_t most) {
  return least + random_bits(r->seed, r->position++) % (most - least + 1);
}

static size_t bytes_of(const nn_value *value) { return value->count * nn_type_bytes(value->type); }

static char *token_of(const random_net *r, uint32_t value, size_t firing) {
  return (char *)r->data[value] + (r->values[value].constant ? 0 : firing * bytes_of(&r->values[value]));
}

static uint32_t new_value(random_net *r, levada_dtype type, size_t count) {
  uint32_t value = (uint32_t)r->net.value_count++;
  r->values[value] = (nn_value){type, count};
  r->data[value] = malloc(FIRINGS * bytes_of(&r->values[value]));
  if (!r->data[value]) GIVE_UP("no room for %zu elements", count);
  return value;
}

static nn_terminal terminal_of(const random_net *r, uint32_t value) {
  return (nn_terminal){"terminal", {r->values[value].type, 2, {1, r->values[value].count}}, .value = value};
}

// Floats up to `size`, or indices into an axis of that length. The first input is never constant.
static void add_fresh(random_net *r, nn_layer *layer, levada_dtype type, size_t count, double size) {
  uint32_t value = new_value(r, type, count);
  for (size_t i = 0; i < FIRINGS * count; i++)
    if (type == LEVADA_I64)
      ((int64_t *)r->data[value])[i] = (int64_t)draw(r, 0, 2 * (size_t)size - 1) - (int64_t)size;
    else
      ((float *)r->data[value])[i] = (float)(size * ((double)draw(r, 0, 2000) / 1000 - 1));
  if (layer->input_count && draw(r, 0, 3))
    r->values[value].constant = r->data[value];
  else
    r->inputs[r->net.input_count++] = terminal_of(r, value);
  layer->inputs[layer->input_count++] = value;
}

static void add_input(random_net *r, nn_layer *layer, size_t count) {
  for (size_t tries = 0; r->net.value_count && tries < 4; tries++) {
    size_t value = draw(r, 0, r->net.value_count - 1);
    if (r->values[value].constant || r->values[value].type != LEVADA_F32 || r->values[value].count < count) continue;
    r->read[value] = true;
    layer->inputs[layer->input_count++] = (uint32_t)value;
    return;
  }
  add_fresh(r, layer, LEVADA_F32, count, 1);
}

static void add_optional(random_net *r, nn_layer *layer, size_t count) {
  if (draw(r, 0, 1))
    add_input(r, layer, count);
  else
    layer->inputs[layer->input_count++] = NN_ABSENT;
}

// A convolution's window may lie wholly in the padding, and a pool's may hang over it.
static nn_window draw_window(random_net *r, nn_layer *layer, size_t channels) {
  nn_window w = {draw(r, 1, 3), channels};
  for (size_t side = 0; side < 2; side++) {
    bool flat = side == 0 && !draw(r, 0, 5), pools = layer->kind == NN_POOL;
    w.kernel[side] = flat ? 1 : draw(r, 1, 4);
    w.stride[side] = draw(r, 1, 3);
    w.dilation[side] = draw(r, 1, 2);
    size_t extent = (w.kernel[side] - 1) * w.dilation[side] + 1;
    w.size[side] = flat ? 1 : extent + draw(r, 0, 8);
    w.before[side] = flat ? 0 : draw(r, 0, w.kernel[side] - pools);
    w.after[side] = flat ? 0 : draw(r, 0, w.kernel[side] - pools);
    w.out[side] = (w.before[side] + w.size[side] + w.after[side] - extent) / w.stride[side] + 1;
    if (pools && w.out[side] * w.stride[side] < w.before[side] + w.size[side]) w.out[side] += draw(r, 0, 1);
  }
  add_input(r, layer, w.batch * w.size[0] * w.size[1] * channels);
  return w;
}

static void add_sum_inputs(random_net *r, nn_layer *layer, size_t weights, size_t depth, size_t columns) {
  add_fresh(r, layer, LEVADA_F32, weights, 1 / sqrt((double)depth));
  add_optional(r, layer, columns);
  add_optional(r, layer, nn_layer_elements(layer));
  layer->curve.kind = draw(r, 0, 1) ? NN_CURVE_RELU : NN_CURVE_NONE;
}

static void draw_convolution(random_net *r, nn_layer *layer) {
  nn_convolution *c = &layer->convolution;
  size_t channels = draw(r, 1, 4);
  c->groups = draw(r, 1, 2);
  c->filters = c->groups * draw(r, 1, 4);
  c->window = draw_window(r, layer, c->groups * channels);
  size_t depth = c->window.kernel[0] * c->window.kernel[1] * channels;
  add_sum_inputs(r, layer, c->filters * depth, depth, c->filters);
}

// Returns the elements of the whole stack.
static size_t draw_steps(random_net *r, const size_t *stack, size_t elements, size_t *out_steps) {
  for (size_t axis = 2; axis-- > 0;) {
    out_steps[axis] = draw(r, 0, 2) ? elements : 0;
    if (out_steps[axis]) elements *= stack[axis];
  }
  return elements;
}

static void draw_product(random_net *r, nn_layer *layer) {
  nn_product *p = &layer->product;
  for (size_t axis = 0; axis < 2; axis++) p->stack[axis] = size_max(1, draw(r, 0, 3));
  p->rows = draw(r, 0, 1) ? 1 : draw(r, 2, 9);
  p->depth = draw(r, 1, 9);
  p->columns = draw(r, 1, 9);
  p->a_transposed = draw(r, 0, 1);
  p->b_transposed = draw(r, 0, 1);
  p->scale = 0.5F;
  add_input(r, layer, draw_steps(r, p->stack, p->rows * p->depth, p->a_steps));
  add_sum_inputs(r, layer, draw_steps(r, p->stack, p->depth * p->columns, p->b_steps), p->depth, p->columns);
}

// Views transpose, repeat, skip and run backward.
static void draw_map(random_net *r, nn_layer *layer) {
  nn_map *map = &layer->map;
  const nn_map_op ops[] = {NN_COPY, NN_SUB, NN_MAX, NN_CAST};
  map->op = ops[draw(r, 0, COUNT_OF(ops) - 1)];
  if (map->op == NN_CAST) layer->output_type = LEVADA_F64; // No accelerator takes this.
  map->rank = draw(r, 0, 4);
  for (size_t axis = 0; axis < map->rank; axis++) map->sizes[axis] = draw(r, 1, 6);
  for (size_t i = 0; i < (map->op >= NN_ADD ? 2 : 1); i++) {
    nn_view *view = &map->views[i];
    size_t count = 1, turn = draw(r, 0, 3);
    for (size_t k = map->rank; k-- > 0;) {
      size_t axis = (k + turn) % map->rank, step = count * draw(r, 0, 2), span = step * (map->sizes[axis] - 1);
      bool backward = !draw(r, 0, 3);
      view->steps[axis] = backward ? -(int64_t)step : (int64_t)step;
      view->start += backward ? (int64_t)span : 0;
      count += span;
    }
    add_input(r, layer, count);
  }
}

static nn_axis draw_axis(random_net *r, nn_layer *layer) {
  nn_axis axis = {draw(r, 1, 7)};
  axis.length = draw(r, 1, 9);
  axis.inner = draw(r, 1, 3);
  add_input(r, layer, axis.outer * axis.length * axis.inner);
  return axis;
}

static void draw_norm(random_net *r, nn_layer *layer) {
  layer->norm = (nn_norm){draw_axis(r, layer), .size = 3, .epsilon = 0.5F, .alpha = 0.25F, .beta = 0.75F};
  layer->norm.op = (nn_norm_op)draw(r, NN_SOFTMAX, NN_LOCAL);
  for (size_t i = 0; layer->norm.op == NN_STANDARDIZE && i < 2; i++) add_optional(r, layer, layer->norm.axis.length);
}

static void draw_geometry(random_net *r, nn_layer *layer) {
  switch (layer->kind) {
  case NN_CONVOLUTION: draw_convolution(r, layer); break;
  case NN_PRODUCT: draw_product(r, layer); break;
  case NN_MAP: draw_map(r, layer); break;
  case NN_NORM: draw_norm(r, layer); break;
  case NN_POOL:
    layer->pool.kind = (nn_pool_kind)draw(r, NN_POOL_MAX, NN_POOL_PADDED_MEAN);
    layer->pool.window = draw_window(r, layer, draw(r, 1, 5));
    break;
  case NN_REDUCE:
    layer->reduce.op = draw(r, 0, 1) ? NN_REDUCE_MEAN : NN_REDUCE_MAX;
    layer->reduce.axis = draw_axis(r, layer);
    break;
  case NN_GATHER:
    layer->gather.count = draw(r, 1, 12);
    layer->gather.axis = draw_axis(r, layer);
    add_fresh(r, layer, LEVADA_I64, layer->gather.count, (double)layer->gather.axis.length);
    break;
  case NN_CONCAT:
    layer->concat.outer = draw(r, 1, 9);
    for (size_t i = 0, count = draw(r, 1, 4); i < count; i++) {
      layer->concat.widths[i] = draw(r, 1, 6);
      add_input(r, layer, layer->concat.outer * layer->concat.widths[i]);
    }
    break;
  }
}

static void add_layer(random_net *r) {
  nn_layer *layer = &r->layers[r->net.layer_count++];
  layer->kind = (nn_layer_kind)draw(r, NN_CONVOLUTION, NN_CONCAT);
  snprintf(layer->name, sizeof layer->name, "/kind.%d/<\"node\">", (int)layer->kind);
  draw_geometry(r, layer);
  layer->output = new_value(r, layer->output_type, nn_layer_elements(layer));
  for (size_t firing = 0; firing < FIRINGS; firing++) {
    const void *inputs[NN_MAX_INPUTS] = {0};
    for (size_t i = 0; i < layer->input_count; i++)
      if (layer->inputs[i] != NN_ABSENT) inputs[i] = token_of(r, layer->inputs[i], firing);
    ASSERT_OK(nn_layer_compute(layer, inputs, token_of(r, layer->output, firing), &failure));
  }
}

static random_net *random_net_create(uint64_t seed, size_t layers) {
  random_net *r = calloc(1, sizeof *r);
  if (!r) GIVE_UP("no room for a network");
  r->seed = seed;
  r->net = (nn_net){r->values, r->layers, r->inputs, r->outputs};
  while (r->net.layer_count < layers) add_layer(r);
  for (const nn_layer *layer = r->layers; layer < r->layers + layers; layer++)
    if (!r->read[layer->output] || !draw(r, 0, 7)) r->outputs[r->net.output_count++] = terminal_of(r, layer->output);
  return r;
}

static void random_net_destroy(random_net *r) {
  for (size_t value = 0; value < r->net.value_count; value++) free(r->data[value]);
  free(r);
}

#endif
