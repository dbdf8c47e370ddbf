#include "engine/run/instance.h"

#include "engine/base/error.h"
#include "engine/device/cpu/cpu.h"
#include "engine/run/agenda.h"
#include "engine/run/cores.h"

#include <string.h>

levada_status instance_create_state(instance *self, levada_error *error) {
  if (!self->variant->create) self->state = self->actor->context;
  levada_error cause = {0};
  levada_status status = self->variant->create ? self->variant->create(self->actor, &self->state, &cause) : LEVADA_OK;
  self->created = status == LEVADA_OK || self->state;
  return status == LEVADA_OK ? status : levada_fail(error, status, "actor '%s': %s", self->actor->name, cause.message);
}

levada_device *levada_actor_device(const levada_actor *actor) {
  return actor->instance ? actor->instance->queue->device : NULL;
}

void levada_actor_set_view(levada_actor *actor, size_t port, levada_memory memory) {
  instance *self = actor->instance;
  if (!self || port >= actor->port_count || actor->ports[port].kind != LEVADA_VIEW || !memory.buffer) return;
  site *view = &self->ports[port].channel->view;
  if (self->queue->accelerator)
    *view = (site){.memory = memory, .queue = self->queue};
  else
    *view = (site){.memory = memory, .host = (char *)levada_buffer_data(memory.buffer) + memory.offset_bytes};
}

void levada_actor_parallel(levada_actor *actor, size_t tiles, levada_task *task, void *context) {
  instance *self = actor->instance;
  size_t size = self && tiles > 1 ? self->team_size : 0;
  bool alone = self && tiles > 1 && self->most == 1 && !self->queue->accelerator; // The planner may yet offer a team.
  if ((size || alone) && tiles > self->tiles) self->tiles = tiles;
  if (size <= 1) {
    for (size_t tile = 0; tile < tiles; tile++) task(context, tile);
    return;
  }
  self->team_size = 0; // A tile that calls this again runs its own tiles in turn.
  cores_run(self, size, tiles, task, context);
  self->team_size = size;
}

typedef struct slicing {
  const instance *self;
  levada_firing *firing;
  size_t slices;
  atomic_flag reported;
  levada_outcome outcome;
  size_t fired;
} slicing;

static void fire_slice(void *context, size_t slice) {
  slicing *whole = context;
  levada_error error;
  error.status = LEVADA_OK;
  levada_firing firing = *whole->firing;
  firing.slice = slice;
  firing.slices = whole->slices;
  firing.error = &error;
  levada_outcome outcome = whole->self->variant->fire(&firing);
  if (outcome == LEVADA_FIRED || atomic_flag_test_and_set(&whole->reported)) return;
  whole->outcome = outcome;
  whole->fired = firing.fired;
  if (error.status != LEVADA_OK) *whole->firing->error = error;
}

static levada_outcome fire_slices(instance *self, levada_firing *firing) {
  slicing whole = {self, firing, self->team_size, ATOMIC_FLAG_INIT, LEVADA_FIRED, 0};
  self->tiles = self->most;
  if (whole.slices == 1) return self->variant->fire(firing);
  levada_actor_parallel(self->actor, whole.slices, fire_slice, &whole);
  firing->fired = whole.fired;
  return whole.outcome;
}

// A dynamic actor's calls differ in size, for which its tokens are the only measure.
static size_t work_of(const instance *self, const levada_firing *firing) {
  if (!actor_has(self->actor, LEVADA_DYNAMIC)) return firing->count;
  size_t tokens = 0;
  for (size_t p = 0; p < self->actor->port_count; p++) tokens += firing->ports[p].moved;
  return size_max(tokens, 1);
}

// The clock is read only for an actor that has shown some use for a team.
static levada_outcome fire_governed(instance *self, levada_firing *firing) {
  bool steered = !self->worker->job->plan.fixed && governor_watches(&self->governor);
  uint64_t begin_ns = steered && self->widest ? clock_ns() : 0;
  self->team_size = governor_size(&self->governor);
  self->tiles = 0;
  levada_outcome outcome = self->actor->type->slice_region ? fire_slices(self, firing) : self->variant->fire(firing);
  self->team_size = 0;
  if (steered && (self->tiles || self->granted > 1)) cores_observe(self, begin_ns, work_of(self, firing));
  return outcome;
}

static levada_outcome fire_on_cpu(instance *self, levada_firing *firing) {
  bool flush = actor_has(self->actor, LEVADA_TEAM) && !actor_has(self->actor, LEVADA_DENORMALS);
  uint64_t mode = flush ? cpu_flush_denormals() : 0;
  if (self->actor->slices) {
    firing->slice = self->actor->slice;
    firing->slices = self->actor->slices;
  }
  levada_outcome outcome =
      self->most > 1 && !self->actor->slices ? fire_governed(self, firing) : self->variant->fire(firing);
  if (flush) cpu_restore_denormals(mode);
  return outcome;
}

static levada_outcome fire_traced(instance *self, levada_firing *firing, trace *log) {
  size_t firings = actor_has(self->actor, LEVADA_DYNAMIC) ? 0 : firing->count;
  if (!self->queue->accelerator) {
    uint64_t begin_ns = clock_ns();
    levada_outcome outcome = fire_on_cpu(self, firing);
    trace_event(log, self->worker->track, self->actor->name, begin_ns, clock_ns(), firings);
    return outcome;
  }
  if (queue_time_begin(self->queue, firing->error) != LEVADA_OK) return LEVADA_ERROR;
  levada_outcome outcome = self->variant->fire(firing);
  if (outcome == LEVADA_ERROR) return outcome;
  levada_status status = queue_time_end(self->queue, self->queue->track, self->actor->name, firings, firing->error);
  return status == LEVADA_OK ? outcome : LEVADA_ERROR;
}

levada_outcome instance_fire(instance *self, levada_firing *firing) {
  trace *log = self->worker->job->trace;
  if (log) return fire_traced(self, firing, log);
  return self->queue->accelerator ? self->variant->fire(firing) : fire_on_cpu(self, firing);
}

levada_status instance_blame(const instance *self, levada_status status, levada_error *error) {
  const char *name = self->actor->name, *message = self->worker->error.message;
  if (!self->worker->job->joined) return levada_fail(error, status, "%s", message);
  return levada_fail(error, status, "%.*s: %s", (int)strcspn(name, "/"), name, message);
}

levada_status instance_refuse(const instance *self, levada_outcome outcome) {
  levada_error *error = &self->worker->error;
  const char *name = self->actor->name;
  if (outcome == LEVADA_ERROR && error->status != LEVADA_OK) return instance_blame(self, error->status, error);
  if (outcome == LEVADA_ERROR) return levada_fail(error, LEVADA_FAILED, "actor '%s' failed and gave no reason", name);
  const char *expected = actor_has(self->actor, LEVADA_DYNAMIC) ? "a levada_outcome"
                         : self->queue->accelerator
                             ? "LEVADA_FIRED or LEVADA_ERROR from a static actor on an accelerator"
                             : "LEVADA_FIRED, LEVADA_FINISHED or LEVADA_ERROR from a static actor";
  return levada_fail(error, LEVADA_FAILED, "actor '%s' answered outcome %d: expected %s", name, (int)outcome, expected);
}

void instance_announce(const instance *self, uint64_t ports) {
  const levada_job *job = self->worker->job;
  if (self->peers) crew_wake(job->crew, self->peers);
  if (job->agenda) agenda_poke(self, ports);
}

void instance_finish(instance *self) {
  atomic_store(&self->finished, true);
  for (size_t p = 0; p < self->actor->port_count; p++)
    if (self->ports[p].ring) endpoint_close(&self->ports[p]);
  instance_announce(self, UINT64_MAX);
}

bool instance_unwanted(const instance *self) {
  bool read = false;
  for (const endpoint *point = self->ports; point < self->ports + self->actor->port_count; point++)
    for (size_t r = 0; !point->port->input && r < point->port->channel->reader_count; r++) {
      const levada_actor *reader = point->port->channel->readers[r]->actor;
      if (reader == self->actor) continue;
      // A ring says the same on a cache line that its writer reads anyway.
      if (point->ring ? !atomic_load(&point->ring->readers[r].closed) : !instance_finished(reader->instance))
        return false;
      read = true;
    }
  return read;
}
