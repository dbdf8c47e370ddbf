// Each transfer scheme on a chain from the host through an accelerator and back: its results, where it keeps the
// tokens, and what it lets happen at once.
#include "engine/run/crossing.h"
#include "engine/run/model.h"

#include "engine/base/clock.h"

enum { SOURCE, MIDDLE, SINK, ACTORS };

// The thread sanitizer checks every word, so it gets neither the longest chains nor a second run of the rest.
#ifdef __SANITIZE_THREAD__
enum { THINNED = true };
#else
enum { THINNED = false };
#endif

typedef struct chain {
  uint32_t words, peek;
  bool view, dynamic, apart;
} chain;

static void check_chain(chain c, device_address device, transfer scheme, unsigned label) {
  model m;
  model_init(&m, ACTORS);
  levada_rate once[] = {{1}, {1}}, peeking[] = {{1, 1, c.peek}, {1, 1, c.peek}};
  size_t port = model_add_port(&m.actors[SOURCE], WRITES, c.words, once);
  m.actors[SOURCE].ports[port].initial = c.peek;
  model_read(&m, MIDDLE, SOURCE, port, peeking);
  model_read(&m, SINK, MIDDLE, model_add_port(&m.actors[MIDDLE], c.view ? SHOWS : WRITES, c.words + 2, once), once);
  for (size_t a = 0; a < ACTORS; a++) m.actors[a].firings[0] = 1;
  m.actors[MIDDLE].spec.dynamic = c.dynamic;
  m.actors[SOURCE].spec.limit = c.dynamic ? 40 : 11;
  model_start(&m);
  levada_graph *graph = model_graph(&m);
  levada_job *job = NULL;
  ASSERT_OK(create_crossing(graph, (plan_actor[ACTORS]){[MIDDLE] = {device, c.apart}}, (transfer[]){scheme, scheme},
                            NULL, &job));
  if (!c.dynamic) model_run_beside(&m, job, 0, 3, label);
  assert_false(model_run(&m, 0, 1000));
  ASSERT_OK(levada_job_run(job, 0, LEVADA_UNTIL_END, &failure));
  model_compare(&m, job, SINK, label);
  destroy(job, graph);
  model_deinit(&m);
}

// Odd sizes make spans wrap round their rings. The large ones go by way of the side queues.
static void check_chains(device_address device) {
  static const chain chains[] = {{3, 1},
                                 {2001, 1, .view = true},
                                 {3, 2, .apart = true},
                                 {33001, 1, .apart = true},
                                 {33001, .view = true, .apart = true},
                                 {33001, 1, .dynamic = true},
                                 {270001}};
  for (unsigned i = 0; i < COUNT_OF(chains) - 2 * (size_t)THINNED; i++)
    for (transfer scheme = TRANSFER_COPY; scheme < TRANSFER_COUNT; scheme++)
      check_chain(chains[i], device, scheme, 10 * i + scheme);
}

static void every_scheme_matches_the_simulator(void **state) {
  (void)state;
  accelerators devices = need_accelerators();
  for (size_t d = 0; d < devices.count; d++) {
    check_chains(devices.addresses[d]);
    if (THINNED || devices.addresses[d].backend != DEVICE_OPENCL) continue;
    char *old = variable_replace("LEVADA_OPENCL_DISCRETE", "1");
    check_chains(devices.addresses[d]);
    variable_restore("LEVADA_OPENCL_DISCRETE", old);
  }
}

// The first kernel runs until the source has made a second token, or a quick one would bring the sink's turn too soon.
// The second says that it has begun, and then runs until the sink has the first one's token.
enum { STARTED, TAKEN, WITNESSED, FIRINGS, SUPPLIED, FLAGS };
enum { BRIEF = 10000 }; // The kernel's patience, in turns of its loop, where nobody is expected to come.
static const char gate_kernel[] = "LEVADA_KERNEL void gate(LEVADA_BUFFER(volatile levada_u32, flags),\n"
                                  "                        levada_u32 patience) {\n"
                                  "  LEVADA_OPEN(volatile levada_u32, flags);\n"
                                  "  levada_u32 firing = flags[3]++;\n"
                                  "  for (levada_u32 i = 0; firing == 0 && i < patience && !flags[4]; i++) continue;\n"
                                  "  if (firing != 1) return;\n"
                                  "  flags[0] = 1;\n"
                                  "  for (levada_u32 i = 0; i < patience && !flags[1]; i++) flags[0] = 1;\n"
                                  "  flags[2] = flags[1];\n"
                                  "}\n";

typedef struct gate {
  levada_buffer *flags;
  levada_program *program;
  levada_kernel *kernel;
  uint32_t patience;
  device_reach reach;
  levada_memory input; // Of the latest call.
  size_t made, lead;   // The source's tokens, and how many it had made by the first call that followed one.
} gate;

static levada_status gate_create(levada_actor *actor, void **out_state, levada_error *error) {
  gate *self = *out_state = levada_actor_context(actor);
  self->reach = device_describe(levada_actor_device(actor))->reach;
  TRY(device_mapped_create(levada_actor_device(actor), FLAGS * sizeof(uint32_t), &self->flags, error));
  TRY(levada_program_create(levada_actor_device(actor), (const char *[]){gate_kernel, NULL}, &self->program, error));
  return levada_program_kernel(self->program, "gate", &self->kernel, error);
}

static void gate_destroy(void *state) {
  gate *self = state;
  levada_program_destroy(self->program);
  levada_buffer_destroy(self->flags);
}

static levada_outcome gate_fire(levada_firing *firing) {
  gate *self = firing->state;
  self->input = firing->ports[0].memory;
  if (!self->lead) self->lead = self->made;
  levada_argument arguments[] = {{{self->flags}}, {.value = &self->patience, .value_bytes = sizeof self->patience}};
  for (size_t i = 0; self->reach && i < firing->count; i++)
    if (levada_kernel_launch(self->kernel, 1, 1, arguments, COUNT_OF(arguments), firing->error)) return LEVADA_ERROR;
  return LEVADA_FIRED;
}

static levada_outcome make(levada_firing *firing) {
  gate *self = firing->state;
  atomic_uint *flags = levada_buffer_data(self->flags);
  self->made += firing->count;
  flags[SUPPLIED] = self->made > 1;
  return LEVADA_FIRED;
}

static levada_outcome take(levada_firing *firing) {
  const gate *self = firing->state;
  atomic_uint *flags = levada_buffer_data(self->flags);
  for (uint64_t end_ns = clock_ns() + (self->patience > BRIEF ? 30000000000 : 1000000);
       self->reach && !flags[STARTED] && clock_ns() < end_ns;)
    sched_yield();
  flags[TAKEN] = flags[STARTED];
  return LEVADA_FIRED;
}

static levada_job *gate_job(gate *self, size_t words, const plan_actor *places, transfer scheme,
                            levada_graph **out_graph) {
  static const levada_variant source = {sizeof source, make}, sink = {sizeof sink, take};
  static const levada_variant gated = {sizeof gated, gate_fire, gate_create, gate_destroy};
  static levada_port ports[3], input[2];
  ports[0] = input[0] = (levada_port){"in", LEVADA_INPUT, {LEVADA_U32, 1, {words}}, {1}};
  ports[1] = (levada_port){"out", LEVADA_OUTPUT, {LEVADA_U32, 1, {words}}, {1}};
  static const levada_actor_type types[] = {TYPE("source", .ports = ports + 1, .cpu = &source),
                                            TYPE("middle", .ports = ports, .cuda = &gated, .opencl = &gated),
                                            TYPE("sink", .ports = input, .cpu = &sink)};
  levada_graph *graph = *out_graph = new_graph();
  for (size_t a = 0; a < ACTORS; a++) add(graph, types[a].name, &types[a], self);
  join(graph, "source.out", "middle.in");
  join(graph, "middle.out", "sink.in");
  levada_job *job = NULL;
  ASSERT_OK(create_crossing(graph, places, (transfer[]){scheme, scheme}, NULL, &job));
  return job;
}

// A worker that waited for its copies or its kernels could not hand over a token while its next kernel runs.
static bool overlaps(device_address device, size_t hand, transfer scheme, uint32_t patience) {
  gate self = {.patience = patience};
  levada_graph *graph = NULL;
  levada_job *job = gate_job(&self, 1 << 18, (plan_actor[ACTORS]){[MIDDLE] = {device, hand}}, scheme, &graph);
  ASSERT_OK(levada_job_run(job, 0, 2, &failure));
  bool witnessed = ((uint32_t *)levada_buffer_data(self.flags))[WITNESSED];
  destroy(job, graph);
  return witnessed;
}

static void a_token_arrives_while_the_next_kernel_runs(void **state) {
  (void)state;
  accelerators devices = need_accelerators();
  size_t tested = 0, failures = 0;
  for (const device_address *address = devices.addresses; address < devices.addresses + devices.count; address++) {
    levada_device *device = NULL;
    ASSERT_OK(device_open(*address, &device, &failure));
    bool able = device_describe(device)->reach && device_describe(device)->units > 1;
    uint32_t patience = strcmp(device_describe(device)->kind, "cpu") ? 5000000 : UINT32_MAX; // Some seconds.
    device_close(device);
    if (!able) continue;
    assert_false(overlaps(*address, 0, TRANSFER_COPY, BRIEF));
    for (size_t i = 0; i < 4; i++) {
      transfer scheme = i % 2 ? TRANSFER_SHARED : TRANSFER_AUTO;
      if (overlaps(*address, i / 2, scheme, patience)) continue;
      char id[DEVICE_ID_BYTES];
      device_format(*address, id);
      print_error("%s on worker %zu does not overlap by %s\n", id, i / 2, transfer_name(scheme));
      failures++;
    }
    tested++;
  }
  assert_int_equal(failures, 0);
  if (!tested) skip();
}

// Calls on a ring in place are not recorded, so each shows how far the source has come.
static void an_accelerator_is_fed_before_its_ring_is_full(void **state) {
  (void)state;
  accelerators devices = need_accelerators();
  size_t tested = 0;
  for (size_t d = 0; d < devices.count; d++) {
    gate self = {0};
    levada_graph *graph = NULL;
    levada_job *job =
        gate_job(&self, 1 << 18, (plan_actor[ACTORS]){[MIDDLE] = {devices.addresses[d]}}, TRANSFER_SHARED, &graph);
    ASSERT_OK(levada_job_run(job, 0, 8, &failure));
    destroy(job, graph);
    if (self.reach != REACH_ADOPTED) continue;
    assert_int_equal(self.lead, 1);
    tested++;
  }
  if (!tested) skip();
}

static void check_memory(device_address device, size_t hand, transfer scheme, size_t words, transfer expected) {
  gate self = {0};
  levada_graph *graph = NULL;
  levada_job *job = gate_job(&self, words, (plan_actor[ACTORS]){[MIDDLE] = {device, hand}}, scheme, &graph);
  ASSERT_OK(levada_job_run(job, 0, 1, &failure));
  const channel *pipe = job->instances[MIDDLE].ports[0].channel;
  bool locked = hand ? pipe->crossings->pages != NULL : pipe->sites[0].queue != NULL;
  bool reachable = self.reach >= (hand ? REACH_ADOPTED : REACH_MAPPED);
  assert_int_equal(locked, expected != TRANSFER_COPY);
  assert_int_equal(levada_buffer_data(self.input.buffer) != NULL, expected == TRANSFER_SHARED && reachable);
  destroy(job, graph);
}

static void each_scheme_uses_its_own_kind_of_memory(void **state) {
  (void)state;
  accelerators devices = need_accelerators();
  for (size_t d = 0; d < devices.count; d++)
    for (size_t hand = 0; hand < 2; hand++) {
      for (transfer scheme = TRANSFER_COPY; scheme < TRANSFER_COUNT; scheme++)
        check_memory(devices.addresses[d], hand, scheme, 2000, scheme);
      check_memory(devices.addresses[d], hand, TRANSFER_AUTO, 2000, TRANSFER_PINNED);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_scheme_matches_the_simulator),
      cmocka_unit_test(a_token_arrives_while_the_next_kernel_runs),
      cmocka_unit_test(an_accelerator_is_fed_before_its_ring_is_full),
      cmocka_unit_test(each_scheme_uses_its_own_kind_of_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
