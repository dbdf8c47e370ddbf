// The layers that work along one axis: reductions, norms and concatenation.
#include "workloads/nn/layers/cpu/gather.h"
#include "workloads/nn/layers/cpu/route.h"

#include <math.h>
#include <string.h>

enum { BAND = 64, TURNED_FLOATS = 8192 };

// Items that are shared out, each by itself.
typedef struct errand {
  const cpu_call *call;
  void (*each)(const cpu_call *call, size_t item);
  cpu_cut cut;
} errand;

static void errand_tile(void *context, size_t tile) {
  const errand *e = context;
  for (size_t item = cpu_cut_start(e->cut, tile), end = cpu_cut_start(e->cut, tile + 1); item < end; item++)
    e->each(e->call, item);
}

static levada_status share_items(const cpu_call *call, size_t items, size_t item_floats,
                                 void (*each)(const cpu_call *, size_t)) {
  errand e = {call, each, cpu_cut_floats(items, item_floats)};
  nn_share_out(call->self->team, e.cut.parts, errand_tile, &e);
  return LEVADA_OK;
}

static bool takes_reduce(const cpu_layer *self) {
  nn_reduce_op op = self->layer->reduce.op;
  return op == NN_REDUCE_SUM || op == NN_REDUCE_MEAN || op == NN_REDUCE_MAX;
}

static void fold(const cpu_call *call, const float *first, size_t count, size_t step, size_t channels, float *out) {
  const nn_reduce *reduce = &call->self->layer->reduce;
  call->self->kernels->fold(&(cpu_cells){first, 1, count, 0, step, channels}, reduce->op == NN_REDUCE_MAX,
                            reduce->op == NN_REDUCE_MEAN ? 1 / (float)reduce->axis.length : 1, out);
}

static void reduce_band(const cpu_call *call, size_t item) {
  const nn_axis *axis = &call->self->layer->reduce.axis;
  size_t bands = divide_up(axis->inner, BAND), outer = item / bands, first = item % bands * BAND;
  fold(call, call->inputs[0] + outer * axis->length * axis->inner + first, axis->length, axis->inner,
       size_min(BAND, axis->inner - first), call->output + outer * axis->inner + first);
}

// A dense line is folded to two vectors of parts: one of its whole vectors, and one of what is left.
static void reduce_line(const cpu_call *call, size_t item) {
  const nn_reduce *reduce = &call->self->layer->reduce;
  size_t length = reduce->axis.length, lanes = call->self->kernels->lanes, rest = length % lanes;
  const float *line = call->inputs[0] + item * length;
  float parts[BAND];
  fold(call, line, length / lanes, lanes, lanes, parts);
  fold(call, line + length - rest, 1, 0, rest, parts + lanes);
  float total = parts[0];
  for (size_t i = 1; i < lanes + rest; i++)
    if (reduce->op != NN_REDUCE_MAX)
      total += parts[i];
    else if (parts[i] > total || isnan(parts[i]))
      total = parts[i];
  call->output[item] = total;
}

static levada_status run_reduce(cpu_call *call, levada_error *error) {
  (void)error;
  const nn_axis *axis = &call->self->layer->reduce.axis;
  return share_items(call, axis->outer * divide_up(axis->inner, BAND), axis->length * size_min(axis->inner, BAND),
                     axis->inner == 1 ? reduce_line : reduce_band);
}

const cpu_route cpu_reduce = {.name = "reduce", .kind = NN_REDUCE, .takes = takes_reduce, .run = run_reduce};

static bool takes_norm(const cpu_layer *self) {
  const nn_axis *axis = &self->layer->norm.axis;
  return axis->inner == 1 || axis->length <= TURNED_FLOATS;
}

static void normalize(const cpu_call *call, const float *x, float *out) {
  call->self->kernels->normalize(&call->self->layer->norm, x, call->inputs[1], call->inputs[2], out);
}

static void normalize_line(const cpu_call *call, size_t item) {
  size_t at = item * call->self->layer->norm.axis.length;
  normalize(call, call->inputs[0] + at, call->output + at);
}

static size_t turned_lines(const nn_axis *axis) { return size_min(axis->inner, TURNED_FLOATS / axis->length); }

// Lines that are not dense are turned, a few at a time, and turned back.
static void normalize_turned(const cpu_call *call, size_t item) {
  const nn_axis *axis = &call->self->layer->norm.axis;
  size_t most = turned_lines(axis), bands = divide_up(axis->inner, most), first = item % bands * most;
  size_t lines = size_min(most, axis->inner - first), at = item / bands * axis->length * axis->inner + first;
  float x[TURNED_FLOATS], y[TURNED_FLOATS];
  cpu_gather((cpu_grid){call->inputs[0] + at, 1, (ptrdiff_t)axis->inner}, lines, axis->length, x, axis->length);
  for (size_t i = 0; i < lines; i++) normalize(call, x + i * axis->length, y + i * axis->length);
  cpu_gather((cpu_grid){y, 1, (ptrdiff_t)axis->length}, axis->length, lines, call->output + at, axis->inner);
}

static levada_status run_norm(cpu_call *call, levada_error *error) {
  (void)error;
  const nn_axis *axis = &call->self->layer->norm.axis;
  if (axis->inner == 1) return share_items(call, axis->outer, 2 * axis->length, normalize_line);
  size_t most = turned_lines(axis);
  return share_items(call, axis->outer * divide_up(axis->inner, most), 2 * most * axis->length, normalize_turned);
}

const cpu_route cpu_norm = {.name = "norm", .kind = NN_NORM, .takes = takes_norm, .run = run_norm};

static size_t joined_width(const nn_layer *layer) { return nn_layer_elements(layer) / layer->concat.outer; }

// A tile is a stretch of the output, whatever rows it falls in.
static void concat_tile(void *context, size_t tile) {
  const cpu_call *call = context;
  const nn_layer *layer = call->self->layer;
  size_t width = joined_width(layer), first = tile * CPU_TILE_FLOATS;
  size_t end = size_min(first + CPU_TILE_FLOATS, layer->concat.outer * width);
  for (size_t row = first / width, at = row * width; at < end; row++)
    for (size_t i = 0; i < layer->input_count; at += layer->concat.widths[i++]) {
      size_t from = size_max(at, first), to = size_min(at + layer->concat.widths[i], end);
      if (from < to)
        memcpy(call->output + from, call->inputs[i] + row * layer->concat.widths[i] + (from - at),
               (to - from) * sizeof(float));
    }
}

static levada_status run_concat(cpu_call *call, levada_error *error) {
  (void)error;
  nn_share_out(call->self->team, divide_up(nn_layer_elements(call->self->layer), CPU_TILE_FLOATS), concat_tile, call);
  return LEVADA_OK;
}

const cpu_route cpu_concat = {.name = "concat", .kind = NN_CONCAT, .run = run_concat};
