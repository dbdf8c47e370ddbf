// The report for a job of unknown length.
#include "engine/run/planner/brief.h"
#include "engine/run/rover.h"

#include <jansson.h>
#include <unistd.h>

enum { NAP_NS = 500000 };

// `key` may be null. The caller owns the report, which is null after a refusal.
static json_t *report_on(const job_brief *brief, const char *key, const char *value) {
  levada_settings *options = NULL;
  char *json = NULL;
  ASSERT_OK(levada_settings_create(&options, &failure));
  if (key) ASSERT_OK(levada_settings_set(options, key, value, &failure));
  json_t *report = job_report(brief, options, &json, &failure) == LEVADA_OK ? json_loads(json, 0, NULL) : NULL;
  levada_settings_destroy(options);
  free(json);
  return report;
}

static json_t *in_plan(const json_t *report, const char *table, const char *actor) {
  return json_object_get(json_object_get(json_object_get(report, "plan"), table), actor);
}

static json_t *in_trial(const json_t *report, const char *actor, const char *key) {
  return json_object_get(in_plan(report, "roaming", actor), key);
}

static void test_only_a_brief_that_opts_in_is_taken(void **state) {
  (void)state;
  course run = {1, .enough = 1000};
  job_brief brief = {course_graph(&run)};
  assert_null(report_on(&brief, NULL, NULL));
  assert_non_null(strstr(failure.message, "only a job of known length"));
  brief.open_ended = true;
  json_t *report = report_on(&brief, NULL, NULL);
  assert_int_equal(run.given, 0);
  assert_true(json_is_null(json_object_get(report, "rehearsal")) &&
              json_is_null(in_plan(report, "actor_seconds", "n1")));
  assert_string_equal(json_string_value(in_plan(report, "placement", "n1")), "cpu");
  assert_string_equal(json_string_value(in_trial(report, "n1", "verdict")), "untimed");
  json_decref(report);
  const char *const refused[] = {"verify", "platform", "picture", "nodes"};
  for (size_t i = 0; i < COUNT_OF(refused); i++) {
    assert_null(report_on(&brief, refused[i], "true"));
    assert_true(strstr(failure.message, refused[i]) && strstr(failure.message, "needs an estimate"));
  }
  levada_graph_destroy(brief.graph);
}

static void test_pinned_job_is_timed_only_where_it_runs(void **state) {
  (void)state;
  course run = {1, {{NAP_NS}}, .enough = 2 * ROVER_CPU_TOKENS};
  job_brief brief = {course_graph(&run), .open_ended = true, .rehearsable = true};
  json_t *report = report_on(&brief, "device", "cpu");
  assert_int_equal(run.specs[0].creations, 0);
  assert_string_equal(json_string_value(in_trial(report, "n1", "verdict")), "pinned");
  assert_true(json_number_value(in_plan(report, "actor_seconds", "n1")) >= 2 * NAP_NS / 1e9);
  assert_true(json_number_value(in_trial(report, "n1", "cpu_ns_per_token")) >= (double)NAP_NS / ROVER_CPU_TOKENS);
  assert_true(json_is_null(in_trial(report, "n1", "device_ns_per_token")));
  json_decref(report);
  levada_graph_destroy(brief.graph);
}

static void test_endless_job_is_cut_short_and_its_saved_plan_runs(void **state) {
  (void)state;
  need_accelerators();
  course run = {2, {{NAP_NS}}, .enough = SIZE_MAX};
  job_brief brief = {course_graph(&run), .open_ended = true, .rehearsable = true};
  char path[] = "/tmp/levada-plan-XXXXXX";
  close(mkstemp(path));
  json_t *report = report_on(&brief, "save", path);
  run.enough = 100000;
  levada_job *job = NULL;
  levada_status status = create_with(brief.graph, "plan", path, &job);
  unlink(path);
  ASSERT_OK(status);
  assert_true(json_is_false(json_object_get(json_object_get(report, "rehearsal"), "ended")));
  assert_string_equal(json_string_value(in_trial(report, "n1", "verdict")), "faster");
  assert_true(json_equal(in_trial(report, "n1", "device"), in_plan(report, "placement", "n1")));
  assert_string_equal(job_actor_device(job, 1)->id, json_string_value(in_plan(report, "placement", "n1")));
  assert_true(json_is_number(in_trial(report, "n2", "device_ns_per_token")));
  course_run(&run, job);
  json_decref(report);
  destroy(job, brief.graph);
}

static levada_outcome stumble(levada_firing *firing) {
  levada_fail(firing->error, LEVADA_FAILED, "%s", job_actor_rehearsed(firing->actor) ? "no input" : "a real run");
  return LEVADA_ERROR;
}

static void test_failed_rehearsal_leaves_the_plan_untimed(void **state) {
  (void)state;
  const levada_actor_type stumbler = TYPE("stumbler", .ports = giver.ports, .traits = NODE_TRAITS, VARIANT(stumble));
  job_brief brief = {new_graph(), .open_ended = true, .rehearsable = true};
  append(brief.graph, &stumbler, NULL);
  json_t *report = report_on(&brief, NULL, NULL);
  assert_string_equal(json_string_value(json_array_get(json_object_get(report, "warnings"), 0)),
                      "the plan is untimed: no input");
  assert_true(json_is_null(json_object_get(report, "rehearsal")));
  json_decref(report);
  levada_graph_destroy(brief.graph);
}

int main(void) {
  setenv("LEVADA_OPENCL_DISCRETE", "1", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_only_a_brief_that_opts_in_is_taken),
      cmocka_unit_test(test_pinned_job_is_timed_only_where_it_runs),
      cmocka_unit_test(test_endless_job_is_cut_short_and_its_saved_plan_runs),
      cmocka_unit_test(test_failed_rehearsal_leaves_the_plan_untimed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
