// Chooses how a convolution is computed.
#include "workloads/nn/layers/gpu/panels.h"

static size_t depth_of(const nn_convolution *c) {
  return c->window.kernel[0] * c->window.kernel[1] * (c->window.channels / c->groups);
}

static size_t pixels_of(const nn_convolution *c) { return c->window.batch * c->window.out[0] * c->window.out[1]; }

// As when each channel has its own filter.
static bool is_thin(const nn_convolution *c) { return c->filters / c->groups < 4; }

static bool takes(const nn_layer *layer) {
  const nn_convolution *c = &layer->convolution;
  if (layer->type != LEVADA_F32 || !gpu_window_fits(&c->window, c->filters)) return false;
  size_t padded = is_thin(c) ? c->filters : c->groups * round_up(c->filters / c->groups, GPU_WIDEST_PANEL);
  return gpu_fits((double)padded * (double)depth_of(c));
}

static size_t extent(const nn_layer *layer, size_t input) {
  const nn_convolution *c = &layer->convolution;
  const size_t extents[] = {c->window.batch * c->window.size[0] * c->window.size[1] * c->window.channels,
                            c->filters * depth_of(c), c->filters, pixels_of(c) * c->filters};
  return extents[input];
}

static gpu_matrices weights_of(const nn_convolution *c) {
  const int depth = (int)depth_of(c), columns = (int)(c->filters / c->groups);
  return (gpu_matrices){{1, (int)c->groups}, {0, columns * depth}, depth, 1, columns, depth};
}

static gpu_sums sums_of(const nn_layer *layer) {
  const nn_convolution *c = &layer->convolution;
  const int channels = (int)(c->window.channels / c->groups), columns = (int)(c->filters / c->groups);
  gpu_sums sums = {.window = gpu_window_of(&c->window),
                   .stack = {1, (int)c->groups},
                   .rows = (int)pixels_of(c),
                   .columns = columns,
                   .input_steps = {0, channels},
                   .pixel_step = (int)c->window.channels,
                   .channel_step = 1,
                   .output_step = columns,
                   .row_step = (int)c->filters,
                   .bias_step = columns,
                   .scale = 1,
                   .curve = gpu_curve_of(layer)};
  sums.window.channels = channels;
  return sums;
}

static levada_status prepare(gpu_layer *own, levada_error *error) {
  const nn_convolution *c = &own->layer->convolution;
  if (is_thin(c)) return LEVADA_OK;
  const gpu_matrices weights = weights_of(c);
  return gpu_panels_prepare(own, &weights, error);
}

static levada_status run(gpu_layer *own, const gpu_arrays *arrays, levada_error *error) {
  const nn_convolution *c = &own->layer->convolution;
  const gpu_sums sums = sums_of(own->layer);
  if (is_thin(c))
    return GPU_LAUNCH(own, "convolve_thin", pixels_of(c) * c->filters, error, {arrays->inputs[0]}, {arrays->inputs[1]},
                      {arrays->inputs[2]}, {arrays->inputs[3]}, {arrays->output}, GPU_VALUE(sums));
  const gpu_matrices weights = weights_of(c);
  return gpu_panels_run(own, sums, &weights, arrays, error);
}

const gpu_routine gpu_convolution = {takes, extent, prepare, run};
