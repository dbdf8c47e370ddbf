// Chooses how a matrix product is computed.
#include "workloads/nn/layers/gpu/panels.h"

// The matrices of b that differ, along one axis of the stack.
static size_t distinct(const nn_product *p, size_t axis) { return p->b_steps[axis] ? p->stack[axis] : 1; }

static bool takes(const nn_layer *layer) {
  const nn_product *p = &layer->product;
  double packed = (double)distinct(p, 0) * (double)distinct(p, 1) * (double)round_up(p->columns, GPU_WIDEST_PANEL);
  double rows = (double)p->stack[0] * (double)p->stack[1] * (double)p->rows;
  return layer->type == LEVADA_F32 && gpu_fits(packed * (double)p->depth) &&
         gpu_fits(rows * (double)size_max(p->columns, GPU_WIDEST_PANEL / 4));
}

static size_t extent(const nn_layer *layer, size_t input) {
  const nn_product *p = &layer->product;
  if (input >= 2) return input == 2 ? p->columns : p->stack[0] * p->stack[1] * p->rows * p->columns;
  const size_t *steps = input == 0 ? p->a_steps : p->b_steps;
  return (p->stack[0] - 1) * steps[0] + (p->stack[1] - 1) * steps[1] + (input == 0 ? p->rows : p->columns) * p->depth;
}

static gpu_matrices weights_of(const nn_product *p) {
  const int depth = (int)p->depth, columns = (int)p->columns;
  return (gpu_matrices){.stack = {(int)distinct(p, 0), (int)distinct(p, 1)},
                        .steps = {(int)p->b_steps[0], (int)p->b_steps[1]},
                        .depth = depth,
                        .depth_step = p->b_transposed ? 1 : columns,
                        .columns = columns,
                        .column_step = p->b_transposed ? depth : 1};
}

static gpu_sums sums_of(const nn_layer *layer) {
  const nn_product *p = &layer->product;
  const int rows = (int)p->rows, depth = (int)p->depth, columns = (int)p->columns;
  return (gpu_sums){.window = {depth, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
                    .stack = {(int)p->stack[0], (int)p->stack[1]},
                    .rows = rows,
                    .columns = columns,
                    .input_steps = {(int)p->a_steps[0], (int)p->a_steps[1]},
                    .pixel_step = p->a_transposed ? 1 : depth,
                    .channel_step = p->a_transposed ? rows : 1,
                    .output_step = rows * columns,
                    .row_step = columns,
                    .scale = p->scale,
                    .curve = gpu_curve_of(layer)};
}

static levada_status prepare(gpu_layer *own, levada_error *error) {
  const gpu_matrices weights = weights_of(&own->layer->product);
  return gpu_panels_prepare(own, &weights, error);
}

static levada_status run(gpu_layer *own, const gpu_arrays *arrays, levada_error *error) {
  const gpu_matrices weights = weights_of(&own->layer->product);
  return gpu_panels_run(own, sums_of(own->layer), &weights, arrays, error);
}

const gpu_routine gpu_product = {takes, extent, prepare, run};
