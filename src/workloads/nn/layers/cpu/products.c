// Products of matrices, and the convolutions that are no more than a thin one.
#include "workloads/nn/conv/onednn.h"
#include "workloads/nn/layers/cpu/panels.h"

#include <stdatomic.h>

enum {
  MOST_THIN_ROWS = 4,
  THIN_COLUMNS = 8,
  LIBRARY_ROWS = 256, // Of a tile; oneDNN packs both sides again for each.
  LIBRARY_COLUMNS = 256,
  LIBRARY_PRODUCTS = 1 << 16, // Below this, calling it costs more than it saves.
};

static size_t matrices_of(const nn_product *p) { return p->stack[0] * p->stack[1]; }

static size_t place_in(const nn_product *p, const size_t *steps, size_t matrix) {
  return matrix / p->stack[1] * steps[0] + matrix % p->stack[1] * steps[1];
}

// Ends `columns` bare sums at the start of an outlet.
static void finish_row(const cpu_kernels *kernels, cpu_outlet outlet, float scale, size_t columns) {
  if (scale != 1)
    for (size_t i = 0; i < columns; i++) outlet.output[i] *= scale;
  if (outlet.biases)
    for (size_t i = 0; i < columns; i++) outlet.output[i] += outlet.biases[i];
  if (outlet.addend)
    for (size_t i = 0; i < columns; i++) outlet.output[i] += outlet.addend[i];
  kernels->curve(&outlet.curve, outlet.output, columns);
}

// A few rows by [columns][depth] only stream the weights, so those are read where they lie.
typedef struct thin {
  const cpu_call *call;
  size_t rows, depth, columns;
  float scale;
  cpu_cut cut;
} thin;

static void thin_tile(void *context, size_t tile) {
  const thin *t = context;
  const cpu_call *call = t->call;
  size_t first = cpu_cut_start(t->cut, tile) * THIN_COLUMNS;
  size_t columns = size_min(cpu_cut_start(t->cut, tile + 1) * THIN_COLUMNS, t->columns) - first;
  for (size_t row = 0; row < t->rows; row++) {
    cpu_outlet outlet = cpu_outlet_at(cpu_outlet_of(call, t->columns), row, first);
    call->self->kernels->dots(call->inputs[0] + row * t->depth, call->inputs[1] + first * t->depth, t->depth, columns,
                              outlet.output);
    finish_row(call->self->kernels, outlet, t->scale, columns);
  }
}

static levada_status multiply_thin(const cpu_call *call, size_t rows, size_t depth, size_t columns, float scale) {
  thin t = {call, rows, depth, columns, scale, cpu_cut_floats(divide_up(columns, THIN_COLUMNS), THIN_COLUMNS * depth)};
  nn_share_out(call->self->team, t.cut.parts, thin_tile, &t);
  return LEVADA_OK;
}

static bool takes_thin(const cpu_layer *self) {
  const nn_product *p = &self->layer->product;
  return matrices_of(p) == 1 && p->rows <= MOST_THIN_ROWS && p->b_transposed && (!p->a_transposed || p->rows == 1);
}

static levada_status run_thin(cpu_call *call, levada_error *error) {
  (void)error;
  const nn_product *p = &call->self->layer->product;
  return multiply_thin(call, p->rows, p->depth, p->columns, p->scale);
}

const cpu_route cpu_thin_product = {.name = "thin", .kind = NN_PRODUCT, .takes = takes_thin, .run = run_thin};

static bool takes_dense(const cpu_layer *self) {
  const nn_window *w = &self->layer->convolution.window;
  for (size_t side = 0; side < 2; side++)
    if (w->kernel[side] != w->size[side] || w->out[side] != 1 || w->before[side] || w->dilation[side] != 1)
      return false;
  return w->batch <= MOST_THIN_ROWS && self->layer->convolution.groups == 1;
}

static levada_status run_dense(cpu_call *call, levada_error *error) {
  (void)error;
  const nn_convolution *conv = &call->self->layer->convolution;
  const nn_window *w = &conv->window;
  return multiply_thin(call, w->batch, w->size[0] * w->size[1] * w->channels, conv->filters, 1);
}

const cpu_route cpu_dense_convolution = {
    .name = "dense", .kind = NN_CONVOLUTION, .takes = takes_dense, .run = run_dense};

// oneDNN is the faster where the right side cannot be packed beforehand, as in attention.
typedef struct lent {
  const cpu_call *call;
  cpu_cut rows, columns;
  atomic_bool failed;
} lent;

static bool takes_library(const cpu_layer *self) {
  const nn_product *p = &self->layer->product;
  if (self->constants[1] || p->rows * p->depth * p->columns < LIBRARY_PRODUCTS) return false;
  bool found = false;
  return onednn_load(&found, NULL) != LEVADA_OK || found;
}

// Reports a library that was named and did not load.
static levada_status create_library(cpu_layer *self, levada_error *error) {
  (void)self;
  bool found = false;
  return onednn_load(&found, error);
}

static void library_tile(void *context, size_t tile) {
  lent *l = context;
  const cpu_call *call = l->call;
  const nn_product *p = &call->self->layer->product;
  size_t across = tile % l->columns.parts, down = tile / l->columns.parts % l->rows.parts;
  size_t matrix = tile / l->columns.parts / l->rows.parts;
  size_t row = cpu_cut_start(l->rows, down), column = cpu_cut_start(l->columns, across);
  cpu_outlet outlet = cpu_outlet_at(cpu_outlet_of(call, p->columns), matrix * p->rows + row, column);
  const onednn_product product = {
      .rows = cpu_cut_start(l->rows, down + 1) - row,
      .depth = p->depth,
      .columns = cpu_cut_start(l->columns, across + 1) - column,
      .a = {call->inputs[0] + place_in(p, p->a_steps, matrix) + row * (p->a_transposed ? 1 : p->depth),
            p->a_transposed ? p->rows : p->depth, p->a_transposed},
      .b = {call->inputs[1] + place_in(p, p->b_steps, matrix) + column * (p->b_transposed ? p->depth : 1),
            p->b_transposed ? p->depth : p->columns, p->b_transposed},
      .out = outlet.output,
      .out_stride = p->columns};
  if (!onednn_gemm(&product)) atomic_store(&l->failed, true);
  for (size_t i = 0; i < product.rows; i++)
    finish_row(call->self->kernels, cpu_outlet_at(outlet, i, 0), p->scale, product.columns);
}

static levada_status run_library(cpu_call *call, levada_error *error) {
  const nn_layer *layer = call->self->layer;
  const nn_product *p = &layer->product;
  lent l = {call, cpu_cut_by(p->rows, LIBRARY_ROWS), cpu_cut_by(p->columns, LIBRARY_COLUMNS), false};
  nn_share_out(call->self->team, matrices_of(p) * l.rows.parts * l.columns.parts, library_tile, &l);
  if (!atomic_load(&l.failed)) return LEVADA_OK;
  return levada_fail(error, LEVADA_DEVICE, "oneDNN failed on node '%s': set LEVADA_ONEDNN=none to do without it",
                     layer->name);
}

const cpu_route cpu_library_product = {"oneDNN", NN_PRODUCT, takes_library, create_library, run_library};

// Each different right side is packed: once if it is constant, and else into the scratch at every run. A transposed
// left side is turned there too.
typedef struct plan {
  cpu_panels panels;
  cpu_tiling tiling;
  size_t left_floats; // At the start of the scratch.
} plan;

// Those matrices of a side's stack that differ, numbered in order.
static size_t distinct(const nn_product *p, const size_t *steps, size_t axis) {
  return steps[axis] ? p->stack[axis] : 1;
}
static size_t all_distinct(const nn_product *p, const size_t *steps) {
  return distinct(p, steps, 0) * distinct(p, steps, 1);
}

static size_t distinct_number(const nn_product *p, const size_t *steps, size_t matrix) {
  return (steps[0] ? matrix / p->stack[1] : 0) * distinct(p, steps, 1) + (steps[1] ? matrix % p->stack[1] : 0);
}

static size_t distinct_place(const nn_product *p, const size_t *steps, size_t number) {
  return number / distinct(p, steps, 1) * steps[0] + number % distinct(p, steps, 1) * steps[1];
}

static void pack_right(const cpu_layer *self, const float *b, size_t number, float *packed) {
  const nn_product *p = &self->layer->product;
  const cpu_panels *panels = &((const plan *)self->plan)->panels;
  b += distinct_place(p, p->b_steps, number);
  cpu_grid matrix = p->b_transposed ? (cpu_grid){b, 1, (ptrdiff_t)p->depth} : (cpu_grid){b, (ptrdiff_t)p->columns, 1};
  cpu_panels_pack(panels, matrix, p->scale, packed + number * panels->floats);
}

static levada_status create_packed(cpu_layer *self, levada_error *error) {
  const nn_product *p = &self->layer->product;
  TRY(cpu_reserve_plan(self, sizeof(plan), error));
  plan *made = self->plan;
  made->panels = cpu_panels_of(self->kernels, p->depth, p->columns);
  made->tiling = cpu_tiling_of(&made->panels, matrices_of(p), p->rows);
  made->left_floats = p->a_transposed ? round_up(all_distinct(p, p->a_steps) * p->rows * p->depth, 16) : 0;
  size_t rights = all_distinct(p, p->b_steps);
  self->scratch_floats = made->left_floats + (self->constants[1] ? 0 : rights * made->panels.floats);
  if (!self->constants[1]) return LEVADA_OK;
  TRY(cpu_reserve_weights(self, rights * made->panels.floats, error));
  for (size_t number = 0; number < rights; number++) pack_right(self, self->constants[1], number, self->weights);
  return LEVADA_OK;
}

static void turn_left_tile(void *context, size_t number) {
  const cpu_call *call = context;
  const nn_product *p = &call->self->layer->product;
  cpu_gather((cpu_grid){call->inputs[0] + distinct_place(p, p->a_steps, number), 1, (ptrdiff_t)p->rows}, p->rows,
             p->depth, call->scratch + number * p->rows * p->depth, p->depth);
}

static void pack_right_tile(void *context, size_t number) {
  const cpu_call *call = context;
  pack_right(call->self, call->inputs[1], number, call->scratch + ((const plan *)call->self->plan)->left_floats);
}

static void packed_tile(void *context, size_t index) {
  const cpu_call *call = context;
  const nn_product *p = &call->self->layer->product;
  const plan *made = call->self->plan;
  cpu_tile tile = cpu_tile_of(&made->tiling, index);
  const float *left = p->a_transposed ? call->scratch + distinct_number(p, p->a_steps, tile.matrix) * p->rows * p->depth
                                      : call->inputs[0] + place_in(p, p->a_steps, tile.matrix);
  const float *packed = call->self->weights ? call->self->weights : call->scratch + made->left_floats;
  packed += distinct_number(p, p->b_steps, tile.matrix) * made->panels.floats;
  cpu_outlet outlet = cpu_outlet_at(cpu_outlet_of(call, p->columns), tile.matrix * p->rows, 0);
  cpu_multiply_dense(&made->panels, &tile, left, p->depth, packed, packed, &outlet);
}

static levada_status run_packed(cpu_call *call, levada_error *error) {
  (void)error;
  const cpu_layer *self = call->self;
  const nn_product *p = &self->layer->product;
  if (p->a_transposed) nn_share_out(self->team, all_distinct(p, p->a_steps), turn_left_tile, call);
  if (!self->weights) nn_share_out(self->team, all_distinct(p, p->b_steps), pack_right_tile, call);
  nn_share_out(self->team, ((const plan *)self->plan)->tiling.tiles, packed_tile, call);
  return LEVADA_OK;
}

const cpu_route cpu_packed_product = {.name = "packed", .kind = NN_PRODUCT, .create = create_packed, .run = run_packed};
