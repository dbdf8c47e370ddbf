// The order in which the CPU updates the grid in place, so that a slice goes through several steps while it is cached.
//
// A slice is a plane, or a row if there is only one plane. Its H needs the old E of the next slice, and its E needs the
// new H of the one before. So a tile of slices can advance by itself if it leaves out one more at each end in each
// step. The seams between the tiles, which widen as the tiles narrow, then catch up.
#ifndef LEVADA_SCIENCE_FDTD_SCHEDULE_H
#define LEVADA_SCIENCE_FDTD_SCHEDULE_H

#include <stdbool.h>
#include <stddef.h>

// Takes a slice through a step of the round: H, or E, or H and then E.
typedef void fdtd_visit(void *context, size_t slice, size_t step, bool h, bool e);

typedef struct fdtd_schedule {
  size_t slices, slice_rows, tiles;
  size_t steps; // In a round. It may be lowered.
  fdtd_visit *visit;
  void *context;
} fdtd_schedule;

fdtd_schedule fdtd_schedule_of(const size_t cells[3], fdtd_visit *visit, void *context);

// A round is all the tiles in any order, and then as many seams in any order. Both take the schedule.
void fdtd_run_tile(void *context, size_t tile);
void fdtd_run_seam(void *context, size_t seam);

#endif
