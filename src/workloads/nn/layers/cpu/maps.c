// Maps, in blocks of [rows][columns] that fit the first cache. Columns are the last axis. Rows are the one before it,
// or for a transposing copy the axis along which the input is dense.
#include "workloads/nn/layers/cpu/gather.h"
#include "workloads/nn/layers/cpu/route.h"

enum { BLOCK_FLOATS = 2048, TRANSPOSED_COLUMNS = 64, MOST_TERMS = 3, OUTPUT = MOST_TERMS };

typedef struct axis {
  size_t size;
  ptrdiff_t steps[MOST_TERMS + 1]; // The output's is last.
} axis;

typedef struct plan {
  axis rows, columns, others[LEVADA_MAX_RANK];
  size_t other_count, terms;
  size_t block_rows, block_columns, down, across; // A whole block's size, and how many there are.
  cpu_cut blocks;
} plan;

static size_t terms_of(nn_map_op op) {
#define X(operation, count) [operation] = (count),
  static const unsigned char counts[NN_WHERE + 1] = {CPU_MAPS(X)};
#undef X
  return counts[op];
}

static bool takes(const cpu_layer *self) { return terms_of(self->layer->map.op) > 0; }

// Lists the axes from the last to the first, without those of size 1 and with neighbours that run on joined.
static size_t list_axes(const nn_map *map, size_t terms, axis *axes) {
  size_t count = 0, output_step = 1;
  for (size_t i = map->rank; i-- > 0; output_step *= map->sizes[i]) {
    if (map->sizes[i] == 1) continue;
    axis next = {map->sizes[i], {[OUTPUT] = (ptrdiff_t)output_step}};
    bool runs_on = count > 0;
    for (size_t t = 0; t < terms; t++) {
      next.steps[t] = map->views[t].steps[i];
      runs_on = runs_on && next.steps[t] == axes[count - 1].steps[t] * (ptrdiff_t)axes[count - 1].size;
    }
    if (runs_on)
      axes[count - 1].size *= next.size;
    else
      axes[count++] = next;
  }
  while (count < 2) axes[count++] = (axis){.size = 1};
  return count;
}

static levada_status create(cpu_layer *self, levada_error *error) {
  const nn_map *map = &self->layer->map;
  TRY(cpu_reserve_plan(self, sizeof(plan), error));
  plan *p = self->plan;
  axis axes[LEVADA_MAX_RANK];
  p->terms = terms_of(map->op);
  size_t count = list_axes(map, p->terms, axes), row_axis = 1, planes = 1;
  for (size_t i = 1; i < count; i++)
    if (map->op == NN_COPY && axes[i].steps[0] == 1) row_axis = i;
  p->columns = axes[0];
  p->rows = axes[row_axis];
  for (size_t i = 1; i < count; i++) {
    if (i == row_axis) continue;
    p->others[p->other_count++] = axes[i];
    planes *= axes[i].size;
  }
  bool transposes = map->op == NN_COPY && p->rows.steps[0] == 1;
  p->block_columns = size_min(p->columns.size, transposes ? TRANSPOSED_COLUMNS : BLOCK_FLOATS);
  p->block_rows = BLOCK_FLOATS / p->block_columns;
  p->down = divide_up(p->rows.size, p->block_rows);
  p->across = divide_up(p->columns.size, p->block_columns);
  size_t blocks = planes * p->down * p->across;
  p->blocks = (cpu_cut){blocks, size_min(blocks, divide_up(nn_layer_elements(self->layer), CPU_TILE_FLOATS))};
  return LEVADA_OK;
}

// The block's output is dense: it is whole rows, or part of one.
static void compute_block(const cpu_layer *self, const cpu_grid *grids, size_t rows, size_t columns, float *out) {
  const plan *p = self->plan;
  float gathered[MOST_TERMS][BLOCK_FLOATS];
  cpu_term terms[MOST_TERMS];
  for (size_t t = 0; t < p->terms; t++) {
    terms[t] = (cpu_term){grids[t].first, grids[t].row_step, grids[t].column_step == 0};
    if (terms[t].repeats || grids[t].column_step == 1) continue;
    cpu_gather(grids[t], rows, columns, gathered[t], columns);
    terms[t] = (cpu_term){gathered[t], (ptrdiff_t)columns, false};
  }
  self->kernels->map(&self->layer->map, terms, rows, columns, out);
}

static void map_block(const cpu_call *call, size_t block) {
  const cpu_layer *self = call->self;
  const plan *p = self->plan;
  size_t column = block % p->across * p->block_columns, row = block / p->across % p->down * p->block_rows;
  size_t rows = size_min(p->block_rows, p->rows.size - row);
  size_t columns = size_min(p->block_columns, p->columns.size - column), rest = block / p->across / p->down;
  ptrdiff_t places[MOST_TERMS + 1];
  for (size_t t = 0; t <= OUTPUT; t++)
    places[t] = (ptrdiff_t)row * p->rows.steps[t] + (ptrdiff_t)column * p->columns.steps[t];
  for (const axis *other = p->others; other < p->others + p->other_count; rest /= other++->size)
    for (size_t t = 0; t <= OUTPUT; t++) places[t] += (ptrdiff_t)(rest % other->size) * other->steps[t];
  cpu_grid grids[MOST_TERMS] = {0};
  for (size_t t = 0; t < p->terms; t++)
    grids[t] = (cpu_grid){call->inputs[t] + (self->layer->map.views[t].start + places[t]), p->rows.steps[t],
                          p->columns.steps[t]};
  float *out = call->output + places[OUTPUT];
  size_t stride = (size_t)p->rows.steps[OUTPUT];
  bool dense = rows == 1 || stride == columns;
  if (self->layer->map.op == NN_COPY && (!dense || grids[0].column_step > 1))
    cpu_gather(grids[0], rows, columns, out, stride);
  else
    compute_block(self, grids, rows, columns, out);
  for (size_t i = 0; i < (dense ? 1 : rows); i++)
    self->kernels->curve(&self->layer->curve, out + i * stride, dense ? rows * columns : columns);
}

static void map_tile(void *context, size_t tile) {
  const cpu_call *call = context;
  cpu_cut blocks = ((const plan *)call->self->plan)->blocks;
  for (size_t block = cpu_cut_start(blocks, tile), end = cpu_cut_start(blocks, tile + 1); block < end; block++)
    map_block(call, block);
}

static levada_status run(cpu_call *call, levada_error *error) {
  (void)error;
  nn_share_out(call->self->team, ((const plan *)call->self->plan)->blocks.parts, map_tile, call);
  return LEVADA_OK;
}

const cpu_route cpu_map = {"map", NN_MAP, takes, create, run};
