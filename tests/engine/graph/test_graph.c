// Building graphs, and their rates.
#include "engine/device/cpu/cpu.h"
#include "engine/graph/rates.h"
#include "engine/run/support.h"

static const levada_variant idle = {sizeof idle, do_nothing};
static const levada_actor_type source = TYPE("source", .ports = PORTS(OUTPUT("out", 1)), .cpu = &idle);
static const levada_actor_type sink = TYPE("sink", .ports = PORTS(INPUT("in", 1)), .cpu = &idle);

static void refuse_type(levada_actor_type type, const char *words) {
  levada_graph *graph = new_graph();
  ASSERT_FAILS(levada_graph_add(graph, "x", &type, NULL, NULL, &failure), LEVADA_INVALID, words);
  assert_int_equal(graph->actor_count, 0);
  levada_graph_destroy(graph);
}

static void refuse_port(levada_port port, unsigned traits, const char *words) {
  refuse_type((levada_actor_type)TYPE("t", .ports = PORTS(port), .traits = traits, .cpu = &idle), words);
}

static levada_status describe_missing_mode(levada_actor *actor, levada_error *error) {
  (void)error;
  levada_actor_set_rate(actor, 0, 3, (levada_rate){1});
  return LEVADA_OK;
}

static void bad_types_are_refused(void **state) {
  (void)state;
  refuse_type((levada_actor_type){0, "t", .cpu = &idle}, "expected sizeof(levada_actor_type)");
  refuse_type((levada_actor_type)TYPE("t", .ports = source.ports), "has no variant");
  refuse_type((levada_actor_type)TYPE("t", .cpu = VARIANT(NULL)), "no fire function");
  refuse_type((levada_actor_type)TYPE("t", .ports = PORTS(INPUT("p", 1), OUTPUT("p", 1)), .cpu = &idle), "named 'x.p'");
  refuse_type((levada_actor_type)TYPE("t", .ports = source.ports, .cpu = &idle, .describe = describe_missing_mode),
              "mode 3: expected a mode below 1");
  refuse_port((levada_port)OUTPUT("p", 0), 0, "would never fire");
  refuse_port((levada_port)OUTPUT("p", 1, 1, 2), 0, "no peek on an output");
  refuse_port((levada_port)OUTPUT("p", SIZE_MAX), 0, "at most 2^31");
  refuse_port((levada_port)OUTPUT("p", 1, 2), LEVADA_DYNAMIC, "no period on a dynamic actor");
  refuse_port((levada_port){"p", LEVADA_OUTPUT, {LEVADA_U8}, {2}, LEVADA_VIEW}, 0, "one token at a time");
  refuse_port((levada_port){"p", LEVADA_INPUT, {LEVADA_U8}, {1}, LEVADA_VIEW}, 0, "a view on an output");
  refuse_port((levada_port){"p", LEVADA_INPUT, {LEVADA_U8, 1, {0}}, {1}}, 0, "U8[0]");
  refuse_port((levada_port){"p", LEVADA_INPUT, {LEVADA_F32, 2, {SIZE_MAX, 9}}, {1}}, 0, "1 to 2^40 bytes");
}

static void bad_connections_are_refused(void **state) {
  (void)state;
  const levada_actor_type floats =
      TYPE("t", .ports = PORTS({"in", LEVADA_INPUT, {LEVADA_F32, 1, {4}}, {1}}), .cpu = &idle);
  levada_graph *graph = NULL;
  levada_job *job = NULL;
  ASSERT_FAILS(levada_graph_create(9, &graph, &failure), LEVADA_INVALID, "expected 1 to 8");
  graph = new_graph();
  ASSERT_FAILS(levada_job_create(graph, NULL, &job, &failure), LEVADA_INVALID, "no actors");
  add(graph, "reader", &source, NULL);
  add(graph, "writer", &sink, NULL);
  add(graph, "wide", &floats, NULL);
  ASSERT_FAILS(levada_graph_add(graph, "wide", &sink, NULL, NULL, &failure), LEVADA_INVALID, "two actors");
  ASSERT_FAILS(levada_graph_add(graph, "", &sink, NULL, NULL, &failure), LEVADA_INVALID, "1 to 127 characters");
  ASSERT_FAILS(levada_graph_connect(graph, "reeder.out", "writer.in", &failure), LEVADA_INVALID, "mean 'reader.out'");
  ASSERT_FAILS(levada_graph_connect(graph, "writer.in", "writer.in", &failure), LEVADA_INVALID, "expected an output");
  ASSERT_FAILS(levada_graph_connect(graph, "reader.out", "wide.in", &failure), LEVADA_INVALID, "tensors of F32[4]");
  ASSERT_FAILS(levada_graph_prime(graph, "reader.out", NULL, SIZE_MAX, &failure), LEVADA_INVALID, "expected at most");
  join(graph, "reader.out", "writer.in");
  ASSERT_FAILS(levada_graph_connect(graph, "reader.out", "writer.in", &failure), LEVADA_INVALID, "already reads");
  ASSERT_FAILS(levada_job_create(graph, NULL, &job, &failure), LEVADA_INVALID, "'wide.in' is not connected");
  levada_graph_destroy(graph);
}

static void a_graph_has_one_job_at_a_time(void **state) {
  (void)state;
  levada_graph *graph = new_graph();
  levada_job *job = NULL, *second = NULL;
  add(graph, "unread", &source, NULL);
  ASSERT_OK(levada_job_create(graph, NULL, &job, &failure));
  ASSERT_OK(levada_job_run(job, 0, 100000, &failure));
  ASSERT_FAILS(levada_job_create(graph, NULL, &second, &failure), LEVADA_INVALID, "already has a job");
  ASSERT_FAILS(levada_graph_add(graph, "late", &sink, NULL, NULL, &failure), LEVADA_INVALID, "cannot change");
  levada_job_destroy(job);
  ASSERT_OK(levada_job_create(graph, NULL, &job, &failure));
  destroy(job, graph);
}

// The context is the rates of the input and the output.
static levada_status describe_rates(levada_actor *actor, levada_error *error) {
  (void)error;
  const levada_rate *rates = levada_actor_context(actor);
  for (size_t port = 0; port < 2; port++) levada_actor_set_rate(actor, port, 0, rates[port]);
  return LEVADA_OK;
}

static const levada_actor_type relay =
    TYPE("relay", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1)), .cpu = &idle, .describe = describe_rates);

// a -> b -> c -> a
static levada_graph *triangle(levada_rate (*rates)[2]) {
  levada_graph *graph = new_graph();
  add(graph, "a", &relay, rates[0]);
  add(graph, "b", &relay, rates[1]);
  add(graph, "c", &relay, rates[2]);
  join(graph, "a.out", "b.in");
  join(graph, "b.out", "c.in");
  join(graph, "c.out", "a.in");
  return graph;
}

static void rates_give_the_fewest_firings(void **state) {
  (void)state;
  levada_graph *graph = triangle((levada_rate[][2]){{{1}, {2}}, {{3}, {1, 4}}, {{1, 5}, {6, 5}}});
  size_t groups[3], firings[3];
  assert_int_equal(graph_components(graph, NULL, groups), 1);
  ASSERT_OK(rates_solve(graph, 0, groups, firings, &failure));
  assert_memory_equal(firings, ((size_t[]){6, 4, 5}), sizeof firings);
  levada_graph_destroy(graph);
}

static void refuse_triangle(levada_rate (*rates)[2], size_t initial, const char *words) {
  levada_graph *graph = triangle(rates);
  levada_job *job = NULL;
  ASSERT_OK(levada_graph_prime(graph, "c.out", NULL, initial, &failure));
  ASSERT_FAILS(levada_job_create(graph, NULL, &job, &failure), LEVADA_INVALID, words);
  levada_graph_destroy(graph);
}

static void impossible_rates_are_refused(void **state) {
  (void)state;
  size_t huge = GRAPH_MAX_RATE - 1, long_period = 2000000;
  refuse_triangle((levada_rate[][2]){{{1}, {2}}, {{1}, {1}}, {{1}, {1}}}, 9,
                  "channel 'b.out' cannot balance in mode 0");
  refuse_triangle((levada_rate[][2]){{{1}, {0}}, {{1}, {1}}, {{1}, {1}}}, 9, "channel 'a.out' cannot balance");
  refuse_triangle((levada_rate[][2]){{{1}, {1}}, {{1}, {1}}, {{1}, {1}}}, 0, "deadlocks in mode 0");
  refuse_triangle((levada_rate[][2]){{{1}, {1}}, {{1, 1, 2}, {1}}, {{1}, {1}}}, 2, "deadlocks");
  refuse_triangle((levada_rate[][2]){{{1}, {huge}}, {{1}, {huge}}, {{1}, {huge}}}, 1, "over 2^31 times");
  refuse_triangle((levada_rate[][2]){{{1, long_period}, {1, long_period}}, {{1}, {1}}, {{1}, {1}}}, 0, "deadlocks");
}

static void an_endless_order_is_refused(void **state) {
  (void)state;
  const levada_actor_type counter =
      TYPE("t", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1), OUTPUT("tick", 1, 1 << 30)), .cpu = &idle);
  levada_graph *graph = new_graph();
  levada_job *job = NULL;
  add(graph, "counter", &counter, NULL);
  join(graph, "counter.out", "counter.in");
  ASSERT_OK(levada_graph_prime(graph, "counter.out", NULL, 1, &failure));
  ASSERT_FAILS(levada_job_create(graph, NULL, &job, &failure), LEVADA_INVALID, "over 1048576 calls");
  levada_graph_destroy(graph);
}

static void a_channel_beyond_memory_is_refused(void **state) {
  (void)state;
  const levada_actor_type vast =
      TYPE("t", .ports = PORTS({"out", LEVADA_OUTPUT, {LEVADA_U8, 1, {GRAPH_MAX_BYTES}}, {1}}), .cpu = &idle);
  levada_graph *graph = new_graph();
  levada_job *job = NULL;
  add(graph, "vast", &vast, NULL);
  if (cpu_memory_bytes() >= GRAPH_MAX_BYTES) skip();
  ASSERT_FAILS(levada_job_create(graph, NULL, &job, &failure), LEVADA_NO_MEMORY, "'vast.out'");
  levada_graph_destroy(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bad_types_are_refused),
      cmocka_unit_test(bad_connections_are_refused),
      cmocka_unit_test(a_graph_has_one_job_at_a_time),
      cmocka_unit_test(rates_give_the_fewest_firings),
      cmocka_unit_test(impossible_rates_are_refused),
      cmocka_unit_test(an_endless_order_is_refused),
      cmocka_unit_test(a_channel_beyond_memory_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
