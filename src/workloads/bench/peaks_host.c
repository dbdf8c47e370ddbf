// The host's peaks, measured by an actor whose team has all the cores.
#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/plan/plan.h"
#include "engine/run/job.h"
#include "workloads/bench/peaks.h"
#include "workloads/science/simd.h"

#include <math.h>
#include <stdatomic.h>

SIMD_DECLARE(peak_loops, peak_loops);

enum { TILE_BYTES = 1 << 20, BYTES_A_CORE = 32 << 20, LEAST_BYTES = 256 << 20, ROUNDS = 40000, TILES_A_CORE = 32 };
enum { TURNS = 4, LEAST_NS = 40000000 };

typedef struct probe {
  const peak_loops *loops;
  size_t cores, tiles;
  levada_buffer *buffers[2];
  bool doubles;
  atomic_bool wrong;
  peaks found;
} probe;

static float *tile_of(const probe *self, size_t buffer, size_t tile) {
  return (float *)((char *)levada_buffer_data(self->buffers[buffer]) + tile * TILE_BYTES);
}

static void fill(void *context, size_t tile) {
  for (float *at = tile_of(context, 1, tile), *end = at + TILE_BYTES / sizeof *at; at < end; at++) *at = 1;
}

static void copy(void *context, size_t tile) {
  memcpy(tile_of(context, 0, tile), tile_of(context, 1, tile), TILE_BYTES);
}

static void triad(void *context, size_t tile) {
  const probe *self = context;
  self->loops->triad(tile_of(self, 0, tile), tile_of(self, 1, tile), TILE_BYTES / sizeof(float));
}

// Every chain settles at 2.
static void compute(void *context, size_t tile) {
  (void)tile;
  probe *self = context;
  if (self->loops->chains[self->doubles](0.5, ROUNDS) != 2) atomic_store(&self->wrong, true);
}

// Returns the tiles a second of the best lap.
static double best_rate(probe *self, levada_actor *actor, levada_task *task, size_t tiles, size_t *out_laps) {
  double best = 0;
  *out_laps = 0;
  for (uint64_t end_ns = clock_ns() + LEAST_NS; !*out_laps || clock_ns() < end_ns; ++*out_laps) {
    uint64_t begin_ns = clock_ns();
    levada_actor_parallel(actor, tiles, task, self);
    best = fmax(best, 1e9 * (double)tiles / (double)(clock_ns() - begin_ns + 1));
  }
  return best;
}

// The measures take turns, so that a busy moment spoils none of them for good.
static void take_turn(probe *self, levada_actor *actor) {
  peaks *best = &self->found;
  size_t laps = 0, tiles = self->cores * TILES_A_CORE;
  best->bytes = fmax(best->bytes, 2.0 * TILE_BYTES * best_rate(self, actor, copy, self->tiles, &laps));
  best->bytes = fmax(best->bytes, 3.0 * TILE_BYTES * best_rate(self, actor, triad, self->tiles, &laps));
  if (tile_of(self, 0, self->tiles)[-1] != (float)(1 + 3 * laps)) atomic_store(&self->wrong, true);
  double operations = 2.0 * ROUNDS * (double)self->loops->chain_bytes / sizeof(float);
  self->doubles = false;
  best->float32 = fmax(best->float32, operations * best_rate(self, actor, compute, tiles, &laps));
  self->doubles = true;
  best->float64 = fmax(best->float64, operations / 2 * best_rate(self, actor, compute, tiles, &laps));
}

static levada_status measure(probe *self, levada_actor *actor, levada_error *error) {
  self->tiles = size_min(size_max(self->cores * BYTES_A_CORE, LEAST_BYTES), cpu_memory_bytes() / 8) / TILE_BYTES;
  for (size_t i = 0; i < COUNT_OF(self->buffers); i++)
    TRY(levada_buffer_create(levada_actor_device(actor), self->tiles * TILE_BYTES, &self->buffers[i], error));
  levada_actor_parallel(actor, self->tiles, fill, self);
  for (size_t turn = 0; turn < TURNS; turn++) take_turn(self, actor);
  return atomic_load(&self->wrong) ? levada_fail(error, LEVADA_FAILED, "its result is wrong") : LEVADA_OK;
}

static levada_outcome fire(levada_firing *firing) {
  return measure(firing->state, firing->actor, firing->error) == LEVADA_OK ? LEVADA_FIRED : LEVADA_ERROR;
}

static levada_status run(probe *self, levada_graph *graph, const levada_settings *options, levada_job **job,
                         levada_error *error) {
  static const levada_variant variant = {sizeof variant, fire};
  static const levada_port ports[] = {{"out", LEVADA_OUTPUT, {LEVADA_U32}, {1}}, {0}};
  static const levada_actor_type type = {sizeof type, "peaks", .ports = ports, .traits = LEVADA_TEAM, .cpu = &variant};
  TRY(levada_graph_add(graph, "peaks", &type, NULL, self, error));
  TRY(job_check_graph(graph, error));
  plan placed;
  levada_status status = plan_init(&placed, graph, options, cpu_cores(), error);
  placed.fixed = true;
  placed.requested = (device_address){DEVICE_CPU};
  self->cores = placed.cores;
  if (status == LEVADA_OK) status = job_create_planned(graph, &placed, NULL, job, error);
  plan_deinit(&placed);
  return status == LEVADA_OK ? levada_job_run(*job, 0, 1, error) : status;
}

levada_status peaks_of_host(const levada_settings *options, peaks *out_peaks, levada_error *error) {
  cpu_isa isa = ISA_SCALAR;
  TRY(cpu_isa_choose(&isa, error));
  probe self = {SIMD_PICK(peak_loops, isa)};
  levada_graph *graph = NULL;
  levada_job *job = NULL;
  TRY(levada_graph_create(1, &graph, error));
  levada_status status = run(&self, graph, options, &job, error);
  for (size_t i = 0; i < COUNT_OF(self.buffers); i++) levada_buffer_destroy(self.buffers[i]);
  levada_job_destroy(job);
  levada_graph_destroy(graph);
  *out_peaks = self.found;
  return status;
}
