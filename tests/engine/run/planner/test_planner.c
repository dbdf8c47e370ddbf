// The planner on a graph that has nothing to do with training: source -> work -> sink.
#include "engine/base/clock.h"
#include "engine/run/planner/rehearsal.h"
#include "engine/run/support.h"

#include <jansson.h>

// On the CPU. On an accelerator the work costs nothing, but PoCL's transfers wait some milliseconds for a busy core.
enum { WORK_NS = 2000000, HEAVY_WORK_NS = 50000000 };

typedef enum ailment { HEALTHY, BAD_KERNEL, FULL, FULL_LATER } ailment;

typedef struct tally {
  size_t sunk, worked, cpu_creations, gpu_creations;
  ailment ailment;
} tally;

static tally seen;
static uint64_t work_ns;
static levada_graph *graph;
static levada_job *job;
static json_t *chosen;

static levada_outcome fire_source(levada_firing *firing) {
  memset(firing->ports[0].data, 0, firing->count * sizeof(uint32_t));
  return LEVADA_FIRED;
}

static levada_outcome fire_work(levada_firing *firing) {
  for (uint64_t end_ns = clock_ns() + work_ns * firing->count; clock_ns() < end_ns;) continue;
  seen.worked += firing->count;
  return LEVADA_FIRED;
}

static levada_outcome fire_sink(levada_firing *firing) {
  seen.sunk += firing->count;
  return LEVADA_FIRED;
}

static levada_status create_on_cpu(levada_actor *actor, void **out_state, levada_error *error) {
  (void)actor, (void)out_state, (void)error;
  seen.cpu_creations++;
  return LEVADA_OK;
}

static levada_status create_on_gpu(levada_actor *actor, void **out_state, levada_error *error) {
  (void)out_state;
  levada_device *device = levada_actor_device(actor);
  levada_program *program = NULL;
  levada_buffer *buffer = NULL;
  seen.gpu_creations++;
  if (seen.ailment == BAD_KERNEL)
    return levada_program_create(device, (const char *[]){"no kernel", NULL}, &program, error);
  if (seen.ailment == FULL || (seen.ailment == FULL_LATER && seen.gpu_creations > 1))
    return levada_buffer_create(device, (size_t)1 << 50, &buffer, error);
  return LEVADA_OK;
}

static const levada_variant on_gpu = {sizeof on_gpu, do_nothing, create_on_gpu};
static const levada_actor_type source = TYPE("source", "", PORTS(OUTPUT("out", 1)), .cpu = VARIANT(fire_source));
static const levada_actor_type work = TYPE("work", "", PORTS(INPUT("in", 1), OUTPUT("out", 1)),
                                           .cpu = VARIANT(fire_work, create_on_cpu), .opencl = &on_gpu);
static const levada_actor_type sink =
    TYPE("sink", "", PORTS(INPUT("in", 1)), NULL, LEVADA_SIDE_EFFECTS, VARIANT(fire_sink));
static const levada_actor_type shared =
    TYPE("shared", "", PORTS(INPUT("in", 1)), NULL, LEVADA_TEAM, VARIANT(fire_sink));

// The measurements go, and the compiled kernels stay.
static void forget(const char *shelf) {
  file_path folder = path_in(path_in(getenv("XDG_CACHE_HOME"), "levada").text, shelf);
  if (folder_count(folder.text, NULL)) scratch_remove(folder.text);
}

static void drop_job(void) {
  levada_job_destroy(job);
  json_decref(chosen);
  job = NULL;
  chosen = NULL;
}

static int set_up(void **state) {
  (void)state;
  seen = (tally){0};
  work_ns = WORK_NS;
  forget("costs");
  graph = new_graph();
  add(graph, "source", &source, NULL);
  add(graph, "work", &work, NULL);
  add(graph, "sink", &sink, NULL);
  join(graph, "source.out", "work.in");
  join(graph, "work.out", "sink.in");
  return 0;
}

static int tear_down(void **state) {
  (void)state;
  drop_job();
  levada_graph_destroy(graph);
  return 0;
}

static void read_plan(void) {
  json_decref(chosen);
  chosen = json_loads(levada_job_plan(job), 0, NULL);
  assert_non_null(chosen);
}

static void create(const char *key, const char *value) {
  drop_job();
  ASSERT_OK(create_with(graph, key, value, &job));
  read_plan();
}

static const char *device_of_work(void) {
  return json_string_value(json_object_get(json_object_get(chosen, "placement"), "work"));
}

static void need_opencl(void) {
  accelerators found = need_accelerators();
  if (found.addresses[found.count - 1].backend != DEVICE_OPENCL) skip();
}

static void test_a_job_of_unknown_length_fires_nothing_early(void **state) {
  (void)state;
  create("device", "auto");
  assert_int_equal(seen.worked + seen.sunk + seen.gpu_creations, 0);
  assert_true(json_is_null(json_object_get(chosen, "predicted_per_second")));
}

static void test_side_effects_are_timed_in_the_real_run_alone(void **state) {
  (void)state;
  create("iterations", "20");
  assert_true(seen.worked > 0);
  assert_int_equal(seen.sunk, 0);
  assert_true(json_is_true(json_object_get(chosen, "modelled")));
  assert_string_equal(json_string_value(json_object_get(chosen, "bottleneck")), "work");
  assert_true(json_real_value(json_object_get(chosen, "predicted_per_second")) <= 1e9 / WORK_NS);
  ASSERT_OK(levada_job_run(job, 0, 20, &failure));
  assert_int_equal(seen.sunk, 20);
  read_plan();
  assert_true(json_is_false(json_object_get(chosen, "modelled")));

  seen = (tally){0};
  create("iterations", "20");
  assert_int_equal(seen.worked, 0);
  assert_int_equal(seen.cpu_creations, 1);
  assert_true(json_is_false(json_object_get(chosen, "modelled")));
}

static void test_only_a_long_job_opens_an_accelerator(void **state) {
  (void)state;
  need_opencl();
  work_ns = HEAVY_WORK_NS;
  create("iterations", "2");
  assert_int_equal(seen.gpu_creations, 0);
  assert_string_equal(device_of_work(), "cpu");
  create("iterations", "1e6");
  assert_non_null(strstr(device_of_work(), "opencl:"));
  assert_null(json_object_get(chosen, "warnings"));
  ASSERT_OK(levada_job_run(job, 0, 7, &failure));
  assert_int_equal(seen.sunk, 7);
  seen = (tally){0};
  create("iterations", "2"); // Though its costs are now known.
  assert_int_equal(seen.gpu_creations, 0);
}

static void test_a_broken_or_full_device_is_left_out_with_one_warning(void **state) {
  (void)state;
  need_opencl();
  work_ns = HEAVY_WORK_NS;
  for (ailment kind = BAD_KERNEL; kind <= FULL_LATER; kind++) {
    seen = (tally){.ailment = kind};
    create("iterations", "1e6");
    const json_t *warnings = json_object_get(chosen, "warnings");
    assert_true(json_array_size(warnings) >= 1);
    const char *warning = json_string_value(json_array_get(warnings, 0));
    assert_non_null(strstr(warning, "is left out: actor 'work'"));
    // Any other is about another device.
    for (size_t i = 1; i < json_array_size(warnings); i++)
      assert_int_not_equal(strncmp(json_string_value(json_array_get(warnings, i)), warning, strcspn(warning, " ")), 0);
    assert_string_equal(device_of_work(), "cpu");
    ASSERT_OK(levada_job_run(job, 0, 3, &failure));
    assert_int_equal(seen.sunk, 3);
  }
  drop_job();
  seen.ailment = BAD_KERNEL;
  ASSERT_FAILS(create_with(graph, "place.work", "opencl", &job), LEVADA_DEVICE, "actor 'work'");
  seen.ailment = FULL;
  ASSERT_FAILS(create_with(graph, "place.work", "opencl", &job), LEVADA_NO_MEMORY, "actor 'work'");
}

static void test_a_saved_plan_runs_on_its_own_graph_alone(void **state) {
  (void)state;
  file_path folder = scratch_create(), path = path_in(folder.text, "plan.json");
  create("iterations", "20");
  assert_int_equal(json_dump_file(chosen, path.text, 0), 0);
  json_t *saved = json_incref(chosen);
  create("plan", path.text);
  assert_true(json_equal(saved, chosen));
  json_decref(saved);
  drop_job();
  ASSERT_OK(levada_graph_prime(graph, "work.out", NULL, 2, &failure));
  ASSERT_FAILS(create_with(graph, "plan", path.text, &job), LEVADA_INVALID,
               "another graph: its work.out is 4 bytes a token, 0 initial");
  scratch_remove(folder.text);
}

static void test_teams_are_guessed_for_actors_that_divide(void **state) {
  (void)state;
  enum { WORK = 1, DIVIDED = 3 };
  add(graph, "divided", &shared, NULL);
  add(graph, "whole", &shared, NULL);
  static problem given;
  given = (problem){graph, .teams = {{1, {{[DIVIDED] = 1000}}}}};
  rehearsal rehearsed = {.problem = &given, .pilot.divisible = actor_bit(WORK) | actor_bit(DIVIDED)};
  rehearsal_guess_teams(&rehearsed, 6);
  const size_t teams[] = {1, 2, 4, 6};
  for (size_t i = 1; i < 4; i++) {
    const cost_row *row = &given.teams[i];
    assert_int_equal(row->team, teams[i]);
    assert_true(row->actors == actor_bit(DIVIDED) && row->modelled == row->actors);
    double firing_ns = row->firing_ns[0][DIVIDED];
    assert_true(firing_ns < row[-1].firing_ns[0][DIVIDED] && firing_ns > 1000.0 / (double)row->team);
  }
  rehearsal_guess_teams(&rehearsed, 64); // Rows that are filled stay as they are.
  assert_int_equal(given.teams[4].team, 0);
}

int main(void) {
  file_path cache = scratch_create();
  setenv("XDG_CACHE_HOME", cache.text, 0);
  setenv("LEVADA_OPENCL_DISCRETE", "1", 1); // PoCL then counts as an accelerator.
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
  const struct CMUnitTest tests[] = {
      CASE(test_a_job_of_unknown_length_fires_nothing_early),
      CASE(test_side_effects_are_timed_in_the_real_run_alone),
      CASE(test_only_a_long_job_opens_an_accelerator),
      CASE(test_a_broken_or_full_device_is_left_out_with_one_warning),
      CASE(test_a_saved_plan_runs_on_its_own_graph_alone),
      CASE(test_teams_are_guessed_for_actors_that_divide),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  scratch_remove(cache.text);
  return failures;
}
