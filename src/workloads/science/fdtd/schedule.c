#include "workloads/science/fdtd/schedule.h"

#include "engine/base/sizes.h"

enum {
  MOST_TILES = 64,
  TILE_CELLS = 8192, // The fewest that are worth a core's while.
  MOST_STEPS = 8,
  CACHED_CELLS = 1 << 18, // What a core can expect to keep in the last cache.
};

fdtd_schedule fdtd_schedule_of(const size_t cells[3], fdtd_visit *visit, void *context) {
  size_t rows = cells[0] * cells[1], slice_rows = cells[0] > 1 ? cells[1] : 1, slices = rows / slice_rows;
  size_t steps = size_min(MOST_STEPS, 2 + CACHED_CELLS / (slice_rows * cells[2]) / 2), tiles = 1;
  // A tile has two slices for each step. A short axis rather has four tiles than many steps.
  size_t most = slices / (2 * steps) > 4 ? slices / (2 * steps) : size_min(4, slices / 2);
  while (2 * tiles <= size_min(most, size_min(MOST_TILES, rows * cells[2] / TILE_CELLS))) tiles *= 2;
  steps = slices > 1 ? size_min(steps, slices / tiles / 2) : 1;
  return (fdtd_schedule){slices, slice_rows, tiles, steps, visit, context};
}

static size_t tile_start(const fdtd_schedule *self, size_t tile) { return self->slices * tile / self->tiles; }

// In both, each step follows one slice behind the step before it.
void fdtd_run_tile(void *context, size_t tile) {
  const fdtd_schedule *self = context;
  size_t first = tile_start(self, tile), end = tile_start(self, tile + 1);
  for (size_t front = first; front + 1 < end; front++)
    for (size_t step = 0; step < self->steps && first + 2 * step <= front; step++)
      self->visit(self->context, front - step, step, true, first + 2 * step < front);
}

void fdtd_run_seam(void *context, size_t seam) {
  const fdtd_schedule *self = context;
  size_t last = tile_start(self, seam + 1) - 1;
  for (size_t front = 0; front < size_min(2 * self->steps, self->slices); front++)
    for (size_t step = front / 2; step < self->steps; step++)
      self->visit(self->context, (last + front - step) % self->slices, step, front <= 2 * step, true);
}
