// The variants that every application shares. They pass it one token at a time.
#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/run/job.h"
#include "workloads/flow/ports.h"
#include "workloads/science/frame/ends.h"
#include "workloads/science/frame/task.h"
#include "workloads/science/kit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { IN, OUT, ALIGNMENT = 64 };

typedef struct runner {
  const science_task *task;
  const science_variant *variant; // Null if the arrays are empty.
  void *state;
  science_kit kit;
  const char *lent_in;
  char *lent_out;
  size_t position, tokens; // The next token, and those of the stream.
  bool complete;           // The stream has ended since the last check.
  device_event **marks;    // While timing on an accelerator: before and after each token.
  uint64_t time_ns;
} runner;

const levada_port science_ports[] = {
    {"in", LEVADA_INPUT, {LEVADA_U8}, {1}}, {"out", LEVADA_OUTPUT, {LEVADA_U8}, {1}}, {0}};

levada_status science_describe(levada_actor *actor, levada_error *error) {
  TRY(array_actor_check(actor, error));
  const science_task *task = actor->context;
  array_stream in = task_in(task), out = task_out(task);
  levada_shape taken = array_stream_token(&in), given = array_stream_token(&out);
  levada_actor_set_shape(actor, IN, &taken);
  levada_actor_set_shape(actor, OUT, &given);
  double tokens = (double)array_stream_tokens(&in);
  actor->work = (actor_work){fmax(task->work.bytes / tokens, 1), task->work.operations / tokens, task->work.doubles};
  actor->unrecorded = true;
  return LEVADA_OK;
}

levada_status science_go_on(const science_call *call, levada_error *error) {
  return job_actor_halting(call->actor) ? levada_fail(error, LEVADA_INTERRUPTED, "the run was interrupted") : LEVADA_OK;
}

static levada_status create_marks(runner *self, levada_error *error) {
  self->marks = calloc(2 * self->tokens, sizeof(device_event *));
  if (!self->marks) return fail_memory(error, "events");
  for (size_t i = 0; i < 2 * self->tokens; i++)
    TRY(device_event_create(self->kit.device, true, &self->marks[i], error));
  return LEVADA_OK;
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  runner *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, actor->name);
  const science_task *task = self->task = actor->context;
  const device_info *info = device_describe(levada_actor_device(actor));
  array_stream in = task_in(task);
  self->tokens = array_stream_tokens(&in);
  if (!array_elements(&task->in) || !array_elements(&task->out)) return LEVADA_OK;
  double tokens_bytes = (double)(actor->ports[IN].token_bytes + actor->ports[OUT].token_bytes);
  TRY(task_check_memory(task, tokens_bytes, info->memory_bytes, info->id, error));
  science_site site = {0};
  if (info->address.backend == DEVICE_CPU) {
    TRY(flow_isa(&site.isa, error));
    self->lent_in = array_source_lent(actor->ports[IN].channel);
    self->lent_out = array_sink_lent(actor->ports[OUT].channel);
  } else {
    site.kit = &self->kit;
    self->kit.device = levada_actor_device(actor);
    if (task->frame->timed) TRY(create_marks(self, error));
  }
  const science_variant *variant = site.kit ? task->app->accelerator : task->app->cpu;
  size_t state_bytes = round_up(variant->state_bytes + 1, ALIGNMENT);
  self->state = aligned_alloc(ALIGNMENT, state_bytes);
  if (!self->state) return fail_memory(error, actor->name);
  memset(self->state, 0, state_bytes);
  self->variant = variant;
  return variant->init ? variant->init(self->state, task, &site, error) : LEVADA_OK;
}

static void destroy(void *state) {
  runner *self = state;
  if (!self) return;
  if (self->variant && self->variant->deinit) self->variant->deinit(self->state);
  for (size_t i = 0; self->marks && i < 2 * self->tokens; i++) device_event_destroy(self->marks[i]);
  kit_deinit(&self->kit);
  free(self->marks);
  free(self->state);
  free(self);
}

static levada_status pass_token(runner *self, const levada_firing *firing, size_t index, levada_error *error) {
  const science_task *task = self->task;
  size_t in_bytes = firing->actor->ports[IN].token_bytes, out_bytes = firing->actor->ports[OUT].token_bytes;
  science_call call = {firing->actor, .first_row = self->position * task->step, .rows = array_rows(&task->in)};
  if (task->step) call.rows = size_min(task->step, call.rows - call.first_row);
  if (self->kit.device) {
    call.in_memory = memory_after(firing->ports[IN].memory, index * in_bytes);
    call.out_memory = memory_after(firing->ports[OUT].memory, index * out_bytes);
  } else {
    call.in = self->lent_in ? self->lent_in + self->position * in_bytes
                            : (const char *)firing->ports[IN].data + index * in_bytes;
    call.out = self->lent_out ? self->lent_out + self->position * out_bytes
                              : (char *)firing->ports[OUT].data + index * out_bytes;
  }
  uint64_t begin_ns = clock_ns();
  if (self->marks) TRY(device_event_mark(self->marks[2 * self->position], error));
  TRY(self->variant->fire(self->state, task, &call, error));
  if (self->marks) return device_event_mark(self->marks[2 * self->position + 1], error);
  self->time_ns += clock_ns() - begin_ns;
  return LEVADA_OK;
}

static levada_outcome fire(levada_firing *firing) {
  runner *self = firing->state;
  for (size_t i = 0; self->variant && i < firing->count; i++) {
    if (pass_token(self, firing, i, firing->error) != LEVADA_OK) return LEVADA_ERROR;
    self->position = (self->position + 1) % self->tokens;
    self->complete = !self->position;
  }
  return LEVADA_FIRED;
}

static levada_status check(void *state, levada_error *error) {
  runner *self = state;
  if (!self->complete) return LEVADA_OK;
  for (size_t i = 0; self->marks && i < 2 * self->tokens; i += 2) {
    uint64_t time_ns = 0;
    TRY(device_event_wait(self->marks[i + 1], error));
    TRY(device_event_elapsed(self->marks[i], self->marks[i + 1], &time_ns, error));
    self->time_ns += time_ns;
  }
  self->task->frame->seconds = (double)self->time_ns / 1e9;
  self->time_ns = 0;
  self->complete = false;
  return self->variant->finish ? self->variant->finish(self->state, self->task, error) : LEVADA_OK;
}

const levada_variant science_variants = {sizeof science_variants, fire, create, destroy, .check = check};
