// Any convolution, as a product whose rows are read in place from the picture. Only a picture that needs padding is
// copied.
#include "workloads/nn/layers/cpu/panels.h"

#include <string.h>

typedef struct plan {
  cpu_panels panels; // Of one group.
  cpu_tiling tiling;
  size_t size[2], padded_floats; // Of the picture that is read; no floats if that is the input itself.
  size_t run_count, run_length, runs[];
} plan;

// The cells that the windows cover along one side, from the start of the padding.
static size_t reach(const nn_window *w, size_t side) {
  return (w->out[side] - 1) * w->stride[side] + (w->kernel[side] - 1) * w->dilation[side] + 1;
}

static bool is_padded(const nn_window *w) {
  return w->before[0] || w->before[1] || reach(w, 0) > w->size[0] || reach(w, 1) > w->size[1];
}

// Vast padding that vast strides step over is not worth a copy.
static bool takes(const cpu_layer *self) {
  const nn_window *w = &self->layer->convolution.window;
  double cells = (double)(w->size[0] * w->size[1] + w->out[0] * w->out[1] + w->kernel[0] * w->kernel[1]);
  return !is_padded(w) || (double)reach(w, 0) * (double)reach(w, 1) <= 16 * cells;
}

static void pack(const cpu_layer *self, const float *weights, float *packed) {
  const cpu_panels *panels = &((const plan *)self->plan)->panels;
  for (size_t group = 0; group < self->layer->convolution.groups; group++) {
    cpu_grid matrix = {weights + group * panels->columns * panels->depth, 1, (ptrdiff_t)panels->depth};
    cpu_panels_pack(panels, matrix, 1, packed + group * panels->floats);
  }
}

static levada_status create(cpu_layer *self, levada_error *error) {
  const nn_convolution *conv = &self->layer->convolution;
  const nn_window *w = &conv->window;
  size_t joined = conv->groups == 1 && w->dilation[1] == 1 ? w->kernel[1] : 1; // Taps that lie side by side.
  size_t across = w->kernel[1] / joined, run_count = w->kernel[0] * across;
  TRY(cpu_reserve_plan(self, sizeof(plan) + run_count * sizeof(size_t), error));
  plan *p = self->plan;
  p->run_count = run_count;
  p->run_length = joined * (w->channels / conv->groups);
  p->panels = cpu_panels_of(self->kernels, run_count * p->run_length, conv->filters / conv->groups);
  p->tiling = cpu_tiling_of(&p->panels, conv->groups, w->batch * w->out[0] * w->out[1]);
  for (size_t side = 0; side < 2; side++) p->size[side] = is_padded(w) ? reach(w, side) : w->size[side];
  for (size_t i = 0; i < run_count; i++)
    p->runs[i] = (i / across * w->dilation[0] * p->size[1] + i % across * w->dilation[1]) * w->channels;
  if (is_padded(w)) p->padded_floats = round_up(w->batch * p->size[0] * p->size[1] * w->channels, 16);
  self->scratch_floats = p->padded_floats + (self->constants[1] ? 0 : conv->groups * p->panels.floats);
  if (!self->constants[1]) return LEVADA_OK;
  TRY(cpu_reserve_weights(self, conv->groups * p->panels.floats, error));
  pack(self, self->constants[1], self->weights);
  return LEVADA_OK;
}

static cpu_cut padded_rows(const cpu_layer *self) {
  const nn_window *w = &self->layer->convolution.window;
  const plan *p = self->plan;
  return cpu_cut_floats(w->batch * p->size[0], p->size[1] * w->channels);
}

static void pad_tile(void *context, size_t tile) {
  const cpu_call *call = context;
  const nn_window *w = &call->self->layer->convolution.window;
  const plan *p = call->self->plan;
  size_t cell_bytes = w->channels * sizeof(float), left = size_min(w->before[1], p->size[1]);
  cpu_cut cut = padded_rows(call->self);
  for (size_t row = cpu_cut_start(cut, tile), end = cpu_cut_start(cut, tile + 1); row < end; row++) {
    size_t y = row % p->size[0] - w->before[0], cells = y < w->size[0] ? size_min(w->size[1], p->size[1] - left) : 0;
    float *to = call->scratch + row * p->size[1] * w->channels;
    memset(to, 0, left * cell_bytes);
    if (cells)
      memcpy(to + left * w->channels, call->inputs[0] + (row / p->size[0] * w->size[0] + y) * w->size[1] * w->channels,
             cells * cell_bytes);
    memset(to + (left + cells) * w->channels, 0, (p->size[1] - left - cells) * cell_bytes);
  }
}

static void convolve_tile(void *context, size_t index) {
  const cpu_call *call = context;
  const nn_convolution *conv = &call->self->layer->convolution;
  const nn_window *w = &conv->window;
  const plan *p = call->self->plan;
  cpu_tile tile = cpu_tile_of(&p->tiling, index);
  const float *picture = p->padded_floats ? call->scratch : call->inputs[0], *rows[CPU_MOST_ROWS];
  picture += tile.matrix * cpu_divide(w->channels, conv->groups);
  size_t line = cpu_divide(tile.first_row, w->out[1]), x = tile.first_row - line * w->out[1];
  for (size_t i = 0; i < tile.rows; line++, x = 0) {
    size_t item = cpu_divide(line, w->out[0]), y = item * p->size[0] + (line - item * w->out[0]) * w->stride[0];
    for (; x < w->out[1] && i < tile.rows; x++) rows[i++] = picture + (y * p->size[1] + x * w->stride[1]) * w->channels;
  }
  const float *packed = call->self->weights ? call->self->weights : call->scratch + p->padded_floats;
  packed += tile.matrix * p->panels.floats;
  cpu_outlet outlet = cpu_outlet_at(cpu_outlet_of(call, conv->filters), 0, tile.matrix * p->panels.columns);
  cpu_multiply(&p->panels, &tile, (cpu_rows){rows, p->runs, tile.rows, p->run_count, p->run_length}, packed, packed,
               &outlet);
}

static levada_status run(cpu_call *call, levada_error *error) {
  (void)error;
  const cpu_layer *self = call->self;
  const plan *p = self->plan;
  if (!self->weights) pack(self, call->inputs[1], call->scratch + p->padded_floats);
  if (p->padded_floats) nn_share_out(self->team, padded_rows(self).parts, pad_tile, call);
  nn_share_out(self->team, p->tiling.tiles, convolve_tile, call);
  return LEVADA_OK;
}

const cpu_route cpu_direct_convolution = {"direct", NN_CONVOLUTION, takes, create, run};
