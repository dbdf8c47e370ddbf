// Which actors of an accelerator share a queue, and that those that do not are under way at once.
#include "engine/plan/branches.h"
#include "engine/run/crossing.h"
#include "engine/run/model.h"

static void link_actors(model *m, size_t from, size_t to, uint32_t words) {
  static const levada_rate once[] = {{1}, {1}};
  size_t port = 0;
  while (port < m->actors[from].port_count && m->actors[from].spec.ports[0][port].role != WRITES) port++;
  if (port == m->actors[from].port_count) model_add_port(&m->actors[from], WRITES, words, once);
  model_read(m, to, from, port, once);
  m->actors[from].firings[0] = m->actors[to].firings[0] = 1;
}

typedef struct layout {
  const char *links;  // Pairs of actors.
  const char *queues; // For each actor: '-' on the host, or else a letter that those of one queue share.
} layout;

static levada_job *create_job(levada_graph *graph, const char *queues, device_address device,
                              const char *const *pairs) {
  levada_settings *options = NULL;
  ASSERT_OK(levada_settings_create(&options, &failure));
  for (; *pairs; pairs += 2) ASSERT_OK(levada_settings_set(options, pairs[0], pairs[1], &failure));
  char id[DEVICE_ID_BYTES], key[64];
  device_format(device, id);
  for (size_t a = 0; a < graph->actor_count; a++) {
    snprintf(key, sizeof key, "place.%s", graph->actors[a]->name);
    ASSERT_OK(levada_settings_set(options, key, queues[a] == '-' ? "cpu" : id, &failure));
  }
  levada_job *job = NULL;
  ASSERT_OK(levada_job_create(graph, options, &job, &failure));
  levada_settings_destroy(options);
  return job;
}

static void check_layout(layout shape, device_address device, uint32_t words, const char *scheme, bool on) {
  model m;
  model_init(&m, strlen(shape.queues));
  for (size_t i = 0; i < strlen(shape.links); i += 3)
    link_actors(&m, (size_t)(shape.links[i] - 'a'), (size_t)(shape.links[i + 1] - 'a'), words);
  model_start(&m);
  levada_graph *graph = model_graph(&m);
  const char *options[] = {"feature.queues", on ? "on" : "off", "threads", on ? "1" : "4", "transfer", scheme, NULL};
  levada_job *job = create_job(graph, shape.queues, device, options);
  for (size_t a = 0; a < m.count; a++)
    for (size_t b = 0; b < a && shape.queues[a] != '-'; b++) {
      if (shape.queues[b] == '-') continue;
      bool together =
          !on || shape.queues[a] == shape.queues[b] || job->schedule.stage_of[a] == job->schedule.stage_of[b];
      if (on && strcmp(scheme, "copy") != 0) assert_int_equal(together, shape.queues[a] == shape.queues[b]);
      assert_int_equal(job->instances[a].queue == job->instances[b].queue, together);
      if (!on) assert_true(!job->instances[a].queue->sides[0] && !job->instances[a].queue->sides[1]);
    }
  model_run_beside(&m, job, 0, 1, words);
  model_run_beside(&m, job, 0, words > 1000 ? 6 : 50, words);
  destroy(job, graph);
  model_deinit(&m);
}

static void only_independent_actors_get_queues_of_their_own(void **state) {
  (void)state;
  static const layout layouts[] = {
      {"ab bc de ef", "-x--y-"},         // Two chains.
      {"ab ac ad be cf dg", "-xyz---"},  // One source for three.
      {"ab ac bd cd", "-xy-"},           // They meet again on the host,
      {"ab ac bd cd de", "-xxx-"},       // or on the accelerator.
      {"ab bc cd de", "-x-x-"},          // One needs the other by way of the host.
      {"ab bc cd ef fg gh", "-xx--yy-"}, // Longer chains.
      {"ab cd", "xxyy"},                 // The host takes no part.
  };
  static const char *const schemes[] = {"copy", "pinned", "shared"};
  accelerators devices = need_accelerators();
  for (size_t d = 0; d < devices.count; d++)
    for (size_t i = 0; i < 2 * COUNT_OF(layouts); i++) {
      for (size_t s = 0; s < COUNT_OF(schemes); s++)
        check_layout(layouts[i / 2], devices.addresses[d], 5, schemes[s], i % 2);
      if (i < 4) check_layout(layouts[i / 2], devices.addresses[d], 33001, "auto", i % 2);
    }
}

// Each kernel raises its own flag, and then runs until it sees the other's.
static const char meeting_kernel[] =
    "LEVADA_KERNEL void meet(LEVADA_BUFFER(volatile levada_u32, flags), levada_u32 own, levada_u32 patience) {\n"
    "  LEVADA_OPEN(volatile levada_u32, flags);\n"
    "  flags[own] = 1;\n"
    "  for (levada_u32 i = 0; i < patience && !flags[1 - own]; i++) continue;\n"
    "  flags[2 + own] = flags[1 - own];\n"
    "}\n";

typedef struct guest {
  levada_buffer *flags;
  uint32_t own, patience;
  levada_program *program;
  levada_kernel *kernel;
} guest;

static levada_status guest_create(levada_actor *actor, void **out_state, levada_error *error) {
  guest *self = *out_state = levada_actor_context(actor);
  TRY(levada_program_create(levada_actor_device(actor), (const char *[]){meeting_kernel, NULL}, &self->program, error));
  return levada_program_kernel(self->program, "meet", &self->kernel, error);
}

static void guest_destroy(void *state) { levada_program_destroy(((guest *)state)->program); }

static levada_outcome guest_fire(levada_firing *firing) {
  const guest *self = firing->state;
  levada_argument arguments[] = {
      {{self->flags}}, {.value = &self->own, .value_bytes = 4}, {.value = &self->patience, .value_bytes = 4}};
  return levada_kernel_launch(self->kernel, 1, 1, arguments, 3, firing->error) == LEVADA_OK ? LEVADA_FIRED
                                                                                            : LEVADA_ERROR;
}

static bool kernels_meet(levada_device *device, bool one_source, const char *queues, uint32_t patience) {
  static const levada_variant host = {sizeof host, do_nothing},
                              away = {sizeof away, guest_fire, guest_create, guest_destroy};
  static const levada_port ports[] = {INPUT("in", 1), OUTPUT("out", 1), {0}}, input[] = {INPUT("in", 1), {0}};
  static const levada_actor_type source = TYPE("source", .ports = ports + 1, .cpu = &host),
                                 middle = TYPE("middle", .ports = ports, .cuda = &away, .opencl = &away),
                                 sink = TYPE("sink", .ports = input, .cpu = &host);
  levada_buffer *flags = NULL;
  uint32_t seen[4];
  ASSERT_OK(levada_buffer_create(device, sizeof seen, &flags, &failure));
  guest guests[] = {{flags, 0, patience}, {flags, 1, patience}};
  levada_graph *graph = new_graph();
  add(graph, "a", &source, NULL), add(graph, "b", &middle, &guests[0]), add(graph, "c", &sink, NULL);
  add(graph, "e", &middle, &guests[1]), add(graph, "f", &sink, NULL);
  if (!one_source) add(graph, "d", &source, NULL);
  join(graph, "a.out", "b.in"), join(graph, "b.out", "c.in");
  join(graph, one_source ? "a.out" : "d.out", "e.in"), join(graph, "e.out", "f.in");
  const char *options[] = {"feature.queues", queues, "threads", strcmp(queues, "on") == 0 ? "1" : "2", NULL};
  levada_job *job = create_job(graph, "-x-y--", device_describe(device)->address, options);
  ASSERT_OK(levada_job_run(job, 0, 1, &failure));
  ASSERT_OK(levada_memory_read(seen, (levada_memory){flags}, sizeof seen, &failure));
  destroy(job, graph);
  levada_buffer_destroy(flags);
  return seen[2] && seen[3];
}

static void one_worker_runs_two_kernels_at_once(void **state) {
  (void)state;
  accelerators devices = need_accelerators();
  for (size_t d = 0; d < devices.count; d++) {
    levada_device *device = NULL;
    ASSERT_OK(device_open(devices.addresses[d], &device, &failure));
    const device_info *info = device_describe(device);
    bool emulated = strcmp(info->kind, "cpu") == 0;
    // OpenCL promises no device that it runs two queues at once, but PoCL does so.
    bool able = info->units > 1 && (info->address.backend == DEVICE_CUDA || strstr(info->name, "pthread"));
    for (int one_source = 0; one_source < 2; one_source++) {
      assert_false(kernels_meet(device, one_source, "off", 100000));
      if (able) assert_true(kernels_meet(device, one_source, "on", emulated ? UINT32_MAX : 20000000));
    }
    device_close(device);
  }
}

static void queues_are_few_however_many_the_actors(void **state) {
  (void)state;
  enum { ACTORS = 2 * BRANCHES_MOST_QUEUES + 3 };
  static const levada_variant idle = {sizeof idle, do_nothing};
  static const levada_port ports[] = {OUTPUT("out", 1), {0}};
  static const levada_actor_type lone = TYPE("lone", .ports = ports, .cuda = &idle, .opencl = &idle);
  levada_graph *graph = new_graph();
  char name[16], queues[ACTORS] = {0};
  for (size_t a = 0; a < ACTORS; a++) {
    snprintf(name, sizeof name, "a%zu", a);
    add(graph, name, &lone, NULL);
  }
  levada_job *job = create_job(graph, queues, need_accelerators().addresses[0], (const char *[]){"threads", "1", NULL});
  size_t count = 0;
  for (const queue *lane = job->workers->queues; lane; lane = lane->next) count++;
  assert_int_equal(count, BRANCHES_MOST_QUEUES);
  ASSERT_OK(levada_job_run(job, 0, 100, &failure));
  destroy(job, graph);
}

static void shared_falls_back_to_pinned(void **state) {
  (void)state;
  accelerators devices = need_accelerators();
  for (size_t i = 0; i < 4 * devices.count; i++) {
    bool on = i % 2, large = i / 2 % 2;
    model m;
    model_init(&m, 3);
    link_actors(&m, 0, 1, large ? 1 << 18 : 5), link_actors(&m, 1, 2, 5);
    model_start(&m);
    levada_graph *graph = model_graph(&m);
    const char *options[] = {"transfer", "shared", "feature.shared-memory", on ? "true" : "false", NULL};
    levada_job *job = create_job(graph, "-x-", devices.addresses[i / 4], options);
    const endpoint *input = job->instances[1].ports;
    bool in_place = large ? crossing_in_place(input->crossing) : input->site->host != NULL;
    assert_int_equal(in_place, on && job_actor_device(job, 1)->reach >= (large ? REACH_ADOPTED : REACH_MAPPED));
    model_run_beside(&m, job, 0, 2, (unsigned)i);
    destroy(job, graph);
    model_deinit(&m);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(only_independent_actors_get_queues_of_their_own),
      cmocka_unit_test(one_worker_runs_two_kernels_at_once),
      cmocka_unit_test(queues_are_few_however_many_the_actors),
      cmocka_unit_test(shared_falls_back_to_pinned),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
