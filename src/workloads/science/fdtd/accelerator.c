// `fdtd` on an accelerator. See fdtd.cl.
#include "engine/base/sizes.h"
#include "workloads/science/fdtd/fdtd.h"
#include "workloads/science/kit.h"

#include <math.h>
#include <stdlib.h>

extern const char embedded_fdtd_cl[];

enum {
  THREADS = 256,
  RESIDENT_BLOCKS = 2, // Of the sweep, on a multiprocessor. It sets how many registers a thread may have.
  TILE_WIDTH = 32,     // The most threads of a block that lie along z; a power of two.
  MARCH = 16,          // The most planes that a block goes through. Each march rereads most of one plane.
  BLOCKS_PER_UNIT = 8, // A small grid has shorter marches, to give each multiprocessor so many blocks.
  ROW_FLOATS = 32,     // Long rows start at a multiple of so many.
  STRETCH_BLOCKS = 2048,
  QUEUED_STEPS = 16, // The host stays between one and two times so many steps ahead.
};

typedef struct slabs {
  size_t sizes[3], count;
  levada_memory psi[2], damping[2]; // H's, then E's.
} slabs;

typedef struct solver {
  science_kit *kit;
  const fdtd_problem *problem;
  size_t pitch, size, width, march, blocks;
  levada_memory e[2], h[2], coefficient, places, least, sources, probes;
  size_t source_count, probe_count;
  slabs slabs[3];
  device_event *marks[2];
  bool used;
} solver;

static size_t psi_quads(const slabs *slab) { return divide_up(2 * slab->count, 4); }

static void shape_sweep(solver *self, size_t units) {
  const size_t *cells = self->problem->cells;
  size_t granule = cells[2] > 4 * ROW_FLOATS ? ROW_FLOATS : 8;
  self->pitch = divide_up(cells[2], granule) * granule;
  self->size = cells[0] * cells[1] * self->pitch;
  for (self->width = TILE_WIDTH; self->width >= self->pitch / 2;) self->width /= 2;
  while (self->width < THREADS && THREADS / self->width >= 2 * cells[1]) self->width *= 2;
  size_t tiles = divide_up(self->pitch / 4, self->width) * divide_up(cells[1], THREADS / self->width);
  for (self->march = MARCH; self->march > 1 && tiles * divide_up(cells[0], self->march) < units * BLOCKS_PER_UNIT;)
    self->march /= 2;
  self->blocks = tiles * divide_up(cells[0], self->march);
  for (size_t axis = 0; axis < 3; axis++) {
    slabs *slab = &self->slabs[axis];
    for (size_t a = 0; a < 3; a++) slab->sizes[a] = a == axis ? 2 * self->problem->thickness[a] : cells[a];
    slab->count = slab->sizes[0] * slab->sizes[1] * slab->sizes[2];
  }
}

// Takes `data` over, which is null if memory ran out.
static levada_status upload(const solver *self, void *data, size_t size_bytes, levada_memory *out_memory,
                            levada_error *error) {
  levada_status status = LEVADA_OK;
  if (!data)
    status = levada_fail(error, LEVADA_NO_MEMORY, "no room for a table of %zu bytes", size_bytes);
  else if (size_bytes)
    status = kit_buffer(self->kit, data, size_bytes, out_memory, error);
  free(data);
  return status;
}

static levada_status make_slabs(solver *self, size_t axis, levada_error *error) {
  slabs *slab = &self->slabs[axis];
  size_t thickness = self->problem->thickness[axis];
  for (size_t electric = 0; thickness && electric < 2; electric++) {
    float(*table)[2] = malloc(2 * thickness * sizeof *table);
    for (size_t depth = 0; table && depth < 2 * thickness; depth++) {
      size_t index = depth < thickness ? depth : depth + self->problem->cells[axis] - 2 * thickness;
      fdtd_damping damping = fdtd_damping_at(self->problem, axis, (double)index + (electric ? 0 : 0.5));
      table[depth][0] = (float)damping.decay;
      table[depth][1] = (float)damping.gain;
    }
    TRY(upload(self, table, 2 * thickness * sizeof *table, &slab->damping[electric], error));
    TRY(kit_buffer(self->kit, NULL, psi_quads(slab) * 4 * sizeof(float), &slab->psi[electric], error));
  }
  return LEVADA_OK;
}

static levada_status make_tables(solver *self, levada_error *error) {
  const fdtd_problem *problem = self->problem;
  size_t count = problem->cells[0] + problem->cells[1] + problem->cells[2];
  uint32_t *places = malloc(count * sizeof *places), *place = places;
  for (size_t a = 0; places && a < 3; a++)
    for (size_t i = 0; i < problem->cells[a]; i++) *place++ = (uint32_t)fdtd_stretch(problem, a, i);
  TRY(upload(self, places, count * sizeof *places, &self->places, error));
  fdtd_tap *taps = fdtd_list_taps(problem, true, self->pitch, &self->source_count);
  TRY(upload(self, taps, self->source_count * sizeof *taps, &self->sources, error));
  taps = fdtd_list_taps(problem, false, self->pitch, &self->probe_count);
  TRY(upload(self, taps, self->probe_count * sizeof *taps, &self->probes, error));
  return kit_buffer(self->kit, NULL, STRETCH_BLOCKS * sizeof(float), &self->least, error);
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  solver *self = state;
  const device_info *device = device_describe(site->kit->device);
  self->kit = site->kit;
  self->problem = task->problem;
  shape_sweep(self, device->units);
  double needed = task->memory_bytes + 6 * sizeof(float) * (double)self->size;
  if (needed > (double)device->memory_bytes)
    return levada_fail(error, LEVADA_NO_MEMORY, "%s needs %.1f GB of memory, and %s has %.1f GB", task->what,
                       needed / 1e9, device->id, (double)device->memory_bytes / 1e9);
  if (self->size > UINT32_MAX - THREADS)
    return levada_fail(error, LEVADA_INVALID, "%s is too large for %s; expected fewer than 2^32 cells", task->what,
                       device->id);
  TRY(kit_build(self->kit, (const char *[]){embedded_fdtd_cl, NULL}, error,
                "#define THREADS %d\n#define RESIDENT_BLOCKS %d\n", THREADS, RESIDENT_BLOCKS));
  for (size_t i = 0; i < 2; i++) {
    TRY(kit_buffer(self->kit, NULL, 3 * self->size * sizeof(float), &self->e[i], error));
    TRY(kit_buffer(self->kit, NULL, 3 * self->size * sizeof(float), &self->h[i], error));
    TRY(device_event_create(self->kit->device, false, &self->marks[i], error));
  }
  TRY(kit_buffer(self->kit, NULL, self->size * sizeof(float), &self->coefficient, error));
  for (size_t axis = 0; axis < 3; axis++) TRY(make_slabs(self, axis, error));
  return make_tables(self, error);
}

static levada_status clear(const solver *self, levada_memory memory, size_t quads, levada_error *error) {
  if (!quads) return LEVADA_OK;
  return KIT_LAUNCH(self->kit, "fdtd_clear", divide_up(quads, THREADS), THREADS, error, {memory},
                    KIT_VALUE(uint64_t, quads));
}

static levada_status start(solver *self, const science_task *task, const science_call *call, levada_error *error) {
  const fdtd_problem *problem = self->problem;
  for (size_t i = 0; self->used && i < 2; i++) {
    TRY(clear(self, i ? self->e[0] : self->h[0], 3 * self->size / 4, error));
    for (size_t axis = 0; axis < 3; axis++)
      TRY(clear(self, self->slabs[axis].psi[i], psi_quads(&self->slabs[axis]), error));
  }
  self->used = true;
  size_t blocks = self->size < (size_t)STRETCH_BLOCKS * THREADS ? divide_up(self->size, THREADS) : STRETCH_BLOCKS;
  TRY(KIT_LAUNCH(self->kit, "fdtd_stretch", blocks, THREADS, error, {self->coefficient}, {self->least},
                 {call->in_memory}, {self->places}, KIT_VALUE(uint32_t, problem->cells[0]),
                 KIT_VALUE(uint32_t, problem->cells[1]), KIT_VALUE(uint32_t, problem->cells[2]),
                 KIT_VALUE(uint32_t, self->pitch), KIT_VALUE(float, problem->courant),
                 KIT_VALUE(float, problem->courant * problem->loss / 2)));
  float least[STRETCH_BLOCKS];
  TRY(levada_memory_read(least, self->least, blocks * sizeof *least, error));
  for (size_t i = 1; i < blocks; i++) least[0] = fminf(least[0], least[i]);
  return fdtd_check_permittivity(task, least[0], error);
}

static levada_status absorb(const solver *self, size_t copy, bool electric, levada_error *error) {
  const fdtd_problem *problem = self->problem;
  for (size_t axis = 0; axis < 3; axis++) {
    const slabs *slab = &self->slabs[axis];
    if (!slab->count) continue;
    TRY(KIT_LAUNCH(self->kit, "fdtd_absorb", divide_up(slab->count, THREADS), THREADS, error,
                   {electric ? self->e[copy] : self->h[copy]}, {electric ? self->h[copy] : self->e[copy]},
                   {slab->psi[electric]}, {slab->damping[electric]}, {self->coefficient},
                   KIT_VALUE(uint64_t, self->size), KIT_VALUE(uint32_t, slab->count),
                   KIT_VALUE(uint32_t, slab->sizes[1]), KIT_VALUE(uint32_t, slab->sizes[2]),
                   KIT_VALUE(uint32_t, problem->cells[1]), KIT_VALUE(uint32_t, self->pitch), KIT_VALUE(int32_t, axis),
                   KIT_VALUE(uint32_t, problem->cells[axis]), KIT_VALUE(uint32_t, problem->thickness[axis]),
                   KIT_VALUE(int32_t, electric), KIT_VALUE(float, problem->courant)));
  }
  return LEVADA_OK;
}

static levada_status take_step(const solver *self, size_t step, levada_memory series, levada_error *error) {
  const fdtd_problem *problem = self->problem;
  size_t from = step % 2, to = 1 - from;
  TRY(absorb(self, from, false, error));
  TRY(KIT_LAUNCH(self->kit, "fdtd_sweep", self->blocks, THREADS, error, {self->e[to]}, {self->h[to]}, {self->e[from]},
                 {self->h[from]}, {self->coefficient}, KIT_VALUE(uint64_t, self->size),
                 KIT_VALUE(int32_t, problem->cells[0]), KIT_VALUE(int32_t, problem->cells[1]),
                 KIT_VALUE(int32_t, problem->cells[2]), KIT_VALUE(int32_t, self->pitch),
                 KIT_VALUE(int32_t, self->width), KIT_VALUE(int32_t, self->march),
                 KIT_VALUE(int32_t, problem->walls[0] | problem->walls[1] << 1 | problem->walls[2] << 2),
                 KIT_VALUE(float, problem->courant), KIT_VALUE(float, problem->loss)));
  TRY(absorb(self, to, true, error));
  float value = (float)fdtd_waveform(problem, step);
  if (value != 0)
    TRY(KIT_LAUNCH(self->kit, "fdtd_drive", divide_up(self->source_count, THREADS), THREADS, error, {self->e[to]},
                   {self->coefficient}, {self->sources}, KIT_VALUE(uint64_t, self->size),
                   KIT_VALUE(uint64_t, self->source_count), KIT_VALUE(float, value)));
  if (!self->probe_count) return LEVADA_OK;
  return KIT_LAUNCH(self->kit, "fdtd_probe", divide_up(self->probe_count, THREADS), THREADS, error,
                    {memory_after(series, step * self->probe_count * sizeof(float))}, {self->e[to]}, {self->h[to]},
                    {self->probes}, KIT_VALUE(uint64_t, self->size), KIT_VALUE(uint64_t, self->probe_count));
}

static levada_status gather(const solver *self, levada_memory out, levada_error *error) {
  const fdtd_problem *problem = self->problem;
  const size_t *cells = problem->cells, strides[3] = {cells[1] * self->pitch, self->pitch, 1};
  size_t count = cells[0] * cells[1] * cells[2], copy = problem->steps % 2;
  size_t x = (3 - problem->turn) % 3, y = (x + 1) % 3, z = (x + 2) % 3;
  for (size_t c = 0; c < 6; c++)
    TRY(KIT_LAUNCH(self->kit, "fdtd_gather", divide_up(count, THREADS), THREADS, error,
                   {memory_after(out, c * count * sizeof(float))},
                   {memory_after(c < 3 ? self->e[copy] : self->h[copy], (x + c) % 3 * self->size * sizeof(float))},
                   KIT_VALUE(uint32_t, count), KIT_VALUE(uint32_t, cells[y]), KIT_VALUE(uint32_t, cells[z]),
                   KIT_VALUE(uint32_t, strides[x]), KIT_VALUE(uint32_t, strides[y]), KIT_VALUE(uint32_t, strides[z]),
                   KIT_VALUE(float, c < 3 ? 1 : 1 / FDTD_IMPEDANCE)));
  return LEVADA_OK;
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  solver *self = state;
  TRY(start(self, task, call, error));
  for (size_t step = 0; step < self->problem->steps; step++) {
    TRY(take_step(self, step, call->out_memory, error));
    if ((step + 1) % QUEUED_STEPS) continue;
    // The device never runs dry, and yet a run can be stopped and its queue stays short.
    size_t turn = step / QUEUED_STEPS % 2;
    TRY(device_event_mark(self->marks[turn], error));
    TRY(device_event_wait(self->marks[1 - turn], error));
    TRY(science_go_on(call, error));
  }
  return self->probe_count ? LEVADA_OK : gather(self, call->out_memory, error);
}

static void deinit(void *state) {
  solver *self = state;
  for (size_t i = 0; i < 2; i++) device_event_destroy(self->marks[i]);
}

const science_variant fdtd_on_accelerator = {sizeof(solver), init, fire, NULL, deinit};
