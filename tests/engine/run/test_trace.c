#include "engine/run/model.h"
#include "engine/run/trace.h"

#include "engine/base/clock.h"

#include <jansson.h>

static json_t *load(const char *path) {
  json_error_t problem;
  json_t *root = json_load_file(path, 0, &problem);
  if (!root) GIVE_UP("%s", problem.text);
  return root;
}

static bool is(const json_t *object, const char *key, const char *value) {
  const char *found = json_string_value(json_object_get(object, key));
  return found && strcmp(found, value) == 0;
}

// The firings in the events called `name` on the track whose name contains `track`. Events on it must not overlap.
static size_t count_firings(const json_t *root, const char *track, const char *name) {
  json_int_t tid = -1;
  size_t firings = 0;
  double busy_until = 0;
  const json_t *events = json_object_get(root, "traceEvents");
  for (size_t i = 0; i < json_array_size(events); i++) {
    const json_t *event = json_array_get(events, i), *args = json_object_get(event, "args");
    json_int_t here = json_integer_value(json_object_get(event, "tid"));
    if (is(event, "name", "thread_name") && strstr(json_string_value(json_object_get(args, "name")), track)) tid = here;
    if (!is(event, "ph", "X") || here != tid) continue;
    double begin = json_number_value(json_object_get(event, "ts"));
    assert_true(begin >= busy_until - 1e-4 && begin < 300e6);
    busy_until = begin + json_number_value(json_object_get(event, "dur"));
    if (is(event, "name", name)) firings += args ? (size_t)json_integer_value(json_object_get(args, "firings")) : 1;
  }
  return firings;
}

static json_t *trace_pair(const plan_actor *places) {
  model m;
  model_init(&m, 2);
  levada_rate once[] = {{1}, {1}};
  model_read(&m, 1, 0, model_add_port(&m.actors[0], WRITES, 2000, once), once);
  m.actors[0].firings[0] = m.actors[1].firings[0] = 1;
  model_start(&m);
  file_path folder = scratch_create(), path = path_in(folder.text, "trace.json");
  levada_graph *graph = model_graph(&m);
  levada_job *job = NULL;
  ASSERT_FAILS(create_placed(graph, places, path_in(folder.text, "no/such.json").text, &job), LEVADA_IO,
               "no/such.json");
  ASSERT_OK(create_placed(graph, places, path.text, &job));
  for (int run = 0; run < 3; run++) model_run_beside(&m, job, 0, 100, 0);
  ASSERT_OK(levada_job_finish(job, &failure));
  destroy(job, graph);
  model_deinit(&m);
  json_t *root = load(path.text);
  scratch_remove(folder.text);
  return root;
}

static void each_core_has_a_track(void **state) {
  (void)state;
  json_t *root = trace_pair((plan_actor[2]){[1] = {.worker = 1}});
  assert_int_equal(count_firings(root, "core 0", "a"), 300);
  assert_int_equal(count_firings(root, "core 1", "b"), 300);
  json_decref(root);
}

static void each_queue_and_link_has_a_track(void **state) {
  (void)state;
  accelerators devices = need_accelerators();
  for (size_t i = 0; i < 2 * devices.count; i++) {
    json_t *root = trace_pair((plan_actor[2]){[1] = {devices.addresses[i / 2], i % 2}});
    assert_int_equal(count_firings(root, "queue", "b"), 300);
    assert_true(count_firings(root, "link", "a.0") >= 3);
    json_decref(root);
  }
}

static void names_are_escaped_and_the_cap_is_stated(void **state) {
  (void)state;
  file_path folder = scratch_create(), path = path_in(folder.text, "trace.json");
  trace *log = NULL;
  ASSERT_OK(trace_create(path.text, 3, &log, &failure));
  size_t track = trace_track(log, "a \"track\"");
  for (uint64_t i = 0, now = clock_ns(); i < 5; i++) trace_event(log, track, "\"\\\n\xC3\xA9\xFF", now + i, now + i, 1);
  ASSERT_OK(trace_commit(log, &failure));
  trace_destroy(log);
  json_t *root = load(path.text);
  assert_int_equal(count_firings(root, "\"track\"", "\"\\\n\xC3\xA9\xC3\xBF"), 3);
  assert_int_equal(json_integer_value(json_object_get(json_object_get(root, "otherData"), "dropped_events")), 2);
  json_decref(root);
  scratch_remove(folder.text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_core_has_a_track),
      cmocka_unit_test(each_queue_and_link_has_a_track),
      cmocka_unit_test(names_are_escaped_and_the_cap_is_stated),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
