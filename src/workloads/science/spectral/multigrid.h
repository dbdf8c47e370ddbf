// An approximate inverse of a graph's Laplacian: one V-cycle over ever coarser graphs, with Jacobi's smoother.
#ifndef LEVADA_SCIENCE_SPECTRAL_MULTIGRID_H
#define LEVADA_SCIENCE_SPECTRAL_MULTIGRID_H

#include "workloads/science/spectral/steps.h"

enum { MULTIGRID_MOST_LEVELS = 32 }; // Each has at most half the nodes of the one before.

typedef struct multigrid_level {
  spectral_sparse graph, down, up;          // The last two lead to and from the next level.
  spectral_matrix walk, to_next, from_next; // The same in the workspace. `walk` has each row divided by its degree.
  size_t given, between, solved;            // Blocks.
} multigrid_level;

typedef struct multigrid {
  multigrid_level levels[MULTIGRID_MOST_LEVELS];
  size_t count;
} multigrid;

// Gives a place to `size_bytes`, in a workspace of which `*used_bytes` are taken.
static inline size_t workspace_claim(size_t *used_bytes, size_t size_bytes) {
  size_t at = *used_bytes;
  *used_bytes += (size_bytes + 127) / 128 * 128;
  return at;
}

levada_status multigrid_plan(spectral_run *run, const spectral_sparse *graph, size_t *used_bytes, multigrid *out_grid);

// Once the workspace is reserved.
levada_status multigrid_load(spectral_run *run, const multigrid *grid);

// Approximates the block `solved` for which L solved = D given. It overwrites the block `spare`.
levada_status multigrid_solve(spectral_run *run, multigrid *grid, size_t given, size_t spare, size_t solved);

#endif
