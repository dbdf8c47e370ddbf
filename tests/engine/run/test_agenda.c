// Dynamic actors that float between the workers.
#include "engine/base/error.h"
#include "engine/run/network.h"
#include "engine/run/runtime.h"

#include <sched.h>

static const size_t core_counts[] = {1, 2, 5, 16};

static levada_status run(levada_job *job) { return levada_job_run(job, 0, LEVADA_UNTIL_END, &failure); }

static levada_outcome stir_statically(levada_firing *firing) {
  const node *self = firing->state;
  const uint32_t *in = firing->ports[0].data;
  for (size_t i = 0; i < firing->count; i++) ((uint32_t *)firing->ports[1].data)[i] = stir(in[i], self->rounds);
  return LEVADA_FIRED;
}

static const levada_actor_type stirrer =
    TYPE("stirrer", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1)), .cpu = VARIANT(stir_statically));
static const levada_actor_type bound_passer = TYPE("bound", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1)),
                                                   .traits = NODE_TRAITS | LEVADA_CALLER_THREAD, VARIANT(pass_on));

static void test_uneven_chain_keeps_its_tokens_in_order(void **state) {
  (void)state;
  enum { ACTORS = 150, TOKENS = 50000 };
  unsigned rounds = 0;
  for (size_t a = 1; a < ACTORS - 1; a++) rounds += a % 37 == 3 ? 20 : 1;
  uint32_t expected = 0;
  for (uint32_t i = 0; i < TOKENS; i++) expected = digest_with(expected, stir(i, rounds));
  for (size_t c = 0; c < COUNT_OF(core_counts); c++) {
    node nodes[ACTORS] = {{TOKENS}};
    levada_graph *graph = new_graph();
    append(graph, &giver, nodes);
    for (size_t a = 1; a < ACTORS - 1; a++) {
      nodes[a].rounds = a % 37 == 3 ? 20 : 1;
      append(graph, a % 50 == 7 ? &stirrer : a == 90 ? &bound_passer : &passer, &nodes[a]);
    }
    append(graph, &taker, &nodes[ACTORS - 1]);
    levada_job *job = create_on_cores(graph, core_counts[c], false);
    ASSERT_OK(run(job));
    assert_int_equal(nodes[ACTORS - 1].count, TOKENS);
    assert_int_equal(nodes[ACTORS - 1].digest, expected);
    destroy(job, graph);
  }
}

// Its loop never ends, so the run stalls once the source is spent.
static void test_tight_loop_stalls_only_at_its_end(void **state) {
  (void)state;
  enum { TOKENS = 20000 };
  uint32_t expected = 0;
  for (uint32_t i = 0, back = 0; i < TOKENS; i++) expected = digest_with(expected, back = stir(i + back, 3));
  for (size_t c = 0; c < COUNT_OF(core_counts); c++) {
    node nodes[6] = {{TOKENS}, {0}, {.rounds = 1}, {.rounds = 1}, {.rounds = 1}};
    levada_graph *graph = new_graph();
    for (size_t a = 0; a < 6; a++) append(graph, !a ? &giver : a == 1 ? &adder : a == 5 ? &taker : &passer, &nodes[a]);
    join(graph, "n4.out", "n1.back");
    ASSERT_OK(levada_graph_prime(graph, "n4.out", NULL, 1, &failure));
    levada_job *job = create_on_cores(graph, core_counts[c], false);
    for (size_t runs = 0; runs < 2; runs++) {
      assert_int_equal(run(job), LEVADA_STALLED);
      assert_non_null(strstr(failure.message, "'n1' is starved, channel 'n0.out' holds 0 and has ended"));
      assert_int_equal(nodes[5].count, TOKENS + 1);
      assert_int_equal(nodes[5].digest, expected);
    }
    destroy(job, graph);
  }
}

typedef struct meeting {
  node node;
  atomic_uint *arrived;
  pthread_t thread;
  bool wandered;
} meeting;

// The first call that has tokens waits until the other actor is in such a call too.
static levada_outcome meet(levada_firing *firing) {
  meeting *self = firing->state;
  if (firing->ports->count && !self->node.count) {
    atomic_fetch_add(self->arrived, 1);
    for (uint64_t end_ns = clock_ns() + 20000000000U; atomic_load(self->arrived) < 2; sched_yield())
      if (clock_ns() > end_ns) return LEVADA_ERROR;
  }
  return take_in(firing);
}

// The other workers are asleep by the time that there are tokens.
static levada_outcome give_late(levada_firing *firing) {
  nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
  return give(firing);
}

static const levada_actor_type meeter =
    TYPE("meeter", .ports = PORTS(INPUT("in", 1)), .traits = NODE_TRAITS, VARIANT(meet));
static const levada_actor_type late_giver =
    TYPE("late", .ports = PORTS(OUTPUT("out", 1)), .traits = NODE_TRAITS, VARIANT(give_late));

static void test_sleeping_worker_takes_over_from_a_busy_one(void **state) {
  (void)state;
  atomic_uint arrived = 0;
  meeting one = {.arrived = &arrived}, other = one;
  levada_graph *graph = new_graph();
  append(graph, &late_giver, &(node){100});
  append(graph, &meeter, &one);
  add(graph, "other", &meeter, &other);
  join(graph, "n0.out", "other.in");
  levada_job *job = create_on_cores(graph, 2, false);
  ASSERT_OK(run(job));
  assert_int_equal(one.node.count + other.node.count, 200);
  destroy(job, graph);
}

static levada_outcome pass_and_note_thread(levada_firing *firing) {
  meeting *self = firing->state;
  self->wandered |= self->node.count && !pthread_equal(self->thread, pthread_self());
  self->thread = pthread_self();
  return pass_on(firing);
}

static const levada_actor_type noter = TYPE("noter", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1)),
                                            .traits = NODE_TRAITS, VARIANT(pass_and_note_thread));

static void test_fixed_plan_keeps_each_actor_on_its_worker(void **state) {
  (void)state;
  meeting stops[4] = {{{.rounds = 30}}, {{.rounds = 30}}};
  node source = {300000}, sink = {0};
  levada_graph *graph = new_graph();
  append(graph, &giver, &source);
  for (size_t a = 0; a < 4; a++) append(graph, &noter, &stops[a]);
  append(graph, &taker, &sink);
  levada_job *job = create_on_cores(graph, 2, true);
  ASSERT_OK(run(job));
  for (size_t a = 0; a < 4; a++) {
    assert_false(stops[a].wandered);
    assert_int_equal(pthread_equal(stops[a].thread, pthread_self()) != 0, a < 2);
  }
  destroy(job, graph);
}

static levada_outcome take_all_at_once(levada_firing *firing) {
  return firing->ports->ended ? take_in(firing) : LEVADA_STARVED;
}

static const levada_actor_type hoarder =
    TYPE("hoarder", .ports = PORTS(INPUT("in", 1)), .traits = NODE_TRAITS, VARIANT(take_all_at_once));

static void test_actor_that_needs_more_than_it_declared_sees_the_whole_ring(void **state) {
  (void)state;
  node source = {0}, sink = {0};
  levada_graph *graph = new_graph();
  append(graph, &giver, &source);
  append(graph, &hoarder, &sink);
  levada_job *job = create_on_cores(graph, 2, false);
  source.limit = job->channels[0].ring->capacity;
  ASSERT_OK(run(job));
  assert_int_equal(sink.count, source.limit);
  destroy(job, graph);
}

static levada_outcome fail_later(levada_firing *firing) {
  if (((node *)firing->state)->count < 100000) return pass_on(firing);
  levada_fail(firing->error, LEVADA_FAILED, "worn out");
  return LEVADA_ERROR;
}

static levada_outcome stop_later(levada_firing *firing) {
  node *self = firing->state;
  size_t before = self->count;
  levada_outcome outcome = pass_on(firing);
  if (before < 100000 && self->count >= 100000) job_actor_stop(firing->actor);
  return outcome;
}

static void test_failure_and_stop_end_the_run(void **state) {
  (void)state;
  for (size_t i = 0; i < 2 * COUNT_OF(core_counts); i++) {
    bool fails = i % 2;
    const levada_actor_type spoiler =
        TYPE("spoiler", .ports = passer.ports, .traits = NODE_TRAITS, VARIANT(fails ? fail_later : stop_later));
    node nodes[8] = {{SIZE_MAX}, [7] = {400000}};
    levada_graph *graph = new_graph();
    for (size_t a = 0; a < 8; a++)
      append(graph, !a ? &giver : a == 5 ? &spoiler : a == 7 ? &taker : &passer, &nodes[a]);
    levada_job *job = create_on_cores(graph, core_counts[i / 2], false);
    assert_int_equal(run(job), fails ? LEVADA_FAILED : LEVADA_INTERRUPTED);
    assert_string_equal(failure.message, fails ? "worn out" : "the run was interrupted");
    if (!fails) ASSERT_OK(run(job)); // The sink's end reaches the endless source.
    assert_int_equal(nodes[7].count == 400000, !fails);
    destroy(job, graph);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_uneven_chain_keeps_its_tokens_in_order),
      cmocka_unit_test(test_tight_loop_stalls_only_at_its_end),
      cmocka_unit_test(test_sleeping_worker_takes_over_from_a_busy_one),
      cmocka_unit_test(test_fixed_plan_keeps_each_actor_on_its_worker),
      cmocka_unit_test(test_actor_that_needs_more_than_it_declared_sees_the_whole_ring),
      cmocka_unit_test(test_failure_and_stop_end_the_run),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
