// `fdtd` on the CPU. The grid is cut into tiles of rows. A step first updates H in the last plane of each tile, which
// is all that the next tile needs of it. Each tile then updates H and E together, in one pass through memory.
#include "workloads/science/fdtd/rows.h"

#include "engine/device/device.h"

#include <math.h>
#include <stdlib.h>

enum {
  MOST_TILES = 32,
  TILE_CELLS = 8192,  // The fewest that are worth a core's while,
  TILE_PLANES = 8,    // and the fewest planes, where there are enough.
  STRIDE_CELLS = 2048 // H runs so far ahead of E.
};

typedef struct solver {
  fdtd_grid grid;
  const fdtd_rows *rows;
  size_t row_count, tile_rows, tile_count;
  bool whole_planes; // Otherwise the planes are too few to share out, and all of H is updated ahead.
  levada_buffer *buffer;
  float *memory;
  size_t float_count, changing_count; // The arrays that a run changes come first.
  bool used;
  fdtd_tap *sources, *probes;
  size_t source_count, probe_count;
  const science_call *call;
} solver;

static size_t round_up(size_t count, size_t to) { return (count + to - 1) / to * to; }
static size_t least(size_t a, size_t b) { return a < b ? a : b; }

// The gap keeps arrays of the same size out of the same sets of the cache.
static float *take(solver *self, size_t count) {
  size_t first = self->float_count + 9 * FDTD_GRANULE;
  self->float_count = first + round_up(count, FDTD_GRANULE);
  return self->memory ? self->memory + first : NULL;
}

// Without memory, only counts.
static void lay_out(solver *self) {
  fdtd_grid *grid = &self->grid;
  const fdtd_problem *problem = grid->problem;
  const size_t slab_floats[3] = {2 * problem->thickness[0] * problem->cells[1] * grid->pitch,
                                 2 * problem->thickness[1] * problem->cells[0] * grid->pitch,
                                 self->row_count * (grid->low + grid->pitch - grid->high)};
  self->float_count = 0;
  for (size_t a = 0; a < 3; a++) {
    grid->e[a] = take(self, self->row_count * grid->pitch);
    grid->h[a] = take(self, self->row_count * grid->pitch);
    for (size_t electric = 0; electric < 2; electric++) grid->layers[electric][a].psi = take(self, 2 * slab_floats[a]);
  }
  self->changing_count = self->float_count;
  grid->coefficient = take(self, self->row_count * grid->pitch);
  for (size_t a = 0; a < 3; a++)
    for (size_t electric = 0; problem->thickness[a] && electric < 2; electric++) {
      fdtd_layer *layer = &grid->layers[electric][a];
      layer->decay = take(self, problem->cells[a]);
      layer->gain = take(self, problem->cells[a]);
      for (size_t i = 0; self->memory && i < problem->cells[a]; i++) {
        fdtd_damping damping = fdtd_damping_at(problem, a, (double)i + (electric ? 0 : 0.5));
        layer->decay[i] = (float)damping.decay;
        layer->gain[i] = (float)damping.gain;
      }
    }
}

static void cut_tiles(solver *self) {
  const size_t *cells = self->grid.problem->cells;
  size_t most = least(MOST_TILES, self->row_count * self->grid.pitch / TILE_CELLS);
  self->whole_planes = cells[0] >= 2 * TILE_PLANES;
  size_t unit = self->whole_planes ? cells[1] : 1, count = 1;
  if (self->whole_planes) most = least(most, cells[0] / TILE_PLANES);
  while (2 * count <= most) count *= 2;
  self->tile_rows = round_up(round_up(self->row_count, count) / count, unit);
  self->tile_count = round_up(self->row_count, self->tile_rows) / self->tile_rows;
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  solver *self = state;
  const fdtd_problem *problem = task->problem;
  size_t pitch = round_up(problem->cells[2], FDTD_GRANULE), thickness = problem->thickness[2];
  size_t low = round_up(thickness, FDTD_GRANULE), high = (problem->cells[2] - thickness) / FDTD_GRANULE * FDTD_GRANULE;
  self->grid = (fdtd_grid){problem, pitch, low, !thickness ? pitch : high < low ? low : high};
  self->rows = SIMD_PICK(fdtd_row_table, site->isa);
  self->row_count = problem->cells[0] * problem->cells[1];
  cut_tiles(self);
  lay_out(self);
  levada_device *host;
  TRY(device_open((device_address){DEVICE_CPU}, &host, error));
  levada_status status = levada_buffer_create(host, self->float_count * sizeof(float), &self->buffer, error);
  device_close(host);
  self->sources = fdtd_list_taps(problem, true, pitch, &self->source_count);
  self->probes = fdtd_list_taps(problem, false, pitch, &self->probe_count);
  if (status != LEVADA_OK || !self->sources || !self->probes)
    return levada_fail(error, LEVADA_NO_MEMORY, "no room for %s", task->what);
  self->memory = levada_buffer_data(self->buffer);
  lay_out(self);
  return LEVADA_OK;
}

static size_t tile_end(const solver *self, size_t tile) { return least((tile + 1) * self->tile_rows, self->row_count); }

// The first of the tile's rows whose H is updated ahead.
static size_t tile_edge(const solver *self, size_t tile) {
  return self->whole_planes ? tile_end(self, tile) - self->grid.problem->cells[1] : tile * self->tile_rows;
}

static void update_edge(void *context, size_t tile) {
  const solver *self = context;
  self->rows->update_h(&self->grid, tile_edge(self, tile), tile_end(self, tile));
}

// E in a row needs the new H of the row before, which for the first of a plane is its last. So that one goes first.
static void update_tile(void *context, size_t tile) {
  const solver *self = context;
  size_t ny = self->grid.problem->cells[1], edge = tile_edge(self, tile);
  size_t stride = round_up(STRIDE_CELLS, self->grid.pitch) / self->grid.pitch;
  for (size_t plane = tile * self->tile_rows; plane < edge; plane += ny) {
    size_t last = plane + ny - 1;
    self->rows->update_h(&self->grid, last, last + 1);
    for (size_t row = plane; row <= last; row += stride) {
      self->rows->update_h(&self->grid, row, least(row + stride, last));
      self->rows->update_e(&self->grid, row, least(row + stride, last + 1));
    }
  }
  self->rows->update_e(&self->grid, edge, tile_end(self, tile));
}

static void stretch_tile(void *context, size_t tile) {
  const solver *self = context;
  const fdtd_problem *problem = self->grid.problem;
  size_t nz = problem->cells[2];
  float courant = (float)problem->courant, half_loss = (float)(problem->courant * problem->loss / 2);
  for (size_t row = tile * self->tile_rows; row < tile_end(self, tile); row++) {
    const float *from = (const float *)self->call->in + fdtd_stretch(problem, 0, row / problem->cells[1]) +
                        fdtd_stretch(problem, 1, row % problem->cells[1]);
    float *to = self->grid.coefficient + row * self->grid.pitch;
    if (problem->given[2] == nz)
      for (size_t k = 0; k < nz; k++) to[k] = from[k * problem->given_strides[2]];
    else
      for (size_t k = 0; k < nz; k++) to[k] = from[fdtd_stretch(problem, 2, k)];
    for (size_t k = 0; k < nz; k++) to[k] = courant / (to[k] + half_loss);
  }
}

static const float *field(const solver *self, size_t component) {
  return component < 3 ? self->grid.e[component] : self->grid.h[component - 3];
}

static void gather_tile(void *context, size_t tile) {
  const solver *self = context;
  const fdtd_problem *problem = self->grid.problem;
  size_t strides[3], size = 1;
  for (size_t user = 3; user--;) {
    size_t a = (user + 3 - problem->turn) % 3;
    strides[a] = size;
    size *= problem->cells[a];
  }
  for (size_t c = 0; c < 6; c++)
    for (size_t row = tile * self->tile_rows; row < tile_end(self, tile); row++) {
      const float *from = field(self, c) + row * self->grid.pitch;
      float *to = (float *)self->call->out + (c / 3 * 3 + (c + problem->turn) % 3) * size +
                  row / problem->cells[1] * strides[0] + row % problem->cells[1] * strides[1];
      float unit = c < 3 ? 1 : (float)(1 / FDTD_IMPEDANCE);
      for (size_t k = 0; k < problem->cells[2]; k++) to[k * strides[2]] = from[k] * unit;
    }
}

static float least_of(const float *values, size_t count) {
  floats lowest = floats_of(values[0]);
  size_t i = 0;
  for (; i + FLOAT_LANES <= count; i += FLOAT_LANES)
    lowest = floats_select(floats_load(values + i) < lowest, floats_load(values + i), lowest);
  float result = values[0];
  for (; i < count; i++) result = fminf(result, values[i]);
  for (size_t lane = 0; lane < FLOAT_LANES; lane++) result = fminf(result, lowest[lane]);
  return result;
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  solver *self = state;
  const fdtd_problem *problem = task->problem;
  TRY(fdtd_check_permittivity(task, least_of(call->in, problem->given[0] * problem->given[1] * problem->given[2]),
                              error));
  if (self->used) memset(self->memory, 0, self->changing_count * sizeof(float));
  self->used = true;
  self->call = call;
  levada_actor_parallel(call->actor, self->tile_count, stretch_tile, self);
  float *series = call->out;
  for (size_t step = 0; step < problem->steps; step++) {
    TRY(science_go_on(call, error));
    levada_actor_parallel(call->actor, self->tile_count, update_edge, self);
    levada_actor_parallel(call->actor, self->tile_count, update_tile, self);
    float value = (float)fdtd_waveform(problem, step);
    for (const fdtd_tap *tap = self->sources; value != 0 && tap < self->sources + self->source_count; tap++)
      self->grid.e[tap->component][tap->cell] -= self->grid.coefficient[tap->cell] * tap->amplitude * value;
    for (const fdtd_tap *tap = self->probes; tap < self->probes + self->probe_count; tap++)
      *series++ = field(self, (size_t)tap->component)[tap->cell] * tap->amplitude;
  }
  if (!self->probe_count) levada_actor_parallel(call->actor, self->tile_count, gather_tile, self);
  return LEVADA_OK;
}

static void deinit(void *state) {
  solver *self = state;
  levada_buffer_destroy(self->buffer);
  free(self->sources);
  free(self->probes);
}

const science_variant fdtd_on_cpu = {sizeof(solver), init, fire, NULL, deinit};
