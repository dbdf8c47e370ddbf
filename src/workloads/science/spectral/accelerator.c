// The backend of spectral clustering for an accelerator.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/science/kit.h"
#include "workloads/science/spectral/spectral.h"

#include <stdlib.h>

extern const char embedded_spectral_cl[];

enum { THREADS = 256, SMALL_BLOCK = 64 }; // The second is for kernels with few threads, to reach every multiprocessor.

// As in spectral.cl.
typedef struct lloyd {
  int32_t again, laps, still[SPECTRAL_STARTS];
} lloyd;

typedef struct backend {
  spectral_problem problem;
  size_t places, coordinates; // In the leaves, and of all starts' centres.
  science_kit *kit;
  cpu_isa isa;
  levada_memory points, boxes, squares, nearest, lloyd, embedding, centres, labels, merits, moves;
  device_loop *loop;
  levada_buffer *workspace; // Its size depends on the data, so it is not the kit's.
  size_t workspace_bytes;
  double *host_points;
  int32_t *host_labels;
} backend;

static size_t box_bytes(const spectral_problem *problem) { return 4 * problem->span * problem->axes * sizeof(float); }

static levada_status search(spectral_run *run, const spectral_tree *tree, int32_t *nearest) {
  const backend *self = run->state;
  const spectral_problem *problem = &self->problem;
  TRY(levada_memory_write(self->points, tree->points, self->places * problem->axes * sizeof(float), run->error));
  TRY(levada_memory_write(self->boxes, tree->boxes, box_bytes(problem), run->error));
  TRY(KIT_LAUNCH(self->kit, "spectral_search", divide_up(problem->points, SMALL_BLOCK), SMALL_BLOCK, run->error,
                 {self->points}, {self->boxes}, {self->squares}, {self->nearest}, KIT_VALUE(int, problem->points),
                 KIT_VALUE(int, problem->axes), KIT_VALUE(int, problem->others), KIT_VALUE(int, problem->span)));
  return levada_memory_read(nearest, self->nearest, self->places * problem->others * sizeof *nearest, run->error);
}

static levada_status reserve(spectral_run *run, size_t size_bytes) {
  backend *self = run->state;
  if (size_bytes <= self->workspace_bytes) return LEVADA_OK;
  levada_buffer_destroy(self->workspace);
  self->workspace = NULL;
  self->workspace_bytes = 0;
  TRY(levada_buffer_create(self->kit->device, size_bytes, &self->workspace, run->error));
  self->workspace_bytes = size_bytes;
  return LEVADA_OK;
}

static levada_memory at(const backend *self, size_t offset_bytes) {
  return (levada_memory){self->workspace, offset_bytes};
}

static levada_status write_workspace(spectral_run *run, size_t to, const void *from, size_t size_bytes) {
  return levada_memory_write(at(run->state, to), from, size_bytes, run->error);
}

static levada_status read_workspace(spectral_run *run, void *to, size_t from, size_t size_bytes) {
  return levada_memory_read(to, at(run->state, from), size_bytes, run->error);
}

static levada_status multiply(spectral_run *run, const spectral_product *product) {
  const backend *self = run->state;
  const spectral_matrix *matrix = product->matrix;
  return KIT_LAUNCH(self->kit, "spectral_multiply", divide_up(matrix->rows * self->problem.width, THREADS), THREADS,
                    run->error, {at(self, matrix->starts)}, {at(self, matrix->columns)}, {at(self, matrix->weights)},
                    {at(self, matrix->scales)}, {at(self, product->out)}, {at(self, product->x)},
                    {at(self, product->y)}, {at(self, product->shifts)}, KIT_VALUE(int, matrix->rows),
                    KIT_VALUE(int, self->problem.width), KIT_VALUE(int, product->shifted),
                    KIT_VALUE(double, product->matrix_factor), KIT_VALUE(double, product->x_factor),
                    KIT_VALUE(double, product->y_factor));
}

static levada_status project(spectral_run *run, const spectral_basis *basis) {
  const backend *self = run->state;
  size_t square = 9 * self->problem.width * self->problem.width;
  TRY(KIT_LAUNCH(self->kit, "spectral_project", divide_up(basis->chunks * square / 4, SMALL_BLOCK), SMALL_BLOCK,
                 run->error, {at(self, basis->vectors)}, {at(self, basis->images)}, {at(self, basis->degrees)},
                 {at(self, basis->sums)}, KIT_VALUE(int, self->problem.points), KIT_VALUE(int, self->problem.width),
                 KIT_VALUE(int, basis->chunks)));
  return KIT_LAUNCH(self->kit, "spectral_gather", divide_up(2 * square, SMALL_BLOCK), SMALL_BLOCK, run->error,
                    {at(self, basis->sums)}, KIT_VALUE(int, 2 * square), KIT_VALUE(int, basis->chunks));
}

static levada_status combine(spectral_run *run, const spectral_basis *basis) {
  const backend *self = run->state;
  return KIT_LAUNCH(self->kit, "spectral_combine", divide_up(self->problem.points * self->problem.width, THREADS),
                    THREADS, run->error, {at(self, basis->vectors)}, {at(self, basis->coefficients)},
                    {at(self, basis->images)}, KIT_VALUE(int, self->problem.points),
                    KIT_VALUE(int, self->problem.width));
}

static levada_status queue_lap(void *context, levada_error *error) {
  const backend *self = context;
  levada_argument places = KIT_VALUE(int, self->places), clusters = KIT_VALUE(int, self->problem.clusters);
  TRY(KIT_LAUNCH(self->kit, "spectral_assign", divide_up(SPECTRAL_STARTS * self->places, THREADS), THREADS, error,
                 {self->lloyd}, {self->embedding}, {self->centres}, {self->labels}, places, clusters));
  TRY(KIT_LAUNCH(self->kit, "spectral_recentre", self->coordinates, THREADS, error, {self->lloyd}, {self->embedding},
                 {self->labels}, {self->centres}, {self->merits}, {self->moves}, KIT_VALUE(int, self->problem.points),
                 places, clusters));
  return KIT_LAUNCH(self->kit, "spectral_review", 1, THREADS, error, {self->lloyd}, {self->moves}, clusters);
}

static levada_status settle(spectral_run *run, spectral_means *means) {
  const backend *self = run->state;
  lloyd state = {0};
  TRY(levada_memory_write(self->lloyd, &state, sizeof state, run->error));
  TRY(levada_memory_write(self->embedding, means->embedding, self->problem.clusters * self->places * sizeof(float),
                          run->error));
  TRY(levada_memory_write(self->centres, means->centres, self->coordinates * sizeof(float), run->error));
  TRY(device_loop_run(self->loop, run->error));
  TRY(levada_memory_read(&state, self->lloyd, sizeof state, run->error));
  means->laps = (size_t)state.laps;
  return levada_memory_read(means->merits, self->merits, self->coordinates * sizeof(double), run->error);
}

static levada_status fetch_labels(spectral_run *run, size_t start, int32_t *labels) {
  const backend *self = run->state;
  return levada_memory_read(labels, memory_after(self->labels, start * self->places * sizeof *labels),
                            self->problem.points * sizeof *labels, run->error);
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  backend *self = state;
  const spectral_problem *problem = task->problem;
  *self = (backend){*problem, problem->leaves * SPECTRAL_LEAF, SPECTRAL_STARTS * problem->clusters * problem->clusters,
                    site->kit};
  TRY(cpu_isa_choose(&self->isa, error));
  self->host_points = calloc(problem->points * problem->axes, sizeof(double));
  self->host_labels = calloc(problem->points, sizeof(int32_t));
  if (!self->host_points || !self->host_labels) return fail_memory(error, task->what);
  const device_info *info = device_describe(self->kit->device);
  if (!info->doubles)
    return levada_fail(error, LEVADA_DEVICE, "%s has no double precision, which spectral-cluster needs", info->name);
  TRY(kit_build(self->kit, (const char *[]){embedded_spectral_cl, NULL}, error,
                "#define THREADS %d\n#define LEAF %d\n#define STARTS %d\n#define LAPS %d\n#define STILL %g\n", THREADS,
                SPECTRAL_LEAF, SPECTRAL_STARTS, SPECTRAL_LAPS, SPECTRAL_STILL));
  const struct {
    levada_memory *memory;
    size_t size_bytes;
  } buffers[] = {{&self->points, self->places * problem->axes * sizeof(float)},
                 {&self->boxes, box_bytes(problem)},
                 {&self->squares, self->places * problem->others * sizeof(float)},
                 {&self->nearest, self->places * problem->others * sizeof(int32_t)},
                 {&self->lloyd, sizeof(lloyd)},
                 {&self->embedding, problem->clusters * self->places * sizeof(float)},
                 {&self->centres, self->coordinates * sizeof(float)},
                 {&self->labels, SPECTRAL_STARTS * self->places * sizeof(int32_t)},
                 {&self->merits, self->coordinates * sizeof(double)},
                 {&self->moves, self->coordinates * sizeof(double)}};
  for (size_t i = 0; i < COUNT_OF(buffers); i++)
    TRY(kit_buffer(self->kit, NULL, buffers[i].size_bytes, buffers[i].memory, error));
  return kit_loop(self->kit, queue_lap, self, self->lloyd, &self->loop, error);
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  static const spectral_backend operations = {search,  reserve, write_workspace, read_workspace, multiply,
                                              project, combine, settle,          fetch_labels};
  backend *self = state;
  size_t points = self->problem.points;
  spectral_run run = {self->problem, task, call, &operations, self, self->isa, false, error};
  TRY(levada_memory_read(self->host_points, call->in_memory, points * self->problem.axes * sizeof(double), error));
  TRY(spectral_cluster(&run, self->host_points, self->host_labels));
  return levada_memory_write(call->out_memory, self->host_labels, points * sizeof(int32_t), error);
}

static void deinit(void *state) {
  backend *self = state;
  levada_buffer_destroy(self->workspace);
  free(self->host_points);
  free(self->host_labels);
}

const science_variant spectral_on_accelerator = {sizeof(backend), init, fire, NULL, deinit};
