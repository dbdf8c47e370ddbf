// Roaming actors on every accelerator, and their moves under `auto`.
#include "engine/run/roam.h"
#include "engine/run/rover.h"

enum { NAP_NS = 500000, OPEN_NS = 200000000 }; // By then each of two rovers has had a turn.

static bool is_on_cpu(const levada_job *job, size_t actor) {
  const char *name = NULL, *device = NULL;
  assert_true(levada_job_placement(job, actor, &name, &device));
  return strcmp(device, "cpu") == 0;
}

static levada_job *create_impatient(levada_graph *graph, size_t cores) {
  levada_job *job = create_on_cores(graph, cores, false);
  ASSERT_OK(roam_create(job, NULL, OPEN_NS, &failure));
  return job;
}

// The caller owns it.
static json_t *outcome_of(levada_job *job) {
  json_t *object = json_object();
  roam_annotate(job->roam, object);
  return object;
}

static const char *verdict_in(const json_t *told, const char *actor) {
  return json_string_value(json_object_get(json_object_get(json_object_get(told, "roaming"), actor), "verdict"));
}

static void test_named_device_gets_whole_batches(void **state) {
  (void)state;
  accelerators found = need_accelerators();
  for (size_t i = 0; i < found.count * TRANSFER_COUNT; i++) {
    size_t batch = SCHEDULE_ROAMING_BYTES / 2 / sizeof(uint32_t);
    course run = {2, .enough = 3 * batch};
    levada_graph *graph = course_graph(&run);
    plan placed;
    levada_job *job = NULL;
    ASSERT_OK(plan_init(&placed, graph, NULL, i % 2 ? 4 : 1, &failure));
    placed.actors[1].device = placed.actors[2].device = found.addresses[i / TRANSFER_COUNT];
    for (size_t c = 0; c < graph->channel_count; c++) placed.transfers[c] = (transfer)(i % TRANSFER_COUNT);
    ASSERT_OK(job_create_planned(graph, &placed, NULL, &job, &failure));
    uint64_t begin_ns = clock_ns();
    course_run(&run, job);
    // Tokens that have waited for a tenth of a second go anyway. A trickle would take 768 calls.
    assert_in_range(run.specs[0].device_calls, 1, 32 + (clock_ns() - begin_ns) / 50000000);
    destroy(job, graph);
  }
}

static void test_loop_through_a_device_does_not_wait_for_a_batch(void **state) {
  (void)state;
  accelerators found = need_accelerators();
  for (size_t i = 0; i < 2 * found.count; i++) {
    rover_spec spec = {0};
    node source = {200}, sink = {0};
    levada_graph *graph = new_graph();
    append(graph, &giver, &source);
    append(graph, &adder, NULL);
    append(graph, &rover_type, &spec);
    append(graph, &taker, &sink);
    join(graph, "n2.out", "n1.back");
    ASSERT_OK(levada_graph_prime(graph, "n2.out", NULL, 1, &failure));
    plan placed;
    levada_job *job = NULL;
    ASSERT_OK(plan_init(&placed, graph, NULL, i % 2 ? 3 : 1, &failure));
    placed.actors[2].device = found.addresses[i / 2];
    ASSERT_OK(job_create_planned(graph, &placed, NULL, &job, &failure));
    assert_int_equal(levada_job_run(job, 0, LEVADA_UNTIL_END, &failure), LEVADA_STALLED);
    uint32_t expected = 0;
    for (uint32_t t = 0, back = 0; t < 200; t++) expected = digest_with(expected, back = 3 * (t + back) + t);
    assert_int_equal(sink.digest, expected);
    destroy(job, graph);
  }
}

static void test_heavy_actor_moves_and_its_plan_runs_again(void **state) {
  (void)state;
  need_accelerators();
  course run = {1, {{NAP_NS}}, &run.specs[0].device_calls, 20};
  levada_graph *graph = course_graph(&run);
  levada_job *job = NULL;
  ASSERT_OK(levada_job_create(graph, NULL, &job, &failure));
  assert_true(is_on_cpu(job, 1));
  course_run(&run, job);
  assert_false(is_on_cpu(job, 1));
  assert_int_equal(run.specs[0].later_cpu_calls, 0);
  json_t *told = json_loads(levada_job_plan(job), 0, NULL);
  assert_string_equal(verdict_in(told, "n1"), "faster");
  char path[] = "/tmp/levada-plan-XXXXXX";
  int file = mkstemp(path);
  assert_int_equal(json_dumpfd(told, file, 0), 0);
  close(file);
  json_decref(told);
  levada_job_destroy(job);
  levada_status status = create_with(graph, "plan", path, &job);
  unlink(path);
  ASSERT_OK(status);
  assert_false(is_on_cpu(job, 1));
  run.enough += 5;
  course_run(&run, job);
  destroy(job, graph);
}

static void test_actor_that_does_not_gain_comes_back_alone(void **state) {
  (void)state;
  need_accelerators();
  for (size_t cores = 1; cores <= 4; cores += 3) {
    course run = {2, {{NAP_NS, 10 * NAP_NS}, {NAP_NS}}, &run.specs[0].later_cpu_calls, 5000};
    levada_graph *graph = course_graph(&run);
    levada_job *job = create_impatient(graph, cores);
    course_run(&run, job);
    json_t *told = outcome_of(job);
    assert_true(is_on_cpu(job, 1));
    assert_string_equal(verdict_in(told, "n1"), "slower");
    assert_false(is_on_cpu(job, 2));
    assert_null(json_object_get(told, "warnings"));
    json_decref(told);
    destroy(job, graph);
  }
}

static void test_device_that_fails_in_a_call_gives_one_warning(void **state) {
  (void)state;
  need_accelerators();
  course run = {2, {{NAP_NS, .fatal_call = 3}, {NAP_NS}}, &run.specs[0].later_cpu_calls, 100};
  levada_graph *graph = course_graph(&run);
  levada_job *job = create_impatient(graph, 2);
  course_run(&run, job);
  json_t *told = outcome_of(job), *warnings = json_object_get(told, "warnings");
  assert_true(is_on_cpu(job, 1) && is_on_cpu(job, 2));
  assert_int_equal(json_array_size(warnings), 1);
  assert_non_null(
      strstr(json_string_value(json_array_get(warnings, 0)), "is left out: actor 'n1': it fell off the bus"));
  json_decref(told);
  destroy(job, graph);
}

static void test_device_that_cannot_be_opened_is_left_out(void **state) {
  (void)state;
  size_t devices = need_accelerators().count;
  course run = {1, {{NAP_NS, .refuses = true}}, &run.specs[0].creations, devices};
  levada_graph *graph = course_graph(&run);
  levada_job *job = create_impatient(graph, 2);
  course_run(&run, job);
  json_t *told = outcome_of(job);
  for (; !json_object_size(told); told = outcome_of(job)) json_decref(told); // Its thread may be yet to end.
  assert_true(is_on_cpu(job, 1));
  assert_string_equal(verdict_in(told, "n1"), "no_device");
  assert_int_equal(json_array_size(json_object_get(told, "warnings")), devices);
  json_decref(told);
  destroy(job, graph);
}

static void test_short_or_pinned_job_opens_no_device(void **state) {
  (void)state;
  const char *const options[][2] = {{"device", "auto"}, {"device", "cpu"}, {"place.n1", "cpu"}};
  for (size_t i = 0; i < COUNT_OF(options); i++) {
    course run = {1, {{NAP_NS}}, .enough = 4 * ROVER_CPU_TOKENS};
    levada_graph *graph = course_graph(&run);
    levada_job *job = NULL;
    ASSERT_OK(create_with(graph, options[i][0], options[i][1], &job));
    assert_int_equal(job->roam != NULL, i == 0);
    course_run(&run, job);
    destroy(job, graph);
    assert_int_equal(run.specs[0].creations, 0);
  }
}

static void test_team_gets_the_spare_cores_and_rings_to_match(void **state) {
  (void)state;
  course run = {1, .enough = 20000};
  levada_graph *graph = course_graph(&run);
  graph->channels[1]->tight = true;
  levada_job *job = create_on_cores(graph, 16, false);
  assert_int_equal(job->plan.actors[1].team, 14);
  assert_int_equal(job->channels[0].ring->size_bytes, 512 << 10);
  assert_int_equal(job->channels[1].ring->capacity, 1);
  course_run(&run, job);
  destroy(job, graph);
}

int main(void) {
  setenv("LEVADA_OPENCL_DISCRETE", "1", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_named_device_gets_whole_batches),
      cmocka_unit_test(test_loop_through_a_device_does_not_wait_for_a_batch),
      cmocka_unit_test(test_heavy_actor_moves_and_its_plan_runs_again),
      cmocka_unit_test(test_actor_that_does_not_gain_comes_back_alone),
      cmocka_unit_test(test_device_that_fails_in_a_call_gives_one_warning),
      cmocka_unit_test(test_device_that_cannot_be_opened_is_left_out),
      cmocka_unit_test(test_short_or_pinned_job_opens_no_device),
      cmocka_unit_test(test_team_gets_the_spare_cores_and_rings_to_match),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
