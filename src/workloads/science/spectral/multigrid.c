#include "workloads/science/spectral/multigrid.h"

#include "engine/base/error.h"

static const double DAMPING = 0.9;

// A vector that is constant on groups has more energy than the smooth one that it stands for, so the coarse solution
// falls short, and is stretched. The cycle is positive definite with any such factor.
static const double STRETCH = 1.8;

static spectral_matrix place(const spectral_sparse *sparse, size_t *used_bytes) {
  size_t entries = (size_t)sparse->starts[sparse->rows];
  spectral_matrix matrix = {sparse->rows};
  matrix.starts = workspace_claim(used_bytes, (sparse->rows + 1) * sizeof(int32_t));
  matrix.columns = workspace_claim(used_bytes, entries * sizeof(int32_t));
  matrix.weights = workspace_claim(used_bytes, entries * sizeof(float));
  matrix.scales = workspace_claim(used_bytes, sparse->rows * sizeof(double));
  return matrix;
}

levada_status multigrid_plan(spectral_run *run, const spectral_sparse *graph, size_t *used_bytes, multigrid *out_grid) {
  multigrid_level *level = out_grid->levels;
  level->graph = *graph;
  for (out_grid->count = 1;; out_grid->count++, level++) {
    level->walk = place(&level->graph, used_bytes);
    spectral_sparse *next = &level[1].graph;
    TRY(science_go_on(run->call, run->error));
    TRY(spectral_coarsen(run, &level->graph, next, &level->down, &level->up));
    if (!next->starts[next->rows]) return LEVADA_OK;
    level->to_next = place(&level->down, used_bytes);
    level->from_next = place(&level->up, used_bytes);
    size_t block_bytes = next->rows * run->problem.width * sizeof(double);
    level[1].given = workspace_claim(used_bytes, block_bytes);
    level[1].between = workspace_claim(used_bytes, block_bytes);
    level[1].solved = workspace_claim(used_bytes, block_bytes);
  }
}

static levada_status load(spectral_run *run, const spectral_sparse *sparse, const double *divisors,
                          const spectral_matrix *matrix, double *scales) {
  size_t entries = (size_t)sparse->starts[sparse->rows];
  for (size_t i = 0; i < sparse->rows; i++) scales[i] = divisors[i] > 0 ? 1 / divisors[i] : 0;
  TRY(run->backend->write(run, matrix->starts, sparse->starts, (sparse->rows + 1) * sizeof(int32_t)));
  TRY(run->backend->write(run, matrix->columns, sparse->columns, entries * sizeof(int32_t)));
  TRY(run->backend->write(run, matrix->weights, sparse->weights, entries * sizeof(float)));
  return run->backend->write(run, matrix->scales, scales, sparse->rows * sizeof(double));
}

levada_status multigrid_load(spectral_run *run, const multigrid *grid) {
  double *scales = spectral_take(run, run->problem.points, sizeof *scales);
  if (!scales) return LEVADA_NO_MEMORY;
  for (size_t i = 0; i < grid->count; i++) {
    const multigrid_level *level = &grid->levels[i];
    TRY(load(run, &level->graph, level->graph.sums, &level->walk, scales));
    if (i + 1 == grid->count) break;
    TRY(load(run, &level->down, level[1].graph.sums, &level->to_next, scales));
    TRY(load(run, &level->up, level->up.sums, &level->from_next, scales));
  }
  return LEVADA_OK;
}

// Each level's right-hand side is held divided by its degrees. Its first guess is then DAMPING * given, and is not
// stored.
levada_status multigrid_solve(spectral_run *run, multigrid *grid, size_t given, size_t spare, size_t solved) {
  levada_status (*multiply)(spectral_run *, const spectral_product *) = run->backend->multiply;
  multigrid_level *first = grid->levels, *level = first;
  first->given = given;
  first->between = spare;
  first->solved = solved;
  for (; level + 1 < first + grid->count; level++) {
    TRY(multiply(run, &(spectral_product){&level->walk, level->between, level->given, .matrix_factor = DAMPING,
                                          .x_factor = 1 - DAMPING}));
    TRY(multiply(run, &(spectral_product){&level->to_next, level[1].given, level->between, .matrix_factor = 1}));
  }
  TRY(multiply(run, &(spectral_product){&level->walk, level->solved, level->given, .matrix_factor = DAMPING * DAMPING,
                                        .x_factor = DAMPING * (2 - DAMPING)}));
  while (level > first) {
    level--;
    TRY(multiply(run, &(spectral_product){&level->from_next, level->between, level[1].solved, level->given,
                                          .matrix_factor = STRETCH, .y_factor = DAMPING}));
    TRY(multiply(run, &(spectral_product){&level->walk, level->solved, level->between, level->given,
                                          .matrix_factor = DAMPING, .x_factor = 1 - DAMPING, .y_factor = DAMPING}));
  }
  return LEVADA_OK;
}
