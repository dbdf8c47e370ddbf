// What it costs to take tokens to an accelerator and back, under each scheme.
//
//   transfers DEVICE MILLISECONDS
//
// A stream is host -> kernel -> host. A loop has the shape of training: the host reads a view of the device's weights
// and sends back a small token, on a worker of its own. The host touches a word in each page, and checks it.
#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/plan/plan.h"
#include "engine/run/job.h"

#include <stdio.h>
#include <stdlib.h>

extern const char embedded_transfers_cl[];

enum { PAGE_WORDS = 1024, THREADS = 256, MOST_BLOCKS = 1024, WEIGHT_WORDS = 66560 };

typedef struct trial {
  device_address device;
  transfer scheme;
  uint64_t limit_ns;
  size_t words, lag;
  uint32_t steps; // Dependent multiplications in each firing of the kernel, which set how long it takes.
  bool loop;
  uint32_t sent, taken;
  levada_buffer *weights;
  levada_program *program;
  levada_kernel *kernel;
} trial;

static levada_outcome send(levada_firing *firing) {
  trial *t = firing->state;
  uint32_t *out = firing->ports[0].data;
  size_t words = t->loop ? 1 : t->words;
  for (size_t k = 0; k < firing->count; k++, out += words) {
    t->sent++;
    for (size_t i = 0; i < words; i += PAGE_WORDS) out[i] = t->sent;
  }
  return LEVADA_FIRED;
}

static levada_outcome take(levada_firing *firing) {
  trial *t = firing->state;
  const uint32_t *in = firing->ports[t->loop].data;
  size_t late = t->loop ? t->lag + 1 : 0;
  for (size_t k = 0; k < firing->count; k++, in += t->words) {
    uint32_t expected = ++t->taken > late ? t->taken - (uint32_t)late + 1 : 0;
    for (size_t i = 0; i < t->words; i += PAGE_WORDS)
      if (in[i] != expected) {
        levada_fail(firing->error, LEVADA_FAILED, "token %u holds %u: expected %u", t->taken, in[i], expected);
        return LEVADA_ERROR;
      }
  }
  return t->loop ? send(firing) : LEVADA_FIRED;
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  trial *t = *out_state = levada_actor_context(actor);
  levada_device *device = levada_actor_device(actor);
  if (t->loop) TRY(levada_buffer_create(device, t->words * sizeof(uint32_t), &t->weights, error));
  if (t->loop) levada_actor_set_view(actor, 1, (levada_memory){t->weights, 0});
  TRY(levada_program_create(device, (const char *[]){embedded_transfers_cl, NULL}, &t->program, error));
  return levada_program_kernel(t->program, "add_one", &t->kernel, error);
}

static void destroy(void *state) {
  trial *t = state;
  levada_program_destroy(t->program);
  levada_buffer_destroy(t->weights);
}

static levada_outcome launch(levada_firing *firing) {
  const trial *t = firing->state;
  uint64_t count = firing->count * t->words;
  uint32_t stride = !t->loop;
  levada_argument arguments[] = {{firing->ports[0].memory},
                                 {firing->ports[1].memory},
                                 {.value = &count, .value_bytes = sizeof count},
                                 {.value = &stride, .value_bytes = sizeof stride},
                                 {.value = &t->steps, .value_bytes = sizeof t->steps}};
  size_t blocks = size_min(divide_up(count, THREADS), MOST_BLOCKS);
  levada_status status =
      levada_kernel_launch(t->kernel, blocks, THREADS, arguments, COUNT_OF(arguments), firing->error);
  return status == LEVADA_OK ? LEVADA_FIRED : LEVADA_ERROR;
}

static levada_status connect_actors(const trial *t, levada_graph *graph, levada_error *error) {
  TRY(levada_graph_connect(graph, "host.out", "kernel.in", error));
  TRY(levada_graph_connect(graph, "kernel.out", t->loop ? "host.in" : "sink.in", error));
  return t->loop ? levada_graph_prime(graph, "kernel.out", NULL, t->lag + 1, error) : LEVADA_OK;
}

static levada_status create_job(const trial *t, levada_graph *graph, size_t kernel_worker, levada_job **out_job,
                                levada_error *error) {
  TRY(connect_actors(t, graph, error));
  plan placed = {.actors = calloc(3, sizeof(plan_actor)),
                 .ring_tokens = calloc(2, sizeof(size_t)),
                 .transfers = calloc(2, sizeof(transfer)),
                 .cores = 2};
  if (!placed.actors || !placed.ring_tokens || !placed.transfers) {
    plan_deinit(&placed);
    return fail_memory(error, "a plan");
  }
  placed.actors[0] = placed.actors[2] = (plan_actor){.team = 1};
  placed.actors[1] = (plan_actor){t->device, kernel_worker, 1};
  placed.transfers[0] = placed.transfers[1] = t->scheme;
  return job_create_planned(graph, &placed, NULL, out_job, error);
}

// `serial` waits for each iteration before it starts the next.
static levada_status time_run(levada_job *job, bool serial, uint64_t iterations, uint64_t *out_ns,
                              levada_error *error) {
  uint64_t begin_ns = clock_ns();
  for (uint64_t i = 0; i < (serial ? iterations : 1); i++) TRY(levada_job_run(job, 0, serial ? 1 : iterations, error));
  *out_ns = clock_ns() - begin_ns;
  return LEVADA_OK;
}

// Finds a run that fills the time, and times it again, now that its pages have been touched.
static levada_status time_job(const trial *t, levada_job *job, bool serial, double *out_us, levada_error *error) {
  uint64_t iterations = 8, time_ns = 0;
  do TRY(time_run(job, serial, iterations *= 2, &time_ns, error));
  while (time_ns < t->limit_ns);
  TRY(time_run(job, serial, iterations, &time_ns, error));
  *out_us = (double)time_ns / 1e3 / (double)iterations;
  return LEVADA_OK;
}

static levada_status measure(trial t, const char *key, size_t kernel_worker, bool serial, levada_error *error) {
  levada_shape large = {LEVADA_U32, 1, {t.words}}, sent = {LEVADA_U32, 1, {t.loop ? 1 : t.words}};
  const levada_port host[] = {{"out", LEVADA_OUTPUT, sent, {1}}, {t.loop ? "in" : NULL, LEVADA_INPUT, large, {1}}, {0}};
  const levada_port kernel[] = {
      {"in", LEVADA_INPUT, sent, {1}}, {"out", LEVADA_OUTPUT, large, {1}, t.loop ? LEVADA_VIEW : LEVADA_TENSOR}, {0}};
  const levada_port sink[] = {{"in", LEVADA_INPUT, large, {1}}, {0}};
  static const levada_variant sender = {sizeof sender, send}, taker = {sizeof taker, take},
                              adder = {sizeof adder, launch, create, destroy};
  const levada_actor_type types[] = {{sizeof *types, "host", .ports = host, .cpu = t.loop ? &taker : &sender},
                                     {sizeof *types, "kernel", .ports = kernel, .cuda = &adder, .opencl = &adder},
                                     {sizeof *types, "sink", .ports = sink, .cpu = &taker}};
  levada_graph *graph = NULL;
  levada_job *job = NULL;
  double time_us = 0;
  levada_status status = levada_graph_create(1, &graph, error);
  for (size_t a = 0; a < COUNT_OF(types) - t.loop && status == LEVADA_OK; a++)
    status = levada_graph_add(graph, types[a].name, &types[a], NULL, &t, error);
  if (status == LEVADA_OK) status = create_job(&t, graph, kernel_worker, &job, error);
  if (status == LEVADA_OK) status = time_job(&t, job, serial, &time_us, error);
  printf(", \"%s\": %.3f", key, time_us);
  levada_job_destroy(job);
  levada_graph_destroy(graph);
  return status;
}

static levada_status measure_row(trial t, levada_error *error) {
  printf("{\"loop\": %d, \"bytes\": %zu, \"steps\": %u, \"scheme\": \"%s\"", t.loop, t.words * sizeof(uint32_t),
         t.steps, transfer_name(t.scheme));
  TRY(measure(t, "serial", 0, !t.loop, error));
  t.lag = 1;
  TRY(measure(t, "one_worker", 0, false, error));
  TRY(measure(t, "two_workers", 1, false, error));
  printf("}");
  return LEVADA_OK;
}

static levada_status measure_all(const char *device, uint64_t limit_ns, levada_error *error) {
  static const trial trials[] = {{.words = 16},
                                 {.words = 16 << 10},
                                 {.words = 1 << 18},
                                 {.words = 4 << 20, .steps = 100000},
                                 {.words = WEIGHT_WORDS, .steps = 6000, .loop = true},
                                 {.words = WEIGHT_WORDS, .steps = 128 * 6000, .loop = true}};
  const char *before = "{\"rows\": [\n";
  for (size_t i = 0; i < COUNT_OF(trials); i++)
    for (transfer scheme = TRANSFER_COPY; scheme < TRANSFER_COUNT; scheme++, before = ",\n") {
      trial t = trials[i];
      TRY(device_parse(device, &t.device, error));
      t.scheme = scheme;
      t.limit_ns = limit_ns;
      printf("%s", before);
      TRY(measure_row(t, error));
    }
  printf("]}\n");
  return LEVADA_OK;
}

int main(int argc, char **argv) {
  levada_error error = {.message = "expected DEVICE MILLISECONDS"};
  if (argc == 3 && measure_all(argv[1], strtoull(argv[2], NULL, 10) * 1000000, &error) == LEVADA_OK) return 0;
  fprintf(stderr, "transfers: %s\n", error.message);
  return 1;
}
