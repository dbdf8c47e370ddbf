// Windows that keep channels apart: depthwise convolutions and pools.
#include "workloads/nn/layers/cpu/gather.h"
#include "workloads/nn/layers/cpu/route.h"

// Along one side of a window at one place: `count` taps from `first` on lie in the picture, the first of them on
// `cell`, and `padded` lie in it or in its padding.
typedef struct taps {
  size_t first, count, cell, padded;
} taps;

static size_t taps_before(const nn_window *w, size_t side, size_t from, size_t edge) {
  if (from >= edge) return 0;
  return size_min(w->kernel[side], w->dilation[side] == 1 ? edge - from : divide_up(edge - from, w->dilation[side]));
}

static taps taps_at(const nn_window *w, size_t side, size_t place) {
  size_t from = place * w->stride[side], before = w->before[side], edge = before + w->size[side];
  size_t first = taps_before(w, side, from, before), count = taps_before(w, side, from, edge) - first;
  return (taps){count ? first : 0, count, count ? from + first * w->dilation[side] - before : 0,
                taps_before(w, side, from, edge + w->after[side])};
}

// The start of the input row under the first of `down`, for output row number `line` of the batch.
static const float *row_under(const cpu_call *call, const nn_window *w, size_t line, taps down) {
  return call->inputs[0] + (line / w->out[0] * w->size[0] + down.cell) * w->size[1] * w->channels;
}

static bool takes_depthwise(const cpu_layer *self) {
  const nn_convolution *conv = &self->layer->convolution;
  return self->constants[1] && conv->groups == conv->window.channels && conv->groups == conv->filters;
}

static levada_status create_depthwise(cpu_layer *self, levada_error *error) {
  const nn_window *w = &self->layer->convolution.window;
  size_t count = w->kernel[0] * w->kernel[1];
  TRY(cpu_reserve_weights(self, count * w->channels, error));
  cpu_gather((cpu_grid){self->constants[1], 1, (ptrdiff_t)count}, count, w->channels, self->weights, w->channels);
  return LEVADA_OK;
}

static cpu_cut strips_of(const nn_window *w) {
  return cpu_cut_floats(w->batch * w->out[0], 2 * w->out[1] * w->channels);
}

static void depthwise_tile(void *context, size_t tile) {
  const cpu_call *call = context;
  const nn_window *w = &call->self->layer->convolution.window;
  cpu_cut cut = strips_of(w);
  for (size_t line = cpu_cut_start(cut, tile), end = cpu_cut_start(cut, tile + 1); line < end; line++) {
    taps down = taps_at(w, 0, line % w->out[0]);
    call->self->kernels->depthwise(
        &(cpu_strip){w, row_under(call, w, line, down), call->self->weights + down.first * w->kernel[1] * w->channels,
                     down.count, cpu_outlet_at(cpu_outlet_of(call, w->channels), line * w->out[1], 0)});
  }
}

static levada_status run_depthwise(cpu_call *call, levada_error *error) {
  (void)error;
  nn_share_out(call->self->team, strips_of(&call->self->layer->convolution.window).parts, depthwise_tile, call);
  return LEVADA_OK;
}

const cpu_route cpu_depthwise = {"depthwise", NN_CONVOLUTION, takes_depthwise, create_depthwise, run_depthwise};

enum { BAND = 64 }; // Channels.

// A pool with few output rows, such as a global one, is cut along its channels too.
typedef struct pooling {
  const cpu_call *call;
  cpu_cut lines, bands;
} pooling;

static void pool_line(const cpu_call *call, size_t line, size_t channel, size_t channels) {
  const nn_pool *pool = &call->self->layer->pool;
  const nn_window *w = &pool->window;
  taps down = taps_at(w, 0, line % w->out[0]);
  const float *row = row_under(call, w, line, down) + channel;
  cpu_cells cells = {.rows = down.count,
                     .row_step = w->dilation[0] * w->size[1] * w->channels,
                     .column_step = w->dilation[1] * w->channels,
                     .channels = channels};
  for (size_t x = 0; x < w->out[1]; x++) {
    taps across = taps_at(w, 1, x);
    size_t count = pool->kind == NN_POOL_PADDED_MEAN ? down.padded * across.padded : down.count * across.count;
    cells.first = row + across.cell * w->channels;
    cells.columns = across.count;
    call->self->kernels->fold(&cells, pool->kind == NN_POOL_MAX, 1 / (float)size_max(count, 1),
                              call->output + (line * w->out[1] + x) * w->channels + channel);
  }
}

static void pool_tile(void *context, size_t tile) {
  const pooling *p = context;
  size_t part = tile / p->bands.parts, band = tile % p->bands.parts, first = cpu_cut_start(p->bands, band) * BAND;
  size_t end = size_min(cpu_cut_start(p->bands, band + 1) * BAND, p->call->self->layer->pool.window.channels);
  for (size_t line = cpu_cut_start(p->lines, part); line < cpu_cut_start(p->lines, part + 1); line++)
    pool_line(p->call, line, first, end - first);
}

static levada_status run_pool(cpu_call *call, levada_error *error) {
  (void)error;
  const nn_window *w = &call->self->layer->pool.window;
  size_t lines = w->batch * w->out[0], bands = divide_up(w->channels, BAND);
  size_t cells = w->out[1] * size_min(w->kernel[0], w->size[0]) * size_min(w->kernel[1], w->size[1]);
  pooling p = {call, cpu_cut_floats(lines, cells * w->channels),
               lines < 4 ? cpu_cut_floats(bands, cells * BAND) : (cpu_cut){bands, 1}};
  nn_share_out(call->self->team, p.lines.parts * p.bands.parts, pool_tile, &p);
  return LEVADA_OK;
}

const cpu_route cpu_pool = {.name = "pool", .kind = NN_POOL, .run = run_pool};
