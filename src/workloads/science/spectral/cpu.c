// The backend of spectral clustering for a team of cores.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/science/spectral/steps.h"
#include "workloads/science/spectral/vectors.h"

#include <stdlib.h>

enum { ROWS_PER_TILE = 1024, LEAVES_PER_PHASE = 256 };

typedef struct backend {
  cpu_isa isa;
  char *workspace;
  size_t workspace_bytes;
  int32_t *labels; // [starts][places]
} backend;

// What the tiles of a phase share.
typedef struct phase {
  const spectral_run *run;
  const void *subject;
  size_t first;
} phase;

static char *workspace(const spectral_run *run) { return ((const backend *)run->state)->workspace; }

static void search_tile(void *context, size_t tile) {
  const phase *self = context;
  SIMD_PICK(spectral_geometry, self->run->isa)->search_leaf(self->subject, self->first + tile);
}

levada_status spectral_search(spectral_run *run, const spectral_tree *tree, const float *queries, size_t count,
                              int32_t *nearest, float **out_squares) {
  size_t leaves = run->problem.leaves;
  *out_squares = spectral_take(run, leaves * SPECTRAL_LEAF * count, sizeof(float));
  if (!*out_squares) return LEVADA_NO_MEMORY;
  spectral_query query = {&run->problem, tree, queries, count, nearest, *out_squares};
  for (size_t first = 0; first < leaves; first += LEAVES_PER_PHASE) {
    TRY(science_go_on(run->call, run->error));
    spectral_spread(run, size_min(LEAVES_PER_PHASE, leaves - first), search_tile, &(phase){run, &query, first});
  }
  return LEVADA_OK;
}

static levada_status search(spectral_run *run, const spectral_tree *tree, int32_t *nearest) {
  float *squares = NULL;
  return spectral_search(run, tree, tree->points, run->problem.others, nearest, &squares);
}

static levada_status reserve(spectral_run *run, size_t size_bytes) {
  backend *self = run->state;
  if (size_bytes <= self->workspace_bytes) return LEVADA_OK;
  free(self->workspace);
  self->workspace = aligned_alloc(SIMD_MOST_BYTES, round_up(size_bytes, SIMD_MOST_BYTES));
  self->workspace_bytes = self->workspace ? size_bytes : 0;
  return self->workspace ? LEVADA_OK : fail_memory(run->error, run->task->what);
}

static levada_status write_workspace(spectral_run *run, size_t to, const void *from, size_t size_bytes) {
  memcpy(workspace(run) + to, from, size_bytes);
  return LEVADA_OK;
}

static levada_status read_workspace(spectral_run *run, void *to, size_t from, size_t size_bytes) {
  memcpy(to, workspace(run) + from, size_bytes);
  return LEVADA_OK;
}

static void multiply_tile(void *context, size_t tile) {
  const spectral_run *run = ((const phase *)context)->run;
  const spectral_product *product = ((const phase *)context)->subject;
  SIMD_PICK(spectral_algebra, run->isa)
      ->multiply(workspace(run), product, run->problem.width, tile * ROWS_PER_TILE,
                 size_min((tile + 1) * ROWS_PER_TILE, product->matrix->rows));
}

static levada_status multiply(spectral_run *run, const spectral_product *product) {
  spectral_spread(run, divide_up(product->matrix->rows, ROWS_PER_TILE), multiply_tile, &(phase){run, product});
  return LEVADA_OK;
}

static size_t sum_count(const spectral_problem *problem) { return 18 * problem->width * problem->width; }

static void project_chunk(void *context, size_t chunk) {
  const spectral_run *run = ((const phase *)context)->run;
  const spectral_basis *basis = ((const phase *)context)->subject;
  size_t points = run->problem.points;
  double *sums = (void *)(workspace(run) + basis->sums);
  SIMD_PICK(spectral_algebra, run->isa)
      ->project(workspace(run), &run->problem, basis, points * chunk / basis->chunks,
                points * (chunk + 1) / basis->chunks, sums + chunk * sum_count(&run->problem));
}

static levada_status project(spectral_run *run, const spectral_basis *basis) {
  spectral_spread(run, basis->chunks, project_chunk, &(phase){run, basis});
  double *sums = (void *)(workspace(run) + basis->sums);
  size_t count = sum_count(&run->problem);
  for (size_t chunk = 1; chunk < basis->chunks; chunk++)
    for (size_t i = 0; i < count; i++) sums[i] += sums[chunk * count + i];
  return LEVADA_OK;
}

static void combine_tile(void *context, size_t tile) {
  const spectral_run *run = ((const phase *)context)->run;
  SIMD_PICK(spectral_algebra, run->isa)
      ->combine(workspace(run), &run->problem, ((const phase *)context)->subject, tile * ROWS_PER_TILE,
                size_min((tile + 1) * ROWS_PER_TILE, run->problem.points));
}

static levada_status combine(spectral_run *run, const spectral_basis *basis) {
  spectral_spread(run, divide_up(run->problem.points, ROWS_PER_TILE), combine_tile, &(phase){run, basis});
  return LEVADA_OK;
}

typedef struct lloyd {
  const spectral_run *run;
  const spectral_means *means;
  int32_t *labels;
  double *sums;
  bool still[SPECTRAL_STARTS];
} lloyd;

// A centre that has no points stays where it is.
static void take_lap(void *context, size_t index) {
  lloyd *self = context;
  if (self->still[index]) return;
  const spectral_problem *problem = &self->run->problem;
  size_t clusters = problem->clusters;
  float *centres = self->means->centres + index * clusters * clusters;
  double *merits = self->means->merits + index * clusters * clusters, moved = 0;
  spectral_start start = {self->means->embedding, centres, self->labels + index * problem->leaves * SPECTRAL_LEAF,
                          self->sums + index * clusters * (clusters + 1)};
  SIMD_PICK(spectral_geometry, self->run->isa)->assign(problem, &start);
  for (size_t i = 0; i < clusters * clusters; i++) {
    const double *sums = start.sums + i / clusters * (clusters + 1);
    double count = sums[clusters], centre = count > 0 ? sums[i % clusters] / count : centres[i];
    moved += (centre - centres[i]) * (centre - centres[i]);
    centres[i] = (float)centre;
    merits[i] = count * centre * centre;
  }
  self->still[index] = moved <= SPECTRAL_STILL;
}

static levada_status settle(spectral_run *run, spectral_means *means) {
  size_t clusters = run->problem.clusters, labels = SPECTRAL_STARTS * run->problem.leaves * SPECTRAL_LEAF;
  lloyd self = {run, means, spectral_take(run, labels, sizeof(int32_t)),
                spectral_take(run, SPECTRAL_STARTS * clusters * (clusters + 1), sizeof(double))};
  if (!self.labels || !self.sums) return LEVADA_NO_MEMORY;
  ((backend *)run->state)->labels = memset(self.labels, 0xff, labels * sizeof(int32_t));
  for (; means->laps < SPECTRAL_LAPS && memchr(self.still, false, sizeof self.still); means->laps++) {
    TRY(science_go_on(run->call, run->error));
    spectral_spread(run, SPECTRAL_STARTS, take_lap, &self);
  }
  return LEVADA_OK;
}

static levada_status fetch_labels(spectral_run *run, size_t start, int32_t *labels) {
  const backend *self = run->state;
  memcpy(labels, self->labels + start * run->problem.leaves * SPECTRAL_LEAF, run->problem.points * sizeof *labels);
  return LEVADA_OK;
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  (void)task, (void)error;
  ((backend *)state)->isa = site->isa;
  return LEVADA_OK;
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  static const spectral_backend operations = {search,  reserve, write_workspace, read_workspace, multiply,
                                              project, combine, settle,          fetch_labels};
  spectral_run run = {
      *(const spectral_problem *)task->problem, task, call, &operations, state, ((backend *)state)->isa, true, error};
  return spectral_cluster(&run, call->in, call->out);
}

static void deinit(void *state) { free(((backend *)state)->workspace); }

const science_variant spectral_on_cpu = {sizeof(backend), init, fire, NULL, deinit};
