// Seeded random float32 layers, with sizes on both sides of the CPU kernels' vectors, panels and tiles.
#ifndef LEVADA_TESTS_RANDOM_LAYERS_H
#define LEVADA_TESTS_RANDOM_LAYERS_H

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/nn/layers/layer.h"

typedef struct drawn_layer {
  nn_layer layer;
  size_t counts[NN_MAX_INPUTS]; // 0 for an absent input.
  bool constant[NN_MAX_INPUTS];
} drawn_layer;

static uint64_t draw_state;

static size_t between(size_t low, size_t high) {
  draw_state = draw_state * 6364136223846793005U + 1442695040888963407U;
  return low + (size_t)(draw_state >> 33) % (high - low + 1);
}

static bool one_in(size_t count) { return between(1, count) == 1; }
static float draw_float(void) { return (float)between(0, 1 << 24) / (1 << 23) - 1; }
static size_t draw_width(size_t most) { return one_in(3) ? round_up(between(1, most), 16) : between(1, most); }

static nn_curve draw_curve(void) {
  nn_curve_kind kind = (nn_curve_kind)between(NN_CURVE_NONE, one_in(2) ? NN_CURVE_CLIP : NN_CURVE_GELU_TANH);
  return (nn_curve){kind, kind == NN_CURVE_CLIP ? -0.5F : 0.2F, 0.6F};
}

// Given the kernel, stride and dilation, draws uneven padding and a picture of about `size`.
static void place_window(nn_window *w, size_t size) {
  for (size_t side = 0; side < 2; side++) {
    size_t span = (w->kernel[side] - 1) * w->dilation[side] + 1, most = one_in(8) ? span + 1 : span / 2;
    w->before[side] = between(0, most);
    w->after[side] = between(0, most);
    size_t padding = w->before[side] + w->after[side];
    w->size[side] = size_max(between(size / 2 + 1, size), span - size_min(span, padding));
    w->out[side] = (w->size[side] + padding - span) / w->stride[side] + 1;
  }
}

static nn_window draw_window(size_t channels, size_t kernel, size_t size) {
  nn_window w = {.batch = between(1, 2), .channels = channels};
  for (size_t side = 0; side < 2; side++) {
    w.kernel[side] = between(1, kernel);
    w.stride[side] = one_in(8) ? 3 : between(1, 2);
    w.dilation[side] = one_in(5) ? 2 : 1;
  }
  place_window(&w, size);
  return w;
}

static size_t window_inputs(const nn_window *w) { return w->batch * w->size[0] * w->size[1] * w->channels; }

static drawn_layer with_sums(nn_layer layer, size_t left, size_t right, size_t columns, bool constant) {
  layer.input_count = (uint32_t)between(2, 4);
  layer.curve = draw_curve();
  return (drawn_layer){
      layer, {left, right, one_in(4) ? 0 : columns, nn_layer_elements(&layer)}, {false, constant, !one_in(4)}};
}

static drawn_layer convolution_of(nn_window w, size_t filters, size_t groups, bool constant) {
  nn_layer layer = {.kind = NN_CONVOLUTION, .convolution = {w, filters, groups}};
  size_t weights = filters * w.kernel[0] * w.kernel[1] * w.channels / groups;
  return with_sums(layer, window_inputs(&w), weights, filters, constant);
}

static drawn_layer draw_convolution(void) {
  size_t groups = one_in(3) ? between(2, 4) : 1;
  nn_window w = draw_window(groups * between(1, 9), one_in(3) ? 7 : 3, 14);
  return convolution_of(w, groups * draw_width(140 / groups / groups), groups, !one_in(5));
}

static drawn_layer draw_deep_convolution(void) {
  return convolution_of(draw_window(between(60, 700), 3, 4), draw_width(70), 1, true);
}

static drawn_layer draw_dense_convolution(void) {
  size_t height = between(1, 3), width = between(1, 3);
  nn_window w = {between(1, 5), draw_width(200), {height, width}, {1, 1}, {height, width}, {1, 1}, {1, 1}};
  return convolution_of(w, draw_width(100), 1, !one_in(3));
}

static drawn_layer three_by_three(size_t batch, size_t channels, size_t filters, size_t size) {
  nn_window w = {.batch = batch, .channels = channels, .kernel = {3, 3}, .stride = {1, 1}, .dilation = {1, 1}};
  place_window(&w, size);
  return convolution_of(w, filters, 1, true);
}

static drawn_layer draw_narrow_winograd(void) {
  return three_by_three(between(1, 2), between(16, 25), between(16, 35), one_in(2) ? 14 : 30);
}

static drawn_layer draw_wide_winograd(void) {
  size_t wide = between(130, 290), narrow = between(16, 20), size = one_in(2) ? 14 : 28;
  return one_in(2) ? three_by_three(between(1, 2), wide, narrow, size) : three_by_three(1, narrow, wide, size);
}

static drawn_layer draw_depthwise(void) {
  size_t channels = draw_width(50);
  nn_window w = draw_window(channels, 7, one_in(2) ? 8 : 36);
  return convolution_of(w, channels, channels, true);
}

static drawn_layer draw_pool(void) {
  nn_window w = draw_window(draw_width(150), 4, 16);
  if (one_in(4)) w = (nn_window){w.batch, draw_width(900), {5, w.size[1]}, {1, 1}, {5, w.size[1]}, {1, 1}, {1, 1}};
  // One window more, as rounding up gives.
  if (one_in(4) && w.out[1] * w.stride[1] < w.size[1] + w.before[1]) w.out[1]++;
  nn_pool_kind kind = (nn_pool_kind)between(NN_POOL_MAX, NN_POOL_PADDED_MEAN);
  return (drawn_layer){{.kind = NN_POOL, .input_count = 1, .pool = {w, kind}}, {window_inputs(&w)}};
}

// Returns the floats of the whole stack.
static size_t draw_steps(const size_t *stack, size_t floats, size_t *steps) {
  for (size_t axis = 2; axis-- > 0;) {
    steps[axis] = one_in(3) ? 0 : floats;
    if (steps[axis]) floats *= stack[axis];
  }
  return floats;
}

static drawn_layer draw_product(void) {
  size_t sizes[3] = {one_in(3) ? between(1, 4) : between(1, 40), draw_width(40), draw_width(40)};
  bool stacked = one_in(2);
  if (!stacked) sizes[between(0, 2)] = between(100, 600);
  nn_product p = {{1, 1}, sizes[0], sizes[1], sizes[2], .scale = one_in(3) ? -0.7F : 1};
  for (size_t axis = 0; stacked && axis < 2; axis++) p.stack[axis] = between(1, 3);
  p.a_transposed = one_in(4);
  p.b_transposed = one_in(2);
  size_t left = draw_steps(p.stack, p.rows * p.depth, p.a_steps);
  size_t right = draw_steps(p.stack, p.depth * p.columns, p.b_steps);
  return with_sums((nn_layer){.kind = NN_PRODUCT, .product = p}, left, right, p.columns, one_in(2));
}

// Dense, or else with axes repeated, reversed, thinned and in another order. Returns the floats that it spans.
static size_t draw_view(const nn_map *map, nn_view *view) {
  size_t order[LEVADA_MAX_RANK] = {0}, floats = 1;
  bool shuffled = one_in(2), plain = one_in(2);
  for (size_t i = 0; i < map->rank; i++) {
    size_t j = shuffled ? between(0, i) : i;
    order[i] = order[j];
    order[j] = map->rank - 1 - i;
  }
  for (size_t i = 0; i < map->rank; i++) {
    size_t axis = order[i], step = plain ? floats : one_in(3) ? 0 : one_in(4) ? 2 * floats : floats;
    bool reversed = !plain && one_in(5);
    view->steps[axis] = reversed ? -(int64_t)step : (int64_t)step;
    if (reversed) view->start += (int64_t)(step * (map->sizes[axis] - 1));
    floats += step * (map->sizes[axis] - 1);
  }
  return floats;
}

static drawn_layer draw_map(void) {
  static const nn_map_op ops[] = {NN_NEG, NN_ABS, NN_RECIPROCAL, NN_SQRT, NN_EXP, NN_ERF, NN_ELU,   NN_FLOOR,
                                  NN_ADD, NN_SUB, NN_MUL,        NN_DIV,  NN_MIN, NN_MAX, NN_PRELU, NN_MUL_ADD};
  drawn_layer drawn = {{.kind = NN_MAP, .curve = draw_curve()}};
  nn_map *map = &drawn.layer.map;
  *map = (nn_map){one_in(3) ? NN_COPY : ops[between(0, COUNT_OF(ops) - 1)], between(0, 4), .a = 1.3F, .b = 0.9F};
  for (size_t axis = 0; axis < map->rank; axis++) map->sizes[axis] = between(1, one_in(2) ? 3 : 9);
  if (map->rank) map->sizes[between(0, map->rank - 1)] = draw_width(map->rank < 3 ? 5000 : 150);
  drawn.layer.input_count = map->op == NN_MUL_ADD ? 3 : map->op >= NN_ADD ? 2 : 1;
  for (size_t i = 0; i < drawn.layer.input_count; i++) {
    drawn.counts[i] = draw_view(map, &map->views[i]);
    drawn.constant[i] = i > 0 && one_in(2);
  }
  return drawn;
}

static nn_axis draw_axis(void) {
  if (one_in(8)) return (nn_axis){between(1, 2), between(4000, 9000), between(1, 3)};
  return (nn_axis){between(1, 5), draw_width(one_in(2) ? 20 : 150), one_in(2) ? 1 : draw_width(150)};
}

static drawn_layer draw_reduce(void) {
  nn_reduce reduce = {draw_axis(), (nn_reduce_op)between(NN_REDUCE_SUM, NN_REDUCE_MIN)};
  return (drawn_layer){{.kind = NN_REDUCE, .input_count = 1, .reduce = reduce},
                       {reduce.axis.outer * reduce.axis.length * reduce.axis.inner}};
}

static drawn_layer draw_norm(void) {
  nn_norm norm = {draw_axis(), (nn_norm_op)between(NN_SOFTMAX, NN_LOCAL), .epsilon = 0.01F, .alpha = 0.4F};
  norm.size = between(1, 6);
  norm.beta = one_in(2) ? 0.75F : 0.6F;
  nn_layer layer = {.kind = NN_NORM, .input_count = norm.op == NN_STANDARDIZE ? between(1, 3) : 1, .norm = norm};
  return (drawn_layer){
      layer, {nn_layer_elements(&layer), one_in(3) ? 0 : norm.axis.length, norm.axis.length}, {false, true, one_in(2)}};
}

static drawn_layer draw_concat(void) {
  drawn_layer drawn = {{.kind = NN_CONCAT, .input_count = between(1, 5)}};
  drawn.layer.concat.outer = one_in(2) ? between(1, 2) : between(1, 200);
  for (size_t i = 0; i < drawn.layer.input_count; i++) {
    drawn.layer.concat.widths[i] = between(1, 20000 / drawn.layer.concat.outer);
    drawn.counts[i] = drawn.layer.concat.outer * drawn.layer.concat.widths[i];
    drawn.constant[i] = i > 0 && one_in(3);
  }
  return drawn;
}

#endif
