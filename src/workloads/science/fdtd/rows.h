// The CPU's inner loops, which update whole rows of the grid in place.
#ifndef LEVADA_SCIENCE_FDTD_ROWS_H
#define LEVADA_SCIENCE_FDTD_ROWS_H

#include "workloads/science/fdtd/fdtd.h"
#include "workloads/science/simd.h"

enum { FDTD_GRANULE = SIMD_MOST_BYTES / sizeof(float) };

// For H or for E, along one axis.
typedef struct fdtd_layer {
  float *decay, *gain; // For each index, padded as a row is.
  float *psi;          // Two components for each row of the slabs. Along the last axis, each row has a part in them.
} fdtd_layer;

// Each array is [cells[0]][cells[1]][pitch], is aligned to a granule, and has one to spare on both sides.
typedef struct fdtd_grid {
  const fdtd_problem *problem;
  size_t pitch;
  size_t low, high; // The granules of a row before `low`, and from `high` on, hold the slabs of the last axis.
  float *e[3], *h[3], *coefficient;
  fdtd_layer layers[2][3]; // H's, then E's.
} fdtd_grid;

// Row `i * cells[1] + j` is at (i, j).
typedef struct fdtd_rows {
  void (*update_h)(const fdtd_grid *grid, size_t first, size_t end);
  void (*update_e)(const fdtd_grid *grid, size_t first, size_t end);
} fdtd_rows;

SIMD_DECLARE(fdtd_rows, fdtd_row_table);

#endif
