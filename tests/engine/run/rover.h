// A roaming actor whose state is its count of tokens, between an endless source and a sink that checks every token.
// Naps stand for its costs, so that no verdict depends on the speed of the machine.
#ifndef LEVADA_TESTS_RUN_ROVER_H
#define LEVADA_TESTS_RUN_ROVER_H

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "engine/run/network.h"

#include <stdatomic.h>

enum { ROVER_CPU_TOKENS = 256 }; // In a call.

typedef struct rover_spec {
  long cpu_nap_ns, device_nap_ns; // In a call. With the second, a call on the device takes one token.
  size_t fatal_call;              // On the device, counted from 1. 0 is none.
  bool refuses;                   // To be created on a device.
  atomic_size_t creations, device_calls, later_cpu_calls;
} rover_spec;

typedef struct rover {
  rover_spec *spec;
  uint32_t count;
  levada_program *program;
  levada_kernel *kernel;
} rover;

static const char rover_kernel[] =
    "LEVADA_KERNEL void rove(LEVADA_BUFFER(const levada_u32, in), LEVADA_BUFFER(levada_u32, out),\n"
    "                        levada_u32 first, levada_u32 count) {\n"
    "  LEVADA_OPEN(const levada_u32, in); LEVADA_OPEN(levada_u32, out);\n"
    "  LEVADA_FOR_EACH(i, count) out[i] = 3 * in[i] + first + i;\n"
    "}\n";

static inline levada_status rover_create(levada_actor *actor, void **out_state, levada_error *error) {
  rover *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a rover");
  self->spec = levada_actor_context(actor);
  levada_device *device = levada_actor_device(actor);
  if (device_describe(device)->address.backend == DEVICE_CPU) return LEVADA_OK;
  self->spec->creations++;
  if (self->spec->refuses) return levada_fail(error, LEVADA_DEVICE, "no room at the inn");
  TRY(levada_program_create(device, (const char *[]){rover_kernel, NULL}, &self->program, error));
  return levada_program_kernel(self->program, "rove", &self->kernel, error);
}

static inline void rover_destroy(void *state) {
  levada_program_destroy(((rover *)state)->program);
  free(state);
}

static inline levada_status rover_save(void *state, levada_tensors *tensors, levada_error *error) {
  return tensors_put_copy(tensors, "count", &(levada_shape){LEVADA_U32}, &((rover *)state)->count, error);
}

static inline levada_status rover_load(void *state, const levada_tensors *tensors, levada_error *error) {
  return tensors_take(tensors, "count", &(levada_shape){LEVADA_U32}, &((rover *)state)->count, error);
}

static inline levada_outcome rover_fire(levada_firing *firing) {
  rover *self = firing->state;
  levada_span *in = firing->ports, *out = in + 1;
  size_t count = in->moved = out->moved = size_min(size_min(in->count, out->count), ROVER_CPU_TOKENS);
  if (!count) return in->count ? LEVADA_BLOCKED : LEVADA_STARVED;
  for (size_t i = 0; i < count; i++) ((uint32_t *)out->data)[i] = 3 * ((const uint32_t *)in->data)[i] + self->count++;
  rover_spec *spec = self->spec;
  if (spec->device_calls) // It is back, and need not nap over all that the larger rings hold.
    spec->later_cpu_calls++;
  else if (spec->cpu_nap_ns)
    nanosleep(&(struct timespec){.tv_nsec = spec->cpu_nap_ns}, NULL);
  return LEVADA_FIRED;
}

static inline levada_outcome rover_launch(levada_firing *firing) {
  rover *self = firing->state;
  rover_spec *spec = self->spec;
  levada_span *in = firing->ports, *out = in + 1;
  uint32_t count = (uint32_t)size_min(size_min(in->count, out->count), spec->device_nap_ns ? 1 : SIZE_MAX), last = 0;
  if (!count) return in->count ? LEVADA_BLOCKED : LEVADA_STARVED;
  levada_argument arguments[] = {
      {in->memory}, {out->memory}, {.value = &self->count, .value_bytes = 4}, {.value = &count, .value_bytes = 4}};
  if (levada_kernel_launch(self->kernel, 64, 64, arguments, COUNT_OF(arguments), firing->error) != LEVADA_OK ||
      levada_memory_read(&last, out->memory, sizeof last, firing->error) != LEVADA_OK)
    return LEVADA_ERROR;
  self->count += count;
  in->moved = out->moved = count;
  if (spec->device_nap_ns) nanosleep(&(struct timespec){.tv_nsec = spec->device_nap_ns}, NULL);
  if (++spec->device_calls != spec->fatal_call) return LEVADA_FIRED;
  levada_fail(firing->error, LEVADA_DEVICE, "it fell off the bus");
  return LEVADA_ERROR;
}

static inline levada_status rover_describe(levada_actor *actor, levada_error *error) {
  (void)error;
  actor->roams = true;
  return LEVADA_OK;
}

#define ROVER_VARIANT(fire) VARIANT(fire, rover_create, rover_destroy, .save = rover_save, .load = rover_load)

static const levada_actor_type rover_type =
    TYPE("rover", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1)), .traits = NODE_TRAITS | LEVADA_TEAM,
         ROVER_VARIANT(rover_fire), ROVER_VARIANT(rover_launch), ROVER_VARIANT(rover_launch), rover_describe);

// The context of both ends. The source gives 0, 1, 2, ... until there is `enough`, or for a minute.
typedef struct course {
  size_t rovers;
  rover_spec specs[2];
  const atomic_size_t *watched; // Null for the tokens given.
  size_t enough;
  uint64_t deadline_ns;
  size_t given, taken, wrong;
} course;

static inline levada_status course_restart(levada_actor *actor, void **out_state, levada_error *error) {
  (void)error;
  course *self = *out_state = levada_actor_context(actor);
  self->given = self->taken = 0;
  self->deadline_ns = clock_ns() + 60000000000U;
  return LEVADA_OK;
}

// Gives little in a call and then waits to be called again, so that tokens trickle.
static inline levada_outcome course_give(levada_firing *firing) {
  course *self = firing->state;
  size_t done = self->watched ? *self->watched : self->given;
  if (done >= self->enough || clock_ns() > self->deadline_ns) return LEVADA_FINISHED;
  levada_span *out = firing->ports;
  out->moved = size_min(size_min(out->count, 4096), self->watched ? SIZE_MAX : self->enough - done);
  for (size_t i = 0; i < out->moved; i++) ((uint32_t *)out->data)[i] = (uint32_t)self->given++;
  return LEVADA_BLOCKED;
}

static inline levada_outcome course_take(levada_firing *firing) {
  course *self = firing->state;
  levada_span *in = firing->ports;
  uint32_t factor = self->rovers == 1 ? 4 : 13;
  for (in->moved = 0; in->moved < in->count; in->moved++)
    self->wrong += ((const uint32_t *)in->data)[in->moved] != factor * (uint32_t)self->taken++;
  return LEVADA_STARVED;
}

static const levada_actor_type course_start =
    TYPE("start", .ports = PORTS(OUTPUT("out", 1)), .traits = NODE_TRAITS, VARIANT(course_give, course_restart));
static const levada_actor_type course_end =
    TYPE("end", .ports = PORTS(INPUT("in", 1)), .traits = NODE_TRAITS, VARIANT(course_take, course_restart));

// The first rover is "n1".
static inline levada_graph *course_graph(course *self) {
  levada_graph *graph = new_graph();
  append(graph, &course_start, self);
  for (size_t i = 0; i < self->rovers; i++) append(graph, &rover_type, &self->specs[i]);
  append(graph, &course_end, self);
  return graph;
}

static inline void course_run(course *self, levada_job *job) {
  ASSERT_OK(levada_job_run(job, 0, LEVADA_UNTIL_END, &failure));
  assert_true(!self->watched || *self->watched >= self->enough);
  assert_int_equal(self->taken, self->given);
  assert_int_equal(self->wrong, 0);
}

#endif
