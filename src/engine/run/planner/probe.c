#include "engine/run/planner/probe.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/bus.h"
#include "engine/device/cpu/cpu.h"
#include "engine/run/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

extern const char embedded_probe_cl[];

enum { IN, OUT };
enum {
  SMALL_BYTES = 64,
  LARGE_BYTES = 256 << 10,
  LINE_FLOATS = 16,
  THREADS = 64,
  LAPS = 5,
  ATTEMPTS = 3,
  LAP_NS = 600000,
  SLEEPY_NS = 2 * PLAN_SPIN_NS
};

// A host actor and another that pass tokens to each other.
typedef struct rally {
  device_address device;
  transfer scheme;
  size_t token_bytes, workers, tokens;
  uint64_t delay_ns; // Of the first actor, in each iteration.
  levada_kernel *kernel;
  levada_program *program;
} rally;

// With a period, iterations never share a call, as they would not in a loop with feedback.
static levada_status describe(levada_actor *actor, levada_error *error) {
  (void)error;
  const rally *game = levada_actor_context(actor);
  for (size_t port = IN; port <= OUT; port++) {
    levada_actor_set_shape(actor, port, &(levada_shape){LEVADA_F32, 1, {game->token_bytes / sizeof(float)}});
    levada_actor_set_rate(actor, port, 0, (levada_rate){1, 2});
  }
  return LEVADA_OK;
}

static levada_outcome fire_on_cpu(levada_firing *firing) {
  const rally *game = firing->state;
  const float *in = firing->ports[IN].data;
  float *out = firing->ports[OUT].data;
  for (size_t i = 0; i < game->token_bytes / sizeof(float); i += LINE_FLOATS) out[i] = in[i];
  if (game->delay_ns && firing->actor->id == 0)
    for (uint64_t end_ns = clock_ns() + game->delay_ns; clock_ns() < end_ns;) continue;
  return LEVADA_FIRED;
}

static levada_status create_on_gpu(levada_actor *actor, void **out_state, levada_error *error) {
  rally *game = *out_state = levada_actor_context(actor);
  TRY(levada_program_create(levada_actor_device(actor), (const char *[]){embedded_probe_cl, NULL}, &game->program,
                            error));
  return levada_program_kernel(game->program, "probe_echo", &game->kernel, error);
}

static void destroy_on_gpu(void *state) { levada_program_destroy(((rally *)state)->program); }

static levada_status launch_echo(levada_kernel *kernel, levada_memory in, levada_memory out, size_t size_bytes,
                                 levada_error *error) {
  uint64_t floats = size_bytes / sizeof(float);
  const levada_argument arguments[] = {{in}, {out}, {.value = &floats, .value_bytes = sizeof floats}};
  return levada_kernel_launch(kernel, divide_up(floats, THREADS), THREADS, arguments, COUNT_OF(arguments), error);
}

static levada_outcome fire_on_gpu(levada_firing *firing) {
  const rally *game = firing->state;
  return launch_echo(game->kernel, firing->ports[IN].memory, firing->ports[OUT].memory, game->token_bytes,
                     firing->error) == LEVADA_OK
             ? LEVADA_FIRED
             : LEVADA_ERROR;
}

static const levada_variant cpu = {sizeof cpu, fire_on_cpu};
static const levada_variant gpu = {sizeof gpu, fire_on_gpu, create_on_gpu, destroy_on_gpu};
static const levada_actor_type echo_type = {
    .size = sizeof echo_type,
    .name = "echo",
    .ports = (const levada_port[]){{"in", LEVADA_INPUT}, {"out", LEVADA_OUTPUT}, {0}},
    .cpu = &cpu,
    .cuda = &gpu,
    .opencl = &gpu,
    .describe = describe,
};

static levada_status create_rally(rally *game, levada_graph **out_graph, levada_job **out_job, levada_error *error) {
  TRY(levada_graph_create(1, out_graph, error));
  levada_graph *graph = *out_graph;
  TRY(levada_graph_add(graph, "near", &echo_type, NULL, game, error));
  TRY(levada_graph_add(graph, "far", &echo_type, NULL, game, error));
  TRY(levada_graph_connect(graph, "near.out", "far.in", error));
  TRY(levada_graph_connect(graph, "far.out", "near.in", error));
  TRY(levada_graph_prime(graph, "far.out", NULL, game->tokens, error));
  plan placed;
  levada_status status = plan_allocate(&placed, graph, error);
  if (status == LEVADA_OK) {
    placed.actors[0] = (plan_actor){.team = 1};
    placed.actors[1] = (plan_actor){game->device, game->workers - 1, 1};
    placed.transfers[0] = placed.transfers[1] = game->scheme;
    placed.cores = game->workers;
    placed.fixed = true;
    status = job_create_planned(graph, &placed, NULL, out_job, error);
  }
  plan_deinit(&placed);
  return status;
}

// The best lap: a link is what the hardware allows, and the runtime copes with a core that is taken.
static levada_status time_iterations(levada_job *job, double *out_ns, levada_error *error) {
  double samples[LAPS + 2] = {0}; // The first two find the length of a lap.
  for (size_t lap = 0, iterations = 2; lap < COUNT_OF(samples); lap++) {
    uint64_t begin_ns = clock_ns();
    TRY(levada_job_run(job, 0, iterations, error));
    samples[lap] = (double)(clock_ns() - begin_ns) / (double)iterations;
    iterations = size_max((size_t)(LAP_NS / samples[lap]), 8);
  }
  *out_ns = INFINITY;
  for (size_t lap = 2; lap < COUNT_OF(samples); lap++) *out_ns = fmin(*out_ns, samples[lap]);
  return LEVADA_OK;
}

static levada_status time_rally_once(rally game, double *out_ns, levada_error *error) {
  levada_graph *graph = NULL;
  levada_job *job = NULL;
  levada_status status = create_rally(&game, &graph, &job, error);
  if (status == LEVADA_OK) status = time_iterations(job, out_ns, error);
  levada_job_destroy(job);
  levada_graph_destroy(graph);
  *out_ns /= 2;
  return status;
}

// Gives the time of one crossing: half an iteration. Two threads that the system put on one core each wait out the
// other's spin, and new ones may be luckier.
static levada_status time_rally(rally game, double *out_ns, levada_error *error) {
  for (size_t attempt = 0; attempt < ATTEMPTS; attempt++) {
    TRY(time_rally_once(game, out_ns, error));
    if (game.workers == 1 || *out_ns - (double)game.delay_ns / 2 < PLAN_SPIN_NS / 2.0) break;
  }
  return LEVADA_OK;
}

static levada_status time_link(device_address device, transfer scheme, platform_link *out_link, levada_error *error) {
  size_t workers = device.backend == DEVICE_CPU ? 2 : 1;
  double large_ns = 0;
  TRY(time_rally((rally){device, scheme, SMALL_BYTES, workers, 1}, &out_link->latency_ns, error));
  TRY(time_rally((rally){device, scheme, LARGE_BYTES, workers, 1}, &large_ns, error));
  out_link->bytes_per_ns = LARGE_BYTES / fmax(large_ns - out_link->latency_ns, large_ns / 4);
  out_link->overhead_ns = out_link->latency_ns;
  if (cpu_cores() > 1) TRY(time_rally((rally){device, scheme, SMALL_BYTES, 2, 4}, &out_link->overhead_ns, error));
  return LEVADA_OK;
}

// The peak of one core, from its clock and its vectors. An addition that waits for the one before takes a cycle.
static double host_gflops(void) {
  enum { ADDITIONS = 200000 };
  static const double per_cycle[] = {[ISA_SCALAR] = 4, [ISA_AVX2] = 32, [ISA_AVX512] = 64, [ISA_NEON] = 16};
  double least_ns = INFINITY;
  for (size_t lap = 0; lap < LAPS; lap++) {
    uint64_t begin_ns = clock_ns(), sum = begin_ns;
#pragma GCC unroll 8
    for (size_t i = 0; i < ADDITIONS; i++) {
      sum += begin_ns;
      __asm__ volatile("" : "+r"(sum));
    }
    least_ns = fmin(least_ns, (double)(clock_ns() - begin_ns));
  }
  cpu_isa isa = ISA_SCALAR;
  cpu_isa_choose(&isa, NULL);
  return per_cycle[isa] * ADDITIONS / least_ns;
}

static levada_status time_copy(double *out_bytes_per_ns, levada_error *error) {
  char *block = calloc(2, LARGE_BYTES);
  if (!block) return fail_memory(error, "timing a copy");
  *out_bytes_per_ns = 0;
  for (size_t lap = 0; lap < (size_t)2 * LAPS; lap++) {
    uint64_t begin_ns = clock_ns();
    memcpy(block + lap % 2 * LARGE_BYTES, block + (lap + 1) % 2 * LARGE_BYTES, LARGE_BYTES);
    __asm__ volatile("" : : "r"(block) : "memory");
    *out_bytes_per_ns = fmax(*out_bytes_per_ns, LARGE_BYTES / (double)(clock_ns() - begin_ns + 1));
  }
  free(block);
  return LEVADA_OK;
}

levada_status probe_host(bool several_cores, host_speeds *out_speeds, levada_error *error) {
  *out_speeds = (host_speeds){.gflops = host_gflops()};
  TRY(time_copy(&out_speeds->copy_bytes_per_ns, error));
  if (!several_cores) return LEVADA_OK;
  double sleepy_ns = 0;
  TRY(time_link((device_address){DEVICE_CPU}, TRANSFER_AUTO, &out_speeds->between_cores, error));
  TRY(time_rally((rally){{DEVICE_CPU}, TRANSFER_AUTO, SMALL_BYTES, 2, 1, SLEEPY_NS}, &sleepy_ns, error));
  out_speeds->wake_ns = fmax(2 * (sleepy_ns - out_speeds->between_cores.latency_ns) - SLEEPY_NS, 0);
  return LEVADA_OK;
}

typedef struct bench {
  levada_device *device;
  levada_program *program;
  levada_buffer *buffer;
  device_recording *recording;
} bench;

static levada_status time_firing(bench *on, double *out_ns, levada_error *error) {
  enum { LAUNCHES = 64 };
  levada_kernel *kernel = NULL;
  TRY(levada_program_kernel(on->program, "probe_echo", &kernel, error));
  TRY(device_record_begin(on->device, error));
  levada_status status = LEVADA_OK;
  for (size_t i = 0; i < LAUNCHES && status == LEVADA_OK; i++)
    status =
        launch_echo(kernel, (levada_memory){on->buffer}, (levada_memory){on->buffer, SMALL_BYTES}, SMALL_BYTES, error);
  levada_status ended = device_record_end(on->device, &on->recording, status == LEVADA_OK ? error : NULL);
  TRY(status == LEVADA_OK ? ended : status);
  for (size_t lap = 0; lap < 2; lap++) {
    uint64_t begin_ns = clock_ns();
    TRY(device_replay(on->recording, error));
    TRY(device_wait(on->device, error));
    *out_ns = (double)(clock_ns() - begin_ns) / LAUNCHES;
  }
  return LEVADA_OK;
}

static levada_status time_arithmetic(const bench *on, double *out_gflops, levada_error *error) {
  levada_kernel *kernel = NULL;
  TRY(levada_program_kernel(on->program, "probe_arithmetic", &kernel, error));
  size_t blocks = 32 * device_describe(on->device)->units;
  double time_ns = 0;
  // The first launch may compile, so it does not count.
  for (int rounds = 64; rounds <= 1 << 20 && (rounds <= 256 || time_ns < 2 * LAP_NS); rounds *= 4) {
    const levada_argument arguments[] = {{{on->buffer}}, {.value = &rounds, .value_bytes = sizeof rounds}};
    uint64_t begin_ns = clock_ns();
    TRY(levada_kernel_launch(kernel, blocks, THREADS, arguments, COUNT_OF(arguments), error));
    TRY(device_wait(on->device, error));
    time_ns = (double)(clock_ns() - begin_ns);
    *out_gflops = 8.0 * rounds * (double)blocks * THREADS / time_ns;
  }
  return LEVADA_OK;
}

static levada_status time_device(bench *on, platform_device *device, levada_error *error) {
  uint64_t begin_ns = clock_ns();
  TRY(device_open(device->address, &on->device, error));
  device->startup_ns = (double)(clock_ns() - begin_ns);
  TRY(levada_program_create(on->device, (const char *[]){embedded_probe_cl, NULL}, &on->program, error));
  TRY(levada_buffer_create(on->device, (size_t)2 * SMALL_BYTES, &on->buffer, error));
  TRY(time_firing(on, &device->firing_ns, error));
  TRY(time_arithmetic(on, &device->gflops, error));
  for (transfer scheme = TRANSFER_COPY; scheme < TRANSFER_COUNT; scheme++)
    TRY(time_link(device->address, scheme, &device->links[scheme], error));
  TRY(bus_glance(device->address, &device->bus_bytes_per_ns, error));
  device->bus_bytes_per_ns /= 1e9;
  return LEVADA_OK;
}

levada_status probe_accelerator(platform_device *device, levada_error *error) {
  bench on = {0};
  levada_status status = time_device(&on, device, error);
  device_recording_destroy(on.recording);
  levada_buffer_destroy(on.buffer);
  levada_program_destroy(on.program);
  device_close(on.device);
  return status;
}
