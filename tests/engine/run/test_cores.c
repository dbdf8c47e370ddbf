// Workers that share a job's cores.
#include "engine/run/runtime.h"
#include "engine/run/support.h"

#include <sched.h>
#include <time.h>

// What the tiles of both actors of a pair have seen.
typedef struct census {
  atomic_uint running, peak;
  atomic_uint tiles;
} census;

typedef struct part {
  census *all;
  size_t tiles;
  unsigned quorum; // Tiles wait until so many have begun, which takes as many threads.
  long sleep_ns;
  atomic_uint arrived, running, peak;
} part;

static void enter(atomic_uint *running, atomic_uint *peak) {
  unsigned now = atomic_fetch_add(running, 1) + 1, seen = atomic_load(peak);
  while (now > seen && !atomic_compare_exchange_weak(peak, &seen, now)) continue;
}

static void run_tile(void *context, size_t tile) {
  (void)tile;
  part *self = context;
  enter(&self->all->running, &self->all->peak);
  enter(&self->running, &self->peak);
  atomic_fetch_add(&self->arrived, 1);
  for (uint64_t end_ns = clock_ns() + 5000000000; atomic_load(&self->arrived) < self->quorum && clock_ns() < end_ns;)
    sched_yield();
  if (self->sleep_ns) nanosleep(&(struct timespec){0, self->sleep_ns}, NULL);
  atomic_fetch_add(&self->all->tiles, 1);
  atomic_fetch_sub(&self->running, 1);
  atomic_fetch_sub(&self->all->running, 1);
}

static levada_outcome fire_part(levada_firing *firing) {
  part *self = firing->state;
  for (size_t i = 0; i < firing->count; i++) {
    if (self->quorum) nanosleep(&(struct timespec){0, 20000000}, NULL); // The other threads fall asleep.
    atomic_store(&self->arrived, 0);
    levada_actor_parallel(firing->actor, self->tiles, run_tile, self);
  }
  return LEVADA_FIRED;
}

static const levada_actor_type relay =
    TYPE("relay", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1)), .traits = LEVADA_TEAM, .cpu = VARIANT(fire_part));

// Two actors in a loop that holds `tokens`, each on its own worker.
typedef struct pair {
  census all;
  part parts[2];
  levada_graph *graph;
  levada_job *job;
} pair;

static void start(pair *both, size_t tokens, size_t cores, size_t team, bool fixed, const char *trace_path) {
  both->graph = new_graph();
  both->parts[0].all = both->parts[1].all = &both->all;
  add(both->graph, "a", &relay, &both->parts[0]);
  add(both->graph, "b", &relay, &both->parts[1]);
  join(both->graph, "a.out", "b.in");
  join(both->graph, "b.out", "a.in");
  ASSERT_OK(levada_graph_prime(both->graph, "b.out", NULL, tokens, &failure));
  plan placed;
  ASSERT_OK(plan_init(&placed, both->graph, NULL, cores, &failure));
  placed.fixed = fixed;
  for (size_t a = 0; a < 2; a++) placed.actors[a] = (plan_actor){.worker = a, .team = team};
  ASSERT_OK(job_create_planned(both->graph, &placed, trace_path, &both->job, &failure));
}

// With one token the actors take turns, so each can fill its team only with the other's worker and helpers.
static void a_waiting_worker_lends_its_cores(void **state) {
  (void)state;
  for (unsigned cores = 2; cores <= 4; cores += 2) {
    pair both = {.parts = {{.tiles = cores, .quorum = cores}, {.tiles = 1}}};
    start(&both, 1, cores, cores, true, NULL);
    ASSERT_OK(levada_job_run(both.job, 0, 2, &failure));
    assert_int_equal(both.parts[0].peak, cores);
    destroy(both.job, both.graph);
  }
}

static void no_more_threads_are_busy_than_planned(void **state) {
  (void)state;
  for (unsigned seed = 0; seed < 12; seed++) {
    size_t cores = 2 + seed % 3 * 2, team = 2 + seed / 3 % 2 * 4;
    bool fixed = seed >= 6;
    pair both = {.parts = {{.tiles = 9, .sleep_ns = 1000}, {.tiles = 7, .sleep_ns = 1000}}};
    start(&both, 3, cores, team, fixed, NULL);
    for (int run = 0; run < 4; run++) ASSERT_OK(levada_job_run(both.job, 0, 5, &failure));
    assert_int_equal(both.all.tiles, 20 * 16);
    assert_in_range(both.all.peak, 1, cores);
    if (fixed) assert_true(both.parts[0].peak <= team && both.parts[1].peak <= team);
    destroy(both.job, both.graph);
  }
}

static bool run_until_team(pair *both, size_t actor, size_t size) {
  for (int run = 0, times = 0; run < 500; run++) {
    ASSERT_OK(levada_job_run(both->job, 0, 2, &failure));
    if (both->job->instances[actor].granted == size && ++times == 6) return true;
  }
  return false;
}

// The tiles sleep, so more threads are faster however few cores this machine has.
static void the_slow_stage_gets_the_cores_and_the_trace_shows_it(void **state) {
  (void)state;
  file_path folder = scratch_create(), path = path_in(folder.text, "trace.json");
  pair both = {.parts = {{.tiles = 1}, {.tiles = 8, .sleep_ns = 4000000}}};
  start(&both, 2, 4, 1, false, path.text);
  assert_true(run_until_team(&both, 1, 4));
  both.parts[0].tiles = 8;
  both.parts[0].sleep_ns = 4000000;
  both.parts[1].sleep_ns = 0;
  assert_true(run_until_team(&both, 0, 4));
  ASSERT_OK(levada_job_finish(both.job, &failure));
  destroy(both.job, both.graph);

  const char *const moves[] = {"bottleneck: worker 1", "worker 1: helpers 2", "bottleneck: worker 0",
                               "worker 0: helpers 2"};
  bool found[COUNT_OF(moves)] = {0};
  FILE *stream = fopen(path.text, "r");
  assert_non_null(stream);
  for (char line[400]; fgets(line, sizeof line, stream);)
    for (size_t i = 0; i < COUNT_OF(moves); i++) found[i] |= strstr(line, moves[i]) != NULL;
  fclose(stream);
  for (size_t i = 0; i < COUNT_OF(moves); i++)
    if (!found[i]) fail_msg("the trace lacks '%s'", moves[i]);
  scratch_remove(folder.text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_waiting_worker_lends_its_cores),
      cmocka_unit_test(no_more_threads_are_busy_than_planned),
      cmocka_unit_test(the_slow_stage_gets_the_cores_and_the_trace_shows_it),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
