// Convolutions on the CPU, by oneDNN or else by plain loops. A convolution is cut into tiles of samples, whose
// gradients are added up in order. A dense layer, whose weights outweigh its samples, is cut into tiles of those
// weights.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/nn/conv/onednn.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { TILE_SAMPLES = 4, TILE_FILTERS = 64, TILE_INPUTS = 224, SUM_FLOATS = 4096, LANES = 16 };

typedef struct cpu_conv {
  nn_conv_shape tile;
  size_t tiles;
  onednn_conv *passes[CONV_PASSES];
  size_t share_floats; // Of each tile's share of the gradient, whose last floats are the biases'.
  levada_buffer *ordered, *shares;
} cpu_conv;

static void destroy(void *state) {
  cpu_conv *self = state;
  for (conv_pass pass = 0; pass < CONV_PASSES; pass++) onednn_conv_destroy(self->passes[pass]);
  levada_buffer_destroy(self->ordered);
  levada_buffer_destroy(self->shares);
  free(self);
}

static levada_status create(nn_conv *conv, levada_error *error) {
  cpu_conv *self = conv->state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a convolution");
  bool found = false;
  TRY(onednn_load(&found, error));
  conv->library = found ? "oneDNN" : NULL;
  if (conv->dense) return LEVADA_OK;
  self->tile = conv->shape;
  for (self->tile.batch = TILE_SAMPLES; conv->shape.batch % self->tile.batch != 0;) self->tile.batch--;
  self->tiles = conv->shape.batch / self->tile.batch;
  size_t weight_floats = conv->shape.filters * nn_conv_depth(&conv->shape);
  for (conv_pass pass = 0; found && pass < conv->passes; pass++) {
    TRY(onednn_conv_create(&self->tile, pass, self->tiles, &self->passes[pass], error));
    weight_floats = size_max(weight_floats, onednn_weight_floats(self->passes[pass]));
  }
  self->share_floats = round_up(weight_floats + conv->shape.filters, LANES);
  levada_device *device = conv->options.device;
  TRY(levada_buffer_create(device, weight_floats * sizeof(float), &self->ordered, error));
  if (!conv->options.learns) return LEVADA_OK;
  return levada_buffer_create(device, self->tiles * self->share_floats * sizeof(float), &self->shares, error);
}

static void add_scaled(float *restrict to, const float *restrict from, float factor, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] += factor * from[i];
}

static float dot(const float *a, const float *b, size_t count) {
  float sums[LANES] = {0}, sum = 0;
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    for (size_t lane = 0; lane < LANES; lane++) sums[lane] += a[i + lane] * b[i + lane];
  for (; i < count; i++) sum += a[i] * b[i];
  for (size_t lane = 0; lane < LANES; lane++) sum += sums[lane];
  return sum;
}

// Adds to the operand that `pass` writes. The rows of x may overlap.
static void add_product(conv_pass pass, const conv_product *p) {
  for (size_t filter = 0; filter < p->filters; filter++)
    for (size_t row = 0; row < p->rows; row++) {
      float *x = p->x + row * p->x_stride, *w = p->w + filter * p->w_stride, *y = p->y + row * p->y_stride + filter;
      if (pass == CONV_OUTPUT)
        *y += dot(x, w, p->depth);
      else if (*y != 0)
        add_scaled(pass == CONV_WEIGHTS ? w : x, pass == CONV_WEIGHTS ? x : w, *y, p->depth);
    }
}

static void clear(float *rows, size_t count, size_t columns, size_t stride) {
  for (size_t row = 0; row < count; row++) memset(rows + row * stride, 0, columns * sizeof *rows);
}

static void clear_result(conv_pass pass, const conv_product *p) {
  if (pass == CONV_OUTPUT) clear(p->y, p->rows, p->filters, p->y_stride);
  if (pass == CONV_WEIGHTS) clear(p->w, p->filters, p->depth, p->w_stride);
  if (pass == CONV_INPUT) clear(p->x, p->rows, p->depth, p->x_stride);
}

// A row of the kernel and a row of the outputs make a dense product.
static void convolve_plainly(const nn_conv_shape *s, conv_pass pass, float *x, float *w, float *y) {
  size_t down = nn_conv_down(s), across = nn_conv_across(s), depth = nn_conv_depth(s),
         run = s->kernel_width * s->channels;
  float *const results[] = {y, w, x};
  const size_t floats[] = {nn_conv_pixels(s) * s->filters, s->filters * depth, nn_conv_inputs(s)};
  clear(results[pass], 1, floats[pass], 0);
  for (size_t row = 0; row < s->batch * down; row++)
    for (size_t line = 0; line < s->kernel_height; line++) {
      size_t first = (row / down * s->height + row % down * s->stride + line) * s->width * s->channels;
      add_product(pass, &(conv_product){across, s->filters, run, x + first, w + line * run,
                                        y + row * across * s->filters, s->stride * s->channels, depth, s->filters});
    }
}

// One call of the layer.
typedef struct work {
  const nn_conv *conv;
  const nn_conv_arrays *values, *gradients;
  atomic_bool failed;
} work;

static void share_out(work *self, size_t tiles, levada_task *task) {
  nn_share_out(self->conv->options.team, tiles, task, self);
}

// Some filters of some pixels of the output.
typedef struct region {
  size_t pixel, pixels, filter, filters;
} region;

static region region_of(const nn_conv *conv, size_t tile) {
  size_t pixels = conv->dense ? 0 : nn_conv_pixels(&((const cpu_conv *)conv->state)->tile),
         filter = tile * TILE_FILTERS;
  if (conv->dense) return (region){0, conv->shape.batch, filter, size_min(TILE_FILTERS, conv->shape.filters - filter)};
  return (region){tile * pixels, pixels, 0, conv->shape.filters};
}

static size_t region_count(const nn_conv *conv) {
  return conv->dense ? divide_up(conv->shape.filters, TILE_FILTERS) : ((const cpu_conv *)conv->state)->tiles;
}

static void multiply(work *self, conv_pass pass, const conv_product *product) {
  if (self->conv->library) {
    if (!onednn_multiply(pass, product)) self->failed = true;
    return;
  }
  clear_result(pass, product);
  add_product(pass, product);
}

// One pass over one region. `x` and `y` are the whole batch's, and `w` is in the order that the pass needs.
static void run_pass(work *self, conv_pass pass, size_t tile, float *x, float *w, float *y) {
  const cpu_conv *own = self->conv->state;
  const nn_conv_shape *s = &self->conv->shape;
  region part = region_of(self->conv, tile);
  y += part.pixel * s->filters + part.filter;
  if (self->conv->dense)
    multiply(self, pass,
             &(conv_product){s->batch, part.filters, s->channels, x, w + part.filter * s->channels, y, s->channels,
                             s->channels, s->filters});
  else if (!own->passes[pass])
    convolve_plainly(&own->tile, pass, x + tile * nn_conv_inputs(&own->tile), w, y);
  else if (!onednn_convolve(own->passes[pass], tile, x + tile * nn_conv_inputs(&own->tile), w, y))
    self->failed = true;
}

static float *weights_for(const work *self, conv_pass pass) {
  const cpu_conv *own = self->conv->state;
  return own->passes[pass] ? levada_buffer_data(own->ordered) : self->values->weights.data;
}

static void order_weights(work *self, conv_pass pass) {
  onednn_conv *library = ((const cpu_conv *)self->conv->state)->passes[pass];
  if (library && !onednn_reorder(library, self->values->weights.data, weights_for(self, pass))) self->failed = true;
}

static void forward_tile(void *context, size_t tile) {
  work *self = context;
  const nn_conv_shape *s = &self->conv->shape;
  run_pass(self, CONV_OUTPUT, tile, self->values->input.data, weights_for(self, CONV_OUTPUT),
           self->values->output.data);
  region part = region_of(self->conv, tile);
  const float *restrict biases = self->values->biases.data + part.filter;
  float floor = s->activation == NN_RELU ? 0 : -INFINITY;
  for (size_t pixel = part.pixel; pixel < part.pixel + part.pixels; pixel++) {
    float *restrict y = self->values->output.data + pixel * s->filters + part.filter;
    for (size_t i = 0; i < part.filters; i++) y[i] = y[i] + biases[i] < floor ? floor : y[i] + biases[i];
    for (size_t i = 0; s->activation == NN_TANH && i < part.filters; i++) y[i] = tanhf(y[i]);
  }
}

// Takes the output's gradient back through the activation, and adds it up for the biases.
static void deactivate(const work *self, region part, float *out_biases) {
  const nn_conv_shape *s = &self->conv->shape;
  clear(out_biases, 1, part.filters, 0);
  for (size_t pixel = part.pixel; pixel < part.pixel + part.pixels; pixel++) {
    const float *restrict y = self->values->output.data + pixel * s->filters + part.filter;
    float *restrict gradient = self->gradients->output.data + pixel * s->filters + part.filter;
    if (s->activation == NN_RELU)
      for (size_t i = 0; i < part.filters; i++) gradient[i] = y[i] > 0 ? gradient[i] : 0;
    if (s->activation == NN_TANH)
      for (size_t i = 0; i < part.filters; i++) gradient[i] *= 1 - y[i] * y[i];
    add_scaled(out_biases, gradient, 1, part.filters);
  }
}

static void backward_dense_tile(void *context, size_t tile) {
  work *self = context;
  region part = region_of(self->conv, tile);
  deactivate(self, part, self->gradients->biases.data + part.filter);
  run_pass(self, CONV_WEIGHTS, tile, self->values->input.data, self->gradients->weights.data,
           self->gradients->output.data);
}

static void pass_back_dense_tile(void *context, size_t tile) {
  work *self = context;
  const nn_conv_shape *s = &self->conv->shape;
  size_t first = tile * TILE_INPUTS;
  multiply(self, CONV_INPUT,
           &(conv_product){s->batch, s->filters, size_min(TILE_INPUTS, s->channels - first),
                           self->gradients->input.data + first, self->values->weights.data + first,
                           self->gradients->output.data, s->channels, s->channels, s->filters});
}

static void backward_tile(void *context, size_t tile) {
  work *self = context;
  const cpu_conv *own = self->conv->state;
  float *share = nn_array_in(own->shares, tile * own->share_floats).data, *y = self->gradients->output.data;
  deactivate(self, region_of(self->conv, tile), share + own->share_floats - own->tile.filters);
  run_pass(self, CONV_WEIGHTS, tile, self->values->input.data, share, y);
  if (self->conv->options.passes_back)
    run_pass(self, CONV_INPUT, tile, self->gradients->input.data, weights_for(self, CONV_INPUT), y);
}

static void add_shares(void *context, size_t part) {
  const cpu_conv *own = ((const work *)context)->conv->state;
  float *sum = nn_array_in(own->shares, part * SUM_FLOATS).data;
  size_t count = size_min(SUM_FLOATS, own->share_floats - part * SUM_FLOATS);
  for (size_t tile = 1; tile < own->tiles; tile++) add_scaled(sum, sum + tile * own->share_floats, 1, count);
}

static void backward_by_samples(work *self) {
  const cpu_conv *own = self->conv->state;
  size_t filters = own->tile.filters;
  order_weights(self, CONV_INPUT);
  share_out(self, own->tiles, backward_tile);
  share_out(self, divide_up(own->share_floats, SUM_FLOATS), add_shares);
  float *sum = levada_buffer_data(own->shares), *weights = self->gradients->weights.data;
  memcpy(self->gradients->biases.data, sum + own->share_floats - filters, filters * sizeof *sum);
  if (!own->passes[CONV_WEIGHTS])
    memcpy(weights, sum, filters * nn_conv_depth(&own->tile) * sizeof *sum);
  else if (!onednn_reorder(own->passes[CONV_WEIGHTS], weights, sum))
    self->failed = true;
}

static levada_status outcome(const work *self, levada_error *error) {
  return self->failed ? levada_fail(error, LEVADA_DEVICE, "oneDNN failed to run a layer") : LEVADA_OK;
}

static levada_status forward(nn_conv *conv, const nn_conv_arrays *values, levada_error *error) {
  work self = {conv, values};
  order_weights(&self, CONV_OUTPUT);
  share_out(&self, region_count(conv), forward_tile);
  return outcome(&self, error);
}

static levada_status backward(nn_conv *conv, const nn_conv_arrays *values, const nn_conv_arrays *gradients,
                              levada_error *error) {
  work self = {conv, values, gradients};
  if (conv->dense) {
    share_out(&self, region_count(conv), backward_dense_tile);
    if (conv->options.passes_back) share_out(&self, divide_up(conv->shape.channels, TILE_INPUTS), pass_back_dense_tile);
  } else {
    backward_by_samples(&self);
  }
  return outcome(&self, error);
}

const conv_method conv_on_cpu = {create, destroy, forward, backward};
