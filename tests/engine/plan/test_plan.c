// Plans and schedules, for devices and cores that the machine need not have.
#include "engine/plan/schedule.h"
#include "engine/run/support.h"

#define BLOCK(name, direction)                                                                                         \
  {                                                                                                                    \
    name, direction, {LEVADA_U8, 1, {100000}}, { 1 }                                                                   \
  }

static const levada_variant idle = {sizeof idle, do_nothing};
static const levada_port relay_ports[] = {INPUT("in", 1), OUTPUT("out", 1), {0}};
static const levada_actor_type source = TYPE("source", .ports = PORTS(OUTPUT("out", 1)), .cpu = &idle);
static const levada_actor_type relay = TYPE("relay", .ports = relay_ports, .cpu = &idle, .cuda = &idle);
static const levada_actor_type learner = TYPE("learner", .ports = relay_ports, .traits = LEVADA_TEAM, .cpu = &idle);
static const levada_actor_type filter = TYPE("filter", .ports = relay_ports, .traits = LEVADA_DYNAMIC, .cpu = &idle);
static const levada_actor_type callback =
    TYPE("callback", .ports = relay_ports, .traits = LEVADA_DYNAMIC | LEVADA_CALLER_THREAD, .cpu = &idle);

// Actors a, b, c and so on, each reading the one before.
static levada_graph *chain(const levada_actor_type *const *types) {
  levada_graph *graph = new_graph();
  for (char name = 'a'; *types; types++, name++) {
    add(graph, (char[]){name, 0}, *types, NULL);
    if (name > 'a') join(graph, (char[]){name - 1, '.', 'o', 'u', 't', 0}, (char[]){name, '.', 'i', 'n', 0});
  }
  return graph;
}

#define CHAIN(...) chain((const levada_actor_type *[]){__VA_ARGS__, NULL})

static plan placed;
static schedule built;

static levada_status place(const levada_graph *graph, size_t cores, const char *key, const char *value) {
  levada_settings *options = NULL;
  ASSERT_OK(levada_settings_create(&options, &failure));
  ASSERT_OK(levada_settings_set(options, key, value, &failure));
  plan_deinit(&placed);
  levada_status status = plan_init(&placed, graph, options, cores, &failure);
  levada_settings_destroy(options);
  return status;
}

static void build(const levada_graph *graph) {
  ASSERT_OK(place(graph, 1, "device", "auto"));
  ASSERT_OK(schedule_init(&built, graph, &placed, &failure));
}

static void clear(levada_graph *graph) {
  schedule_deinit(&built);
  plan_deinit(&placed);
  levada_graph_destroy(graph);
}

static void options_choose_devices(void **state) {
  (void)state;
  levada_graph *graph = CHAIN(&source, &relay, &relay);
  ASSERT_OK(place(graph, 1, "device", "cuda:3"));
  assert_int_equal(placed.actors[0].device.backend, DEVICE_CPU);
  assert_true(plan_same_device(placed.actors[2].device, (device_address){DEVICE_CUDA, 3}));
  ASSERT_OK(place(graph, 1, "place.b", "cuda"));
  assert_int_equal(placed.actors[1].device.backend, DEVICE_CUDA);
  assert_int_equal(placed.actors[2].device.backend, DEVICE_CPU);
  ASSERT_FAILS(place(graph, 1, "place.b", "opencl"), LEVADA_INVALID, "'b' cannot run on opencl; it runs on: cpu cuda");
  ASSERT_FAILS(place(graph, 1, "place.cc", "cpu"), LEVADA_INVALID, "no actor 'cc'; did you mean 'c'?");
  ASSERT_FAILS(place(graph, 1, "device", "abacus"), LEVADA_INVALID, "abacus");
  ASSERT_FAILS(place(graph, 1, "thread", "2"), LEVADA_INVALID, "did you mean 'threads'?");
  ASSERT_FAILS(place(graph, 1, "threads", "0"), LEVADA_INVALID, "threads is '0'");
  clear(graph);
}

static void cores_go_to_workers_and_then_teams(void **state) {
  (void)state;
  levada_graph *graph = CHAIN(&source, &learner);
  ASSERT_OK(place(graph, 8, "threads", "6"));
  assert_int_equal(placed.actors[1].worker, 0);
  assert_int_equal(placed.actors[1].team, 6);
  ASSERT_OK(place(graph, 2, "threads", "6"));
  assert_int_equal(placed.actors[1].team, 2);
  clear(graph);

  graph = CHAIN(&source, &filter, &filter, &learner, &filter, &callback);
  ASSERT_OK(place(graph, 2, "device", "cpu"));
  const size_t workers[] = {0, 0, 0, 1, 1, 0};
  for (size_t a = 0; a < COUNT_OF(workers); a++) assert_int_equal(placed.actors[a].worker, workers[a]);
  assert_int_equal(placed.actors[3].team, 1);
  placed.actors[5].worker = 1;
  ASSERT_FAILS(plan_check(&placed, graph, &failure), LEVADA_INVALID, "'f' is given worker 1");
  clear(graph);
}

static void a_stage_without_feedback_batches_iterations(void **state) {
  (void)state;
  levada_graph *graph = CHAIN(&source, &relay, &relay);
  build(graph);
  const schedule_mode *mode = &built.stages[0].modes[0];
  assert_int_equal(mode->passes[mode->pass_count - 1].iterations, 65536 / sizeof(uint32_t));
  assert_int_equal(mode->passes[mode->pass_count - 1].step_count, 3);
  clear(graph);

  graph = CHAIN(&relay, &relay);
  join(graph, "b.out", "a.in");
  ASSERT_OK(levada_graph_prime(graph, "b.out", NULL, 1, &failure));
  build(graph);
  assert_int_equal(built.stages[0].modes[0].pass_count, 1);
  assert_int_equal(built.stages[0].modes[0].passes[0].step_count, 2);
  clear(graph);
}

static void an_actor_in_place_takes_over_an_input_that_is_its_alone(void **state) {
  (void)state;
  const levada_actor_type first = TYPE("first", .ports = PORTS(BLOCK("out", LEVADA_OUTPUT)), .cpu = &idle);
  const levada_actor_type next =
      TYPE("next", .ports = PORTS(BLOCK("in", LEVADA_INPUT), BLOCK("out", LEVADA_OUTPUT)), .cpu = &idle);
  for (size_t shared = 0; shared < 2; shared++) {
    levada_graph *graph = CHAIN(&first, &next, &next, &next);
    graph->actors[1]->in_place = graph->actors[2]->in_place = true;
    if (shared) add(graph, "e", &next, NULL);
    if (shared) join(graph, "b.out", "e.in");
    build(graph);
    const pass *once = &built.stages[0].modes[0].passes[0];
    for (size_t a = 1; a < 4; a++) {
      const size_t *offsets = once->offsets + once->steps[a].offsets;
      assert_int_equal(once->steps[a].actor, a);
      assert_int_equal(offsets[0] == offsets[1], a == 1 || (a == 2 && !shared));
    }
    clear(graph);
  }
}

static void channels_share_an_arena(void **state) {
  (void)state;
  const levada_actor_type first = TYPE("t", .ports = PORTS(BLOCK("out", LEVADA_OUTPUT)), .cpu = &idle);
  const levada_actor_type next =
      TYPE("t", .ports = PORTS(BLOCK("in", LEVADA_INPUT), BLOCK("out", LEVADA_OUTPUT)), .cpu = &idle);
  levada_graph *graph = CHAIN(&first, &next, &next, &next, &next, &next);
  build(graph);
  assert_int_equal(built.arena_bytes[0], 2 * 100032);
  clear(graph);
}

static void a_loop_through_a_dynamic_actor_splits_its_stage(void **state) {
  (void)state;
  levada_graph *graph = CHAIN(&source, &relay, &filter, &relay, &relay);
  build(graph);
  assert_int_equal(built.stage_count, 2);
  clear(graph);

  graph = CHAIN(&relay, &relay, &filter);
  join(graph, "c.out", "a.in");
  build(graph);
  assert_int_equal(built.stage_count, 2);
  assert_int_equal(built.channels[0].storage, STORAGE_RING);
  clear(graph);
}

static void a_plan_sizes_rings_but_not_below_their_need(void **state) {
  (void)state;
  levada_graph *graph = CHAIN(&source, &filter, &filter, &filter);
  ASSERT_OK(levada_graph_prime(graph, "b.out", NULL, 20, &failure));
  ASSERT_OK(place(graph, 1, "device", "cpu"));
  placed.ring_tokens[0] = placed.ring_tokens[1] = 7;
  ASSERT_OK(schedule_init(&built, graph, &placed, &failure));
  assert_int_equal(built.channels[0].tokens, 7);
  assert_int_equal(built.channels[1].tokens, 21);
  assert_int_equal(built.channels[2].tokens, (256 << 10) / sizeof(uint32_t));
  clear(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_plan_sizes_rings_but_not_below_their_need),
      cmocka_unit_test(options_choose_devices),
      cmocka_unit_test(cores_go_to_workers_and_then_teams),
      cmocka_unit_test(a_stage_without_feedback_batches_iterations),
      cmocka_unit_test(channels_share_an_arena),
      cmocka_unit_test(an_actor_in_place_takes_over_an_input_that_is_its_alone),
      cmocka_unit_test(a_loop_through_a_dynamic_actor_splits_its_stage),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
