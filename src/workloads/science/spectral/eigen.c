// The lowest eigenvectors of a graph, by Knyazev's LOBPCG. The eigenvalues of a neighbour graph crowd towards 0 as it
// grows, so that a method with products alone needs ever more of them. With a multigrid cycle as its preconditioner,
// this one needs some tens of iterations at any size.
//
// The basis is three blocks: the eigenvectors so far, their preconditioned residuals, and their last steps. Their
// images are D^-1 L times them, except that those of the first block are its residuals.
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "workloads/science/spectral/multigrid.h"

#include <string.h>

enum { MOST_ITERATIONS = 400, MOST_CHUNKS = 256 };

// A residual times its preconditioned self estimates an eigenvalue's error. These are for that, as a share of the first
// eigenvalue that is not wanted: where a vector has converged, and where it takes no more steps.
static const double CONVERGED = 1e-7, LOCKED = 1e-10;

typedef struct solver {
  spectral_run *run;
  multigrid grid;
  spectral_basis basis;
  spectral_pencil pencil;
  size_t block_bytes, shifts;
  double *block; // On the host. The coefficients and the values follow one another, here and in the workspace.
} solver;

static levada_status prepare(solver *self, const spectral_sparse *graph) {
  spectral_run *run = self->run;
  size_t points = run->problem.points, width = run->problem.width, square = 9 * width * width, used_bytes = 0;
  spectral_pencil *pencil = &self->pencil;
  *pencil = (spectral_pencil){width, spectral_take(run, 2 * square, sizeof(double)),
                              .usable = spectral_take(run, 3 * width, sizeof(bool)),
                              .coefficients = spectral_take(run, (3 * width + 1) * width, sizeof(double)),
                              .scratch = spectral_take(run, 6 * square, sizeof(double))};
  self->block = spectral_take(run, points * width, sizeof(double));
  if (!pencil->mass || !pencil->usable || !pencil->coefficients || !pencil->scratch || !self->block)
    return LEVADA_NO_MEMORY;
  pencil->stiffness = pencil->mass + square;
  pencil->values = pencil->coefficients + 3 * width * width;

  spectral_basis *basis = &self->basis;
  self->block_bytes = points * width * sizeof(double);
  basis->chunks = size_min(divide_up(points, 32 * width), MOST_CHUNKS);
  basis->vectors = workspace_claim(&used_bytes, 3 * self->block_bytes);
  basis->images = workspace_claim(&used_bytes, 3 * self->block_bytes);
  basis->degrees = workspace_claim(&used_bytes, points * sizeof(double));
  basis->sums = workspace_claim(&used_bytes, basis->chunks * 2 * square * sizeof(double));
  basis->coefficients = workspace_claim(&used_bytes, (3 * width + 1) * width * sizeof(double));
  self->shifts = basis->coefficients + 3 * width * width * sizeof(double);
  TRY(multigrid_plan(run, graph, &used_bytes, &self->grid));
  TRY(run->backend->reserve(run, used_bytes));
  TRY(multigrid_load(run, &self->grid));
  return run->backend->write(run, basis->degrees, graph->sums, points * sizeof(double));
}

static levada_status write_coefficients(const solver *self) {
  size_t width = self->pencil.width;
  return self->run->backend->write(self->run, self->basis.coefficients, self->pencil.coefficients,
                                   (3 * width + 1) * width * sizeof(double));
}

// The components' marks are exact eigenvectors, and stay in the basis, which keeps the others orthogonal to them.
static levada_status start(solver *self, const int32_t *components, size_t count) {
  spectral_run *run = self->run;
  size_t width = run->problem.width;
  uint64_t key = levada_random_start(run->problem.seed, SPECTRAL_STARTS).key;
  for (size_t i = 0; i < run->problem.points; i++)
    for (size_t c = 0; c < width; c++)
      self->block[i * width + c] =
          c < count ? (size_t)components[i] == c : random_unit(random_bits(key, i * width + c)) - 0.5;
  TRY(run->backend->write(run, self->basis.vectors, self->block, self->block_bytes));
  // The last steps are not used at first, but must be finite.
  TRY(run->backend->write(run, self->basis.vectors + 2 * self->block_bytes, self->block, self->block_bytes));
  return write_coefficients(self);
}

static levada_status find_image(const solver *self, size_t block) {
  size_t offset = block * self->block_bytes;
  spectral_product product = {&self->grid.levels[0].walk, self->basis.images + offset, self->basis.vectors + offset,
                              .shifts = self->shifts,     .matrix_factor = -1,         .x_factor = 1,
                              .shifted = block == 0};
  return self->run->backend->multiply(self->run, &product);
}

static levada_status project(solver *self) {
  spectral_run *run = self->run;
  const spectral_basis *basis = &self->basis;
  size_t side = 3 * run->problem.width;
  TRY(find_image(self, 0));
  TRY(multigrid_solve(run, &self->grid, basis->images, basis->images + self->block_bytes,
                      basis->vectors + self->block_bytes));
  TRY(find_image(self, 1));
  TRY(find_image(self, 2));
  TRY(run->backend->project(run, basis));
  return run->backend->read(run, self->pencil.mass, basis->sums, 2 * side * side * sizeof(double));
}

// Gives the largest error of a wanted vector, and decides which columns the next step may use.
static double review(spectral_pencil *pencil, size_t clusters, size_t known, size_t iteration) {
  size_t width = pencil->width, side = 3 * width;
  double worst = pencil->found < clusters ? INFINITY : 0;
  double unit = pencil->found ? pencil->values[size_min(clusters, pencil->found - 1)] : 0;
  for (size_t c = 0; c < width; c++) {
    double value = pencil->values[c];
    double estimate = fabs(pencil->stiffness[c * side + width + c] - value * pencil->mass[c * side + width + c]);
    double error = c < known ? 0 : unit > 0 ? estimate / unit : INFINITY;
    if (c < clusters && !(error <= worst)) worst = error;
    pencil->usable[c] = true;
    pencil->usable[width + c] = iteration > 0 && error > LOCKED;
    pencil->usable[2 * width + c] = iteration > 1 && error > LOCKED;
    // The images in the first block were shifted.
    for (size_t row = 0; row <= c; row++) pencil->stiffness[row * side + c] += value * pencil->mass[row * side + c];
  }
  return worst;
}

static levada_status iterate(solver *self, size_t known) {
  spectral_run *run = self->run;
  for (size_t iteration = 0;; iteration++) {
    TRY(science_go_on(run->call, run->error));
    TRY(project(self));
    double error = review(&self->pencil, run->problem.clusters, known, iteration);
    if (error <= CONVERGED || iteration == MOST_ITERATIONS) {
      science_count(run->task, "eigen_iterations", iteration);
      if (!(error <= CONVERGED))
        science_warn(run->task,
                     "the eigenvectors of %s did not converge in %d iterations, so the clusters may be wrong: "
                     "their error is %.1e, and should be %.0e",
                     run->task->origin, MOST_ITERATIONS, error, CONVERGED);
      return LEVADA_OK;
    }
    if (!spectral_ritz(&self->pencil))
      return levada_fail(run->error, LEVADA_FAILED, "the eigensolver broke down on %s in iteration %zu",
                         run->task->origin, iteration);
    TRY(write_coefficients(self));
    TRY(run->backend->combine(run, &self->basis));
    size_t vectors = self->basis.images;
    self->basis.images = self->basis.vectors;
    self->basis.vectors = vectors;
  }
}

levada_status spectral_embed(spectral_run *run, const spectral_sparse *graph, const int32_t *components, size_t count,
                             float *embedding) {
  const spectral_problem *problem = &run->problem;
  solver self = {run};
  TRY(prepare(&self, graph));
  TRY(start(&self, components, count));
  TRY(iterate(&self, count));
  TRY(run->backend->read(run, self.block, self.basis.vectors, self.block_bytes));
  // The degrees add up to the square of this, so each coordinate has a mean square near 1.
  double scale = sqrt(2 * (double)(problem->points * problem->others));
  for (size_t i = 0; i < problem->points; i++)
    for (size_t c = 0; c < problem->clusters; c++)
      embedding[c * problem->leaves * SPECTRAL_LEAF + i] = (float)(scale * self.block[i * problem->width + c]);
  return LEVADA_OK;
}
