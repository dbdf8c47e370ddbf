// Runs that stop, stall and fail, and the threads that they use.
#include "engine/run/support.h"

#include <pthread.h>
#include <unistd.h>

// The state of each actor here. Tokens are the numbers from 0 on.
typedef struct tally {
  uint64_t next, wrong; // Saved.
  uint64_t limit, stop_at, fail_at;
  bool dynamic, slow, strayed;
  levada_job **job;
} tally;

static pthread_t caller;

// Port 0 is an input if `reads` is set, and the last port an output if `writes` is.
static levada_outcome pass_on(levada_firing *firing, bool reads, bool writes) {
  tally *self = firing->state;
  levada_span *in = &firing->ports[0], *out = &firing->ports[reads];
  self->strayed |= !pthread_equal(pthread_self(), caller);
  for (size_t i = 0; i < firing->count; i++) {
    if (self->dynamic && reads && i == in->count) return LEVADA_STARVED;
    if (self->dynamic && writes && i == out->count) return LEVADA_BLOCKED;
    if (reads) self->wrong += ((const uint32_t *)in->data)[i] != self->next;
    if (writes) ((uint32_t *)out->data)[i] = (uint32_t)self->next;
    for (int port = 0; self->dynamic && port < reads + writes; port++) firing->ports[port].moved++;
    if (self->slow) usleep(15000);
    if (++self->next == self->stop_at) levada_job_stop(*self->job);
    if (self->next == self->fail_at) {
      levada_fail(firing->error, LEVADA_NOT_FINITE, "token %d is bad", (int)self->next);
      return LEVADA_ERROR;
    }
    if (self->next == self->limit) {
      firing->fired = i + 1;
      return LEVADA_FINISHED;
    }
  }
  return LEVADA_FIRED;
}

static levada_outcome fire_source(levada_firing *firing) { return pass_on(firing, false, true); }
static levada_outcome fire_relay(levada_firing *firing) { return pass_on(firing, true, true); }
static levada_outcome fire_sink(levada_firing *firing) { return pass_on(firing, true, false); }

static const levada_shape tally_shape = {LEVADA_U64, 1, {2}};

static levada_status save_tally(void *state, levada_tensors *tensors, levada_error *error) {
  void *data = NULL;
  TRY(levada_tensors_add(tensors, "tally", &tally_shape, &data, error));
  memcpy(data, state, 2 * sizeof(uint64_t));
  return LEVADA_OK;
}

static levada_status load_tally(void *state, const levada_tensors *tensors, levada_error *error) {
  const void *data = NULL;
  TRY(levada_tensors_get(tensors, "tally", &tally_shape, &data, error));
  memcpy(state, data, 2 * sizeof(uint64_t));
  return LEVADA_OK;
}

#define TALLY(fire) VARIANT(fire, .save = save_tally, .load = load_tally)

static const levada_actor_type line_types[] = {
    TYPE("source", .ports = PORTS(OUTPUT("out", 1)), .traits = LEVADA_STATEFUL, .cpu = TALLY(fire_source)),
    TYPE("relay", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1)), .traits = LEVADA_STATEFUL,
         .cpu = TALLY(fire_relay)),
    TYPE("sink", .ports = PORTS(INPUT("in", 1)), .traits = LEVADA_STATEFUL, .cpu = TALLY(fire_sink)),
};

// source -> relay -> sink
typedef struct line {
  tally tallies[3];
  levada_actor_type types[3];
  levada_graph *graph;
  levada_job *job;
} line;

// Bit n of `dynamic` makes actor n dynamic. Without workers, the job places itself.
static void line_init(line *l, unsigned dynamic, size_t workers) {
  *l = (line){.graph = new_graph()};
  plan_actor places[3];
  for (size_t a = 0; a < 3; a++) {
    l->tallies[a] = (tally){.dynamic = dynamic >> a & 1, .job = &l->job};
    l->types[a] = line_types[a];
    l->types[a].traits |=
        (l->tallies[a].dynamic ? LEVADA_DYNAMIC : 0) | (!workers && a == 2 ? LEVADA_CALLER_THREAD : 0);
    add(l->graph, l->types[a].name, &l->types[a], &l->tallies[a]);
    places[a] = (plan_actor){.worker = workers ? a % workers : 0};
  }
  join(l->graph, "source.out", "relay.in");
  join(l->graph, "relay.out", "sink.in");
  ASSERT_OK(workers ? create_placed(l->graph, places, NULL, &l->job) : create_with(l->graph, "threads", "3", &l->job));
}

static void line_check(line *l, uint64_t tokens) {
  for (size_t a = 0; a < 3; a++) {
    assert_int_equal(l->tallies[a].next, tokens);
    assert_int_equal(l->tallies[a].wrong, 0);
  }
}

static void a_stop_falls_between_iterations(void **state) {
  (void)state;
  for (size_t workers = 1; workers <= 3; workers++) {
    line l;
    line_init(&l, 0, workers);
    levada_job_stop(l.job);
    ASSERT_FAILS(levada_job_run(l.job, 0, 5, &failure), LEVADA_INTERRUPTED, "interrupted");
    line_check(&l, 0);
    l.tallies[2].stop_at = 500;
    ASSERT_FAILS(levada_job_run(l.job, 0, LEVADA_UNTIL_END, &failure), LEVADA_INTERRUPTED, "interrupted");
    uint64_t reached = l.tallies[0].next;
    line_check(&l, reached);
    ASSERT_OK(levada_job_run(l.job, 0, 77, &failure));
    line_check(&l, reached + 77);
    destroy(l.job, l.graph);
  }
}

static void slow_iterations_are_not_batched(void **state) {
  (void)state;
  line l;
  line_init(&l, 0, 1);
  l.tallies[1].slow = true;
  l.tallies[1].stop_at = 3;
  ASSERT_FAILS(levada_job_run(l.job, 0, 1000, &failure), LEVADA_INTERRUPTED, "interrupted");
  line_check(&l, 3);
  destroy(l.job, l.graph);
}

static void an_interrupted_stream_resumes_in_another_job(void **state) {
  (void)state;
  enum { TOKENS = 400000 };
  for (unsigned dynamic = 1; dynamic < 8; dynamic++) {
    line first, second;
    line_init(&first, dynamic, dynamic == 5 || dynamic == 7 ? 3 : 1);
    line_init(&second, dynamic, 0);
    first.tallies[0].limit = second.tallies[0].limit = TOKENS;
    first.tallies[1].stop_at = 40000;
    ASSERT_FAILS(levada_job_run(first.job, 0, 9, &failure), LEVADA_INVALID, "expected LEVADA_UNTIL_END");
    ASSERT_FAILS(levada_job_run(first.job, 0, LEVADA_UNTIL_END, &failure), LEVADA_INTERRUPTED, "interrupted");
    assert_true(first.tallies[2].next < TOKENS);
    levada_tensors *saved = NULL;
    ASSERT_OK(levada_tensors_create(&saved, &failure));
    ASSERT_OK(levada_job_save(first.job, NULL, saved, &failure));
    ASSERT_OK(levada_job_load(second.job, NULL, saved, &failure));
    levada_tensors_destroy(saved);
    line *both[] = {&first, &second};
    for (size_t i = 0; i < 4; i++) {
      ASSERT_OK(levada_job_run(both[i / 2]->job, 0, LEVADA_UNTIL_END, &failure));
      line_check(both[i / 2], TOKENS);
    }
    assert_false(second.tallies[2].strayed);
    destroy(first.job, first.graph);
    destroy(second.job, second.graph);
  }
}

static void an_endless_source_ends_with_its_readers(void **state) {
  (void)state;
  for (unsigned i = 0; i < 16; i++) {
    line l;
    line_init(&l, i % 8, i < 8 ? 1 : 3);
    l.tallies[2].limit = 1000;
    ASSERT_OK(levada_job_run(l.job, 0, LEVADA_UNTIL_END, &failure));
    assert_int_equal(l.tallies[2].next, 1000);
    destroy(l.job, l.graph);
  }
}

static void a_failure_ends_the_run_until_a_load(void **state) {
  (void)state;
  for (unsigned i = 0; i < 4; i++) {
    line l;
    line_init(&l, i % 2 ? 7 : 0, i < 2 ? 1 : 3);
    levada_tensors *start = NULL, *later = NULL;
    ASSERT_OK(levada_tensors_create(&start, &failure));
    ASSERT_OK(levada_tensors_create(&later, &failure));
    ASSERT_FAILS(levada_job_load(l.job, NULL, start, &failure), LEVADA_INVALID, "no tensor named");
    ASSERT_OK(levada_job_save(l.job, NULL, start, &failure));
    l.tallies[1].fail_at = 30;
    ASSERT_FAILS(levada_job_run(l.job, 0, LEVADA_UNTIL_END, &failure), LEVADA_NOT_FINITE, "token 30 is bad");
    ASSERT_FAILS(levada_job_run(l.job, 0, LEVADA_UNTIL_END, &failure), LEVADA_INVALID, "earlier run");
    ASSERT_FAILS(levada_job_save(l.job, NULL, later, &failure), LEVADA_INVALID, "only single actors");
    ASSERT_FAILS(levada_job_save(l.job, "relai", later, &failure), LEVADA_INVALID, "did you mean 'relay'");
    ASSERT_OK(levada_job_save(l.job, "relay", later, &failure));
    l.tallies[1].fail_at = 0;
    l.tallies[0].limit = 100;
    ASSERT_OK(levada_job_load(l.job, NULL, start, &failure));
    ASSERT_OK(levada_job_run(l.job, 0, LEVADA_UNTIL_END, &failure));
    line_check(&l, 100);
    levada_tensors_destroy(start);
    levada_tensors_destroy(later);
    destroy(l.job, l.graph);
  }
}

static levada_outcome starve(levada_firing *firing) {
  (void)firing;
  return LEVADA_STARVED;
}

static void a_stall_names_actors_and_channels(void **state) {
  (void)state;
  const levada_actor_type merge = TYPE("t", .ports = PORTS(INPUT("new", 1), INPUT("old", 1), OUTPUT("out", 1)),
                                       .traits = LEVADA_DYNAMIC, .cpu = VARIANT(starve));
  for (size_t spread = 0; spread < 2; spread++) {
    tally tallies[2] = {0};
    levada_graph *graph = new_graph();
    levada_job *job = NULL;
    add(graph, "source", &line_types[0], &tallies[0]);
    add(graph, "merge", &merge, NULL);
    add(graph, "relay", &line_types[1], &tallies[1]);
    join(graph, "source.out", "merge.new");
    join(graph, "merge.out", "relay.in");
    join(graph, "relay.out", "merge.old");
    ASSERT_OK(
        create_placed(graph, (plan_actor[]){{.worker = 0}, {.worker = spread}, {.worker = 2 * spread}}, NULL, &job));
    ASSERT_FAILS(levada_job_run(job, 0, LEVADA_UNTIL_END, &failure), LEVADA_STALLED,
                 "'source' is blocked, channel 'source.out' has room for 0; "
                 "'merge' is starved, channel 'source.out' holds 16384, channel 'relay.out' holds 0; "
                 "'relay' is starved, channel 'merge.out' holds 0");
    destroy(job, graph);
  }
}

static levada_outcome overrun(levada_firing *firing) {
  firing->ports[0].moved = firing->ports[0].count + 1;
  return LEVADA_FIRED;
}

static levada_status report_fault(void *state, levada_error *error) {
  (void)state;
  return levada_fail(error, LEVADA_NOT_FINITE, "the device met a NaN");
}

static levada_status fail_to_create(levada_actor *actor, void **out_state, levada_error *error) {
  (void)actor;
  *out_state = malloc(1);
  return levada_fail(error, LEVADA_IO, "no such file");
}

static void expect_failure(levada_actor_type type, levada_status expected, const char *words) {
  levada_graph *graph = new_graph();
  levada_job *job = NULL;
  add(graph, "x", &type, NULL);
  levada_status status = levada_job_create(graph, NULL, &job, &failure);
  if (status == LEVADA_OK) status = levada_job_run(job, 0, type.traits ? LEVADA_UNTIL_END : 1, &failure);
  assert_int_equal(status, expected);
  assert_non_null(strstr(failure.message, words));
  destroy(job, graph);
}

static void broken_actors_are_named(void **state) {
  (void)state;
  const levada_port *out = line_types[0].ports, *view = PORTS({"v", LEVADA_OUTPUT, {LEVADA_U8}, {1}, LEVADA_VIEW});
  expect_failure((levada_actor_type)TYPE("t", .ports = out, .cpu = VARIANT(starve)), LEVADA_FAILED, "'x' answered");
  expect_failure((levada_actor_type)TYPE("t", .ports = out, .traits = LEVADA_DYNAMIC, .cpu = VARIANT(overrun)),
                 LEVADA_FAILED, "'x.out' moved 16385 tokens");
  expect_failure((levada_actor_type)TYPE("t", .ports = out, .cpu = VARIANT(do_nothing, .check = report_fault)),
                 LEVADA_NOT_FINITE, "met a NaN");
  expect_failure((levada_actor_type)TYPE("t", .ports = out, .cpu = VARIANT(do_nothing, fail_to_create, free)),
                 LEVADA_IO, "actor 'x': no such file");
  expect_failure((levada_actor_type)TYPE("t", .ports = view, .cpu = VARIANT(do_nothing)), LEVADA_INVALID, "set_view");
}

static void a_missing_device_is_an_error(void **state) {
  (void)state;
  levada_graph *graph = new_graph();
  levada_job *job = NULL;
  add(graph, "source", &line_types[0], NULL);
  ASSERT_FAILS(create_with(graph, "device", "opencl:99", &job), LEVADA_DEVICE, "opencl");
  ASSERT_OK(create_with(graph, "device", "auto", &job));
  const char *actor = NULL, *device = NULL;
  assert_true(levada_job_placement(job, 0, &actor, &device));
  assert_string_equal(actor, "source");
  assert_string_equal(device, "cpu");
  assert_false(levada_job_placement(job, 1, &actor, &device));
  ASSERT_FAILS(levada_job_run(job, 1, 1, &failure), LEVADA_INVALID, "expected a mode below 1");
  destroy(job, graph);
}

// Five bytes of room round up to eight, so a token takes sixteen.
typedef struct word {
  levada_chunk header;
  char letters[8];
} word;

static levada_outcome gather_words(levada_firing *firing) {
  const word *words = firing->ports[0].data;
  for (size_t i = 0; i < firing->count; i++) strncat(firing->state, words[i].letters, words[i].header.size_bytes);
  return LEVADA_FIRED;
}

static void chunks_and_given_tokens_arrive(void **state) {
  (void)state;
  const levada_actor_type echo = TYPE("t", .cpu = VARIANT(gather_words),
                                      .ports = PORTS({"in", LEVADA_INPUT, {LEVADA_U8, 1, {5}}, {1}, LEVADA_CHUNK},
                                                     {"out", LEVADA_OUTPUT, {LEVADA_U8, 1, {5}}, {1}, LEVADA_CHUNK}));
  char heard[32] = "";
  levada_graph *graph = new_graph();
  levada_job *job = NULL;
  add(graph, "echo", &echo, heard);
  join(graph, "echo.out", "echo.in");
  ASSERT_OK(levada_graph_prime(graph, "echo.out", (word[]){{{2}, "le..."}, {{4}, "vada."}}, 2, &failure));
  ASSERT_OK(levada_job_create(graph, NULL, &job, &failure));
  ASSERT_OK(levada_job_run(job, 0, 2, &failure));
  assert_string_equal(heard, "levada");
  destroy(job, graph);
}

int main(void) {
  caller = pthread_self();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_stop_falls_between_iterations),
      cmocka_unit_test(slow_iterations_are_not_batched),
      cmocka_unit_test(an_interrupted_stream_resumes_in_another_job),
      cmocka_unit_test(an_endless_source_ends_with_its_readers),
      cmocka_unit_test(a_failure_ends_the_run_until_a_load),
      cmocka_unit_test(a_stall_names_actors_and_channels),
      cmocka_unit_test(broken_actors_are_named),
      cmocka_unit_test(a_missing_device_is_an_error),
      cmocka_unit_test(chunks_and_given_tokens_arrive),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
