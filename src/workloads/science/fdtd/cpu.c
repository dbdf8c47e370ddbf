// `fdtd` on the CPU: its memory, its input and output, and the sources and probes of each slice.
#include "engine/base/sizes.h"
#include "workloads/science/fdtd/rows.h"
#include "workloads/science/fdtd/schedule.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { STRIDE_CELLS = 2048 }; // In a slice, H runs so far ahead of E.

// Those of each slice are in a chain. A link is one more than an index, or 0.
typedef struct taps {
  fdtd_tap *all;
  size_t count, *first, *next;
} taps;

typedef struct solver {
  fdtd_grid grid;
  const fdtd_rows *rows;
  fdtd_schedule schedule;
  size_t row_count, first_step; // The latter is the round's.
  float *memory;
  size_t float_count, changing_count; // The arrays that a run changes come first.
  bool used;
  taps sources, probes;
  const science_call *call;
} solver;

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

static bool chain_taps(const solver *self, bool driving, taps *out_taps) {
  out_taps->all = fdtd_list_taps(self->grid.problem, driving, self->grid.pitch, &out_taps->count);
  out_taps->first = calloc(self->schedule.slices + out_taps->count, sizeof *out_taps->first);
  if (!out_taps->all || !out_taps->first) return false;
  out_taps->next = out_taps->first + self->schedule.slices;
  for (size_t i = out_taps->count; i--;) {
    size_t *first = &out_taps->first[out_taps->all[i].cell / self->grid.pitch / self->schedule.slice_rows];
    out_taps->next[i] = *first;
    *first = i + 1;
  }
  return true;
}

static const float *field(const solver *self, size_t component) {
  return component < 3 ? self->grid.e[component] : self->grid.h[component - 3];
}

static void use_taps(const solver *self, size_t slice, size_t step, bool h, bool e) {
  size_t link = e ? self->sources.first[slice] : 0;
  float value = link ? (float)fdtd_waveform(self->grid.problem, step) : 0;
  for (; link && value != 0; link = self->sources.next[link - 1]) {
    const fdtd_tap *tap = &self->sources.all[link - 1];
    self->grid.e[tap->component][tap->cell] -= self->grid.coefficient[tap->cell] * tap->amplitude * value;
  }
  float *values = (float *)self->call->out + step * self->probes.count;
  for (link = self->probes.first[slice]; link; link = self->probes.next[link - 1]) {
    const fdtd_tap *tap = &self->probes.all[link - 1];
    if (tap->component < 3 ? e : h) values[link - 1] = field(self, (size_t)tap->component)[tap->cell] * tap->amplitude;
  }
}

// E in a row needs the new H of the row before, which for the first of a plane is its last. So that one goes first.
static void visit(void *context, size_t slice, size_t step, bool h, bool e) {
  const solver *self = context;
  size_t first = slice * self->schedule.slice_rows, last = first + self->schedule.slice_rows - 1;
  size_t stride = 1 + STRIDE_CELLS / self->grid.pitch;
  if (h) self->rows->update_h(&self->grid, last, last + 1);
  for (size_t row = first; row <= last; row += stride) {
    if (h) self->rows->update_h(&self->grid, row, size_min(row + stride, last));
    if (e) self->rows->update_e(&self->grid, row, size_min(row + stride, last + 1));
  }
  use_taps(self, slice, self->first_step + step, h, e);
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  solver *self = state;
  const fdtd_problem *problem = task->problem;
  size_t pitch = round_up(problem->cells[2], FDTD_GRANULE), thickness = problem->thickness[2];
  size_t low = round_up(thickness, FDTD_GRANULE), high = (problem->cells[2] - thickness) / FDTD_GRANULE * FDTD_GRANULE;
  self->grid = (fdtd_grid){problem, pitch, low, !thickness ? pitch : high < low ? low : high};
  self->rows = SIMD_PICK(fdtd_row_table, site->isa);
  self->row_count = problem->cells[0] * problem->cells[1];
  self->schedule = fdtd_schedule_of(problem->cells, visit, self);
  lay_out(self);
  size_t size_bytes = self->float_count * sizeof(float);
  void *pages = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  self->memory = pages == MAP_FAILED ? NULL : pages;
  if (!self->memory || !chain_taps(self, true, &self->sources) || !chain_taps(self, false, &self->probes))
    return levada_fail(error, LEVADA_NO_MEMORY, "no room for %s", task->what);
#ifdef MADV_HUGEPAGE
  madvise(pages, size_bytes, MADV_HUGEPAGE);
#endif
  lay_out(self);
  return LEVADA_OK;
}

static size_t first_row(const solver *self, size_t tile) { return self->row_count * tile / self->schedule.tiles; }

static void stretch_tile(void *context, size_t tile) {
  const solver *self = context;
  const fdtd_problem *problem = self->grid.problem;
  size_t nz = problem->cells[2];
  float courant = (float)problem->courant, half_loss = (float)(problem->courant * problem->loss / 2);
  for (size_t row = first_row(self, tile); row < first_row(self, tile + 1); row++) {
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
    for (size_t row = first_row(self, tile); row < first_row(self, tile + 1); row++) {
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
  levada_actor_parallel(call->actor, self->schedule.tiles, stretch_tile, self);
  fdtd_schedule round = self->schedule;
  for (self->first_step = 0; self->first_step < problem->steps; self->first_step += round.steps) {
    TRY(science_go_on(call, error));
    round.steps = size_min(round.steps, problem->steps - self->first_step);
    levada_actor_parallel(call->actor, round.tiles, fdtd_run_tile, &round);
    levada_actor_parallel(call->actor, round.tiles, fdtd_run_seam, &round);
  }
  if (!self->probes.count) levada_actor_parallel(call->actor, self->schedule.tiles, gather_tile, self);
  return LEVADA_OK;
}

static void deinit(void *state) {
  solver *self = state;
  if (self->memory) munmap(self->memory, self->float_count * sizeof(float));
  free(self->sources.all);
  free(self->sources.first);
  free(self->probes.all);
  free(self->probes.first);
}

const science_variant fdtd_on_cpu = {sizeof(solver), init, fire, NULL, deinit};
