// What a cluster does without MPI: letters, finding chains, and a paced job, whose leg has a thread of its own.
#include "engine/graph/travel.h"
#include "engine/run/cluster/chain.h"
#include "engine/run/cluster/post.h"
#include "engine/run/planner/brief.h"
#include "engine/run/support.h"

#include <pthread.h>

enum { ITEMS = 500, SENDERS = 3 };

static file_path scratch;

static void test_a_letter_gives_back_its_parts_as_it_grows(void **state) {
  (void)state;
  static uint32_t numbers[5000];
  for (size_t i = 0; i < COUNT_OF(numbers); i++) numbers[i] = (uint32_t)i * 2654435761U;
  letter *mail = letter_create(LETTER_REPLY, 1, 0);
  for (size_t count = 1; count < COUNT_OF(numbers); count *= 3) {
    letter_write_text(mail, "next");
    letter_write(mail, numbers, count * sizeof *numbers);
  }
  for (size_t count = 1; count < COUNT_OF(numbers); count *= 3) {
    assert_string_equal(letter_read_text(mail), "next");
    const void *part = letter_read(mail, count * sizeof *numbers);
    assert_int_equal((uintptr_t)part % LETTER_ALIGNMENT, 0);
    assert_memory_equal(part, numbers, count * sizeof *numbers);
  }
  assert_false(mail->failed);
  assert_null(letter_read(mail, 1));
  assert_true(mail->failed);
  letter_recycle(mail);
}

static void *send_numbers(void *topic) {
  for (size_t i = 0; i < ITEMS; i++) {
    letter *mail = letter_create(LETTER_REPLY, *(uint64_t *)topic, sizeof i);
    letter_write(mail, &i, sizeof i);
    post_send(0, mail);
  }
  return NULL;
}

static void test_each_topic_keeps_its_order(void **state) {
  (void)state;
  pthread_t threads[SENDERS];
  uint64_t topics[SENDERS];
  for (size_t s = 0; s < SENDERS; s++) {
    topics[s] = post_topic();
    assert_int_equal(pthread_create(&threads[s], NULL, send_numbers, &topics[s]), 0);
  }
  for (size_t i = 0; i < (size_t)ITEMS * SENDERS; i++) {
    letter *mail = NULL;
    ASSERT_OK(post_await(0, topics[i % SENDERS], &mail, &failure));
    assert_int_equal(*(size_t *)letter_read(mail, sizeof i), i / SENDERS);
    letter_recycle(mail);
  }
  for (size_t s = 0; s < SENDERS; s++) pthread_join(threads[s], NULL);
  assert_false(post_holds((post_filter){UINT32_MAX, POST_ANY}));
}

static struct {
  uint32_t results[ITEMS], fatal;
  size_t count;
} seen;

static levada_status create_counter(levada_actor *actor, void **out_state, levada_error *error) {
  (void)actor;
  *out_state = calloc(1, sizeof(uint32_t));
  return *out_state ? LEVADA_OK : fail_memory(error, "a counter");
}

static levada_outcome count_up(levada_firing *firing) {
  uint32_t *next = firing->state;
  levada_span *out = firing->ports;
  while (out->moved < out->count && *next < ITEMS) ((uint32_t *)out->data)[out->moved++] = ++*next;
  return *next == ITEMS ? LEVADA_FINISHED : out->moved ? LEVADA_FIRED : LEVADA_BLOCKED;
}

static levada_outcome keep(levada_firing *firing) {
  uint32_t *next = firing->state;
  memcpy(seen.results + *next, firing->ports[0].data, firing->count * sizeof *next);
  seen.count = *next += (uint32_t)firing->count;
  return LEVADA_FIRED;
}

static levada_outcome square(levada_firing *firing) {
  const uint32_t *in = firing->ports[0].data;
  for (size_t i = 0; i < firing->count; i++) {
    if (in[i] == seen.fatal) {
      levada_fail(firing->error, LEVADA_FAILED, "%u is fatal", in[i]);
      return LEVADA_ERROR;
    }
    ((uint32_t *)firing->ports[1].data)[i] = in[i] * in[i];
  }
  return LEVADA_FIRED;
}

static levada_outcome sum(levada_firing *firing) {
  const uint32_t *a = firing->ports[0].data, *b = firing->ports[1].data;
  for (size_t i = 0; i < firing->count; i++) ((uint32_t *)firing->ports[2].data)[i] = a[i] + b[i];
  return LEVADA_FIRED;
}

static levada_status let_travel(levada_actor *actor, levada_error *error) {
  (void)error;
  static const actor_travel by_name = {0};
  actor_set_travel(actor, &by_name);
  return LEVADA_OK;
}

static const levada_actor_type source =
    TYPE("source", "", PORTS(OUTPUT("out", 1)), .traits = LEVADA_DYNAMIC | LEVADA_STATEFUL,
         .cpu = VARIANT(count_up, create_counter, free));
static const levada_actor_type sink =
    TYPE("sink", "", PORTS(INPUT("in", 1)), .traits = LEVADA_STATEFUL, .cpu = VARIANT(keep, create_counter, free));
static const levada_actor_type squarer =
    TYPE("square", "", PORTS(INPUT("in", 1), OUTPUT("out", 1)), .cpu = VARIANT(square), .describe = let_travel);
static const levada_actor_type adder =
    TYPE("sum", "", PORTS(INPUT("a", 1), INPUT("b", 1), OUTPUT("out", 1)), .cpu = VARIANT(sum), .describe = let_travel);

// It gives x^4 + x^2, where the second term skips an actor.
static levada_graph *skipping_graph(void) {
  levada_graph *graph = new_graph();
  add(graph, "source", &source, NULL);
  add(graph, "last", &adder, NULL);
  add(graph, "middle", &squarer, NULL);
  add(graph, "first", &squarer, NULL);
  add(graph, "sink", &sink, NULL);
  join(graph, "source.out", "first.in");
  join(graph, "first.out", "middle.in");
  join(graph, "middle.out", "last.a");
  join(graph, "first.out", "last.b");
  join(graph, "last.out", "sink.in");
  return graph;
}

// `pinned` is null, or the key that keeps an actor on rank 0.
static levada_settings *paced_options(const char *pinned) {
  static const char nodes[] = "levada_platform: 1\n"
                              "nodes: [{gflops: 1000, memory_gb: 1, latency_us: 1, gb_per_second: 10}]\n";
  file_path path = path_in(scratch.text, "nodes.yaml");
  ASSERT_OK(file_write(path.text, nodes, strlen(nodes), &failure));
  levada_settings *options = NULL;
  ASSERT_OK(levada_settings_create(&options, &failure));
  ASSERT_OK(levada_settings_set(options, "pace", path.text, &failure));
  if (pinned) ASSERT_OK(levada_settings_set(options, pinned, "cpu", &failure));
  return options;
}

static void test_no_path_leaves_a_chain_and_returns(void **state) {
  (void)state;
  levada_graph *graph = skipping_graph();
  levada_settings *options = paced_options("place.middle");
  chain_set set;
  ASSERT_OK(chain_set_init(&set, graph, NULL, &failure));
  assert_int_equal(set.count, 1);
  spread_actor actors[3];
  assert_int_equal(set.chains[0].count, COUNT_OF(actors));
  assert_true(chain_describe(set.chains, actors) == sizeof(uint32_t));
  assert_string_equal(actors[0].name, "first");
  assert_string_equal(actors[2].name, "last");
  assert_true(actors[1].input_bytes == sizeof(uint32_t) && actors[2].input_bytes == 2 * sizeof(uint32_t));
  chain_set_deinit(&set);

  ASSERT_OK(chain_set_init(&set, graph, options, &failure));
  assert_int_equal(set.count, 2);
  assert_true(set.chains[0].count == 1 && set.chains[1].count == 1);
  chain_set_deinit(&set);
  levada_settings_destroy(options);
  levada_graph_destroy(graph);
}

static levada_status run_paced(const char *pinned, uint32_t fatal) {
  levada_graph *graph = skipping_graph();
  levada_settings *options = paced_options(pinned);
  levada_job *job = NULL;
  seen.fatal = fatal;
  ASSERT_OK(job_create_briefed(&(job_brief){graph, {.iterations = {ITEMS}, .units = ITEMS}, .streams = true}, options,
                               &job, &failure));
  memset(seen.results, 0, sizeof seen.results);
  levada_status status = levada_job_run(job, 0, LEVADA_UNTIL_END, &failure);
  if (status == LEVADA_OK) assert_non_null(strstr(levada_job_plan(job), "items_by_rank"));
  destroy(job, graph);
  levada_settings_destroy(options);
  assert_false(post_holds((post_filter){UINT32_MAX, POST_ANY}));
  return status;
}

static void test_paced_jobs_follow_one_another_also_after_a_failure(void **state) {
  (void)state;
  ASSERT_FAILS(run_paced(NULL, 401), LEVADA_FAILED, "401 is fatal");
  assert_non_null(strstr(failure.message, "rank 0"));
  for (int chains = 1; chains <= 2; chains++) {
    ASSERT_OK(run_paced(chains == 2 ? "place.middle" : NULL, 0));
    assert_int_equal(seen.count, ITEMS);
    for (uint32_t x = 1; x <= ITEMS; x++) assert_int_equal(seen.results[x - 1], x * x * x * x + x * x);
  }
}

int main(void) {
  scratch = scratch_create();
  setenv("XDG_CACHE_HOME", scratch.text, 1); // So that the actors are timed each time.
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_letter_gives_back_its_parts_as_it_grows),
      cmocka_unit_test(test_each_topic_keeps_its_order),
      cmocka_unit_test(test_no_path_leaves_a_chain_and_returns),
      cmocka_unit_test(test_paced_jobs_follow_one_another_also_after_a_failure),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  scratch_remove(scratch.text);
  return failures;
}
