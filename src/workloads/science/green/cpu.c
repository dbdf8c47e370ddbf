// Deals the points out to the cores.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/science/green/green.h"
#include "workloads/science/simd.h"

SIMD_DECLARE(green_routines, green_routines);

enum { TILE_TERMS = 1 << 14, TILES_BETWEEN_CHECKS = 512 };

typedef struct summer {
  green_plan plan;
  const green_routines *routines;
  size_t tile_points;
  const science_call *call;
  size_t first_tile;
  size_t faults[TILES_BETWEEN_CHECKS]; // Each tile's first row on a source, or SIZE_MAX.
} summer;

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  summer *self = state;
  self->routines = SIMD_PICK(green_routines, site->isa);
  TRY(green_plan_init(&self->plan, task->problem, false, error));
  self->tile_points = round_up(divide_up(TILE_TERMS, self->plan.source_count + self->plan.order_count),
                               SIMD_MOST_BYTES / sizeof(double));
  return LEVADA_OK;
}

static void sum_tile(void *context, size_t tile) {
  summer *self = context;
  size_t first = (self->first_tile + tile) * self->tile_points;
  size_t count = size_min(self->tile_points, self->call->rows - first);
  size_t done = self->routines->evaluate(&self->plan, (const double *)self->call->in + 3 * first,
                                         (double *)self->call->out + 2 * first, count);
  self->faults[tile] = done < count ? first + done : SIZE_MAX;
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  summer *self = state;
  size_t tiles = divide_up(call->rows, self->tile_points);
  self->call = call;
  for (self->first_tile = 0; self->first_tile < tiles; self->first_tile += TILES_BETWEEN_CHECKS) {
    TRY(science_go_on(call, error));
    size_t count = size_min(TILES_BETWEEN_CHECKS, tiles - self->first_tile);
    levada_actor_parallel(call->actor, count, sum_tile, self);
    for (size_t tile = 0; tile < count; tile++)
      if (self->faults[tile] != SIZE_MAX)
        return green_fail_on_source(task, call->first_row + self->faults[tile], error);
  }
  return LEVADA_OK;
}

static levada_status finish(void *state, const science_task *task, levada_error *error) {
  (void)error;
  green_plan_report(&((summer *)state)->plan, task, false);
  return LEVADA_OK;
}

static void deinit(void *state) { green_plan_deinit(&((summer *)state)->plan); }

const science_variant green_on_cpu = {sizeof(summer), init, fire, finish, deinit};
