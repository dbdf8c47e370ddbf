// Deals the objects out to the cores.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/science/mean_shift/mean_shift.h"
#include "workloads/science/simd.h"

#include <stdlib.h>

SIMD_DECLARE(shift_routines, shift_routines);

enum { MOST_TILES = 64, PIXELS_BETWEEN_CHECKS = 1 << 26 };

typedef struct tracker {
  const shift_problem *problem;
  const shift_routines *routines;
  shift_target *targets;
  uint16_t *cells;
  int32_t *counts;
  size_t tiles; // Tile `t` has the objects `t`, `t + tiles` and so on.
  shift_scratch *scratch[MOST_TILES];
  const science_call *call;
  size_t first, end; // The frames of the call that the tiles are to do.
} tracker;

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  tracker *self = state;
  const shift_problem *problem = self->problem = task->problem;
  if (!problem->objects) return LEVADA_OK;
  self->routines = SIMD_PICK(shift_routines, site->isa);
  self->targets = calloc(problem->objects, sizeof *self->targets);
  self->cells = malloc(problem->objects * problem->cells * sizeof *self->cells);
  self->counts = malloc(problem->objects * problem->cells * sizeof *self->counts);
  if (!self->targets || !self->cells || !self->counts) return fail_memory(error, "the objects' histograms");
  self->tiles = size_min(problem->objects, MOST_TILES);
  for (size_t tile = 0; tile < self->tiles; tile++) {
    size_t pixels = 0;
    for (size_t i = tile; i < problem->objects; i += self->tiles)
      pixels = size_max(pixels, shift_patch_pixels(problem, problem->boxes[i]));
    self->scratch[tile] = calloc(1, sizeof(shift_scratch) + pixels * sizeof(uint16_t));
    if (!self->scratch[tile]) return fail_memory(error, "the pixels about a box");
  }
  return LEVADA_OK;
}

static void track_tile(void *context, size_t tile) {
  tracker *self = context;
  const shift_problem *problem = self->problem;
  for (size_t i = tile; i < problem->objects; i += self->tiles) {
    shift_target target = self->targets[i]; // A copy, since its neighbours belong to other cores.
    for (size_t row = self->first; row < self->end; row++) {
      const uint8_t *frame = (const uint8_t *)self->call->in + row * problem->frame_bytes;
      if (self->call->first_row + row == 0) {
        target =
            (shift_target){problem->boxes[i], 0, self->cells + i * problem->cells, self->counts + i * problem->cells};
        self->routines->learn(problem, frame, &target, self->scratch[tile]);
      } else {
        self->routines->follow(problem, frame, &target, self->scratch[tile]);
      }
      shift_write(target.box, (float *)self->call->out + (row * problem->objects + i) * 4);
    }
    self->targets[i] = target;
  }
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  (void)task;
  tracker *self = state;
  size_t batch = divide_up(PIXELS_BETWEEN_CHECKS, self->problem->patch_pixels);
  self->call = call;
  for (self->first = 0; self->first < call->rows; self->first = self->end) {
    TRY(science_go_on(call, error));
    self->end = size_min(self->first + batch, call->rows);
    levada_actor_parallel(call->actor, self->tiles, track_tile, self);
  }
  return LEVADA_OK;
}

static void deinit(void *state) {
  tracker *self = state;
  for (size_t tile = 0; tile < self->tiles; tile++) free(self->scratch[tile]);
  free(self->targets);
  free(self->cells);
  free(self->counts);
}

const science_variant mean_shift_on_cpu = {sizeof(tracker), init, fire, NULL, deinit};
