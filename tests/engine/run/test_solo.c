#include "engine/run/solo.h"
#include "engine/run/support.h"

#include <pthread.h>
#include <sched.h>

// The time that `runs` runs take, each 1 ms alone or `together_ns` on all the workers.
static double play(solo *state, size_t runs, double together_ns) {
  double total_ns = 0;
  while (runs--) {
    double run_ns = solo_wanted(state) ? 1e6 : together_ns;
    solo_observe(state, run_ns, 1e6);
    total_ns += run_ns;
  }
  return total_ns;
}

static void it_follows_a_core_that_comes_and_goes(void **state) {
  (void)state;
  solo policy = {0};
  assert_true(play(&policy, 10000, 0.55e6) == 10000 * 0.55e6);
  assert_true(play(&policy, 10000, 20e6) < 1.03 * 10000 * 1e6);
  play(&policy, 5001, 0.55e6);
  assert_true(play(&policy, 10000, 0.55e6) == 10000 * 0.55e6);
}

typedef struct player {
  pthread_t caller;
  size_t with_caller;
  uint32_t last;
} player;

static levada_outcome count_on(levada_firing *firing) {
  player *self = firing->state;
  self->with_caller += pthread_equal(pthread_self(), self->caller) != 0;
  self->last = *(uint32_t *)firing->ports[1].data = *(const uint32_t *)firing->ports[0].data + 1;
  return LEVADA_FIRED;
}

// On one core, each worker spins in vain while the other has the token.
static void workers_that_share_a_core_give_way_to_the_caller(void **state) {
  (void)state;
  enum { RUNS = 20, ITERATIONS = 100 };
  cpu_set_t all, one;
  assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  const levada_actor_type type = TYPE("player", "", PORTS(INPUT("in", 1), OUTPUT("out", 1)), .cpu = VARIANT(count_on));
  player near = {pthread_self()}, far = near;
  levada_graph *graph = new_graph();
  add(graph, "near", &type, &near);
  add(graph, "far", &type, &far);
  join(graph, "near.out", "far.in");
  join(graph, "far.out", "near.in");
  ASSERT_OK(levada_graph_prime(graph, "far.out", NULL, 1, &failure));
  levada_job *job = NULL;
  plan placed;
  ASSERT_OK(plan_allocate(&placed, graph, &failure));
  placed.actors[0] = (plan_actor){.team = 1};
  placed.actors[1] = (plan_actor){.worker = 1, .team = 1};
  placed.cores = 2;
  ASSERT_OK(job_create_planned(graph, &placed, NULL, &job, &failure));
  for (size_t run = 0; run < RUNS; run++) ASSERT_OK(levada_job_run(job, 0, ITERATIONS, &failure));
  destroy(job, graph);
  assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
  assert_int_equal(far.last, 2 * RUNS * ITERATIONS);
  assert_in_range(far.with_caller, ITERATIONS, (RUNS - 1) * ITERATIONS);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(it_follows_a_core_that_comes_and_goes),
                                     cmocka_unit_test(workers_that_share_a_core_give_way_to_the_caller)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
