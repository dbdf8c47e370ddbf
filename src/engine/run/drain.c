// The end of a stream in a stage. The same program goes on, at the same addresses, but each call is cut to the tokens
// that really exist. The order is valid for whole streams, so an actor that falls short will never get more.
#include "engine/base/error.h"
#include "engine/graph/rates.h"
#include "engine/run/instance.h"
#include "engine/run/stage.h"

#include <string.h>

static bool is_call(const op *work) { return work->kind == OP_CALL || work->kind == OP_FIRE; }

static void count_tokens(const op *call, size_t fired) {
  instance *self = call->instance;
  for (endpoint *point = self->ports; point < self->ports + self->actor->port_count; point++) {
    if (point->ring) continue;
    size_t moved = rate_moved(point->port->rates[call->firing->mode], call->first, fired);
    const graph_channel *pipe = point->channel->graph;
    if (point->port->input) point->waiting -= moved;
    for (size_t r = 0; !point->port->input && r < pipe->reader_count; r++) {
      const levada_actor *reader = pipe->readers[r]->actor;
      reader->instance->ports[pipe->readers[r] - reader->ports].waiting += moved;
    }
  }
}

void drain_begin(stage *self) {
  self->draining = true;
  for (size_t m = 0; m < self->member_count; m++)
    for (size_t p = 0; p < self->members[m]->actor->port_count; p++)
      self->members[m]->ports[p].waiting = self->members[m]->ports[p].channel->graph->initial;
  for (size_t i = 0; self->running && i < self->next; i++)
    if (is_call(&self->running->ops[i])) count_tokens(&self->running->ops[i], self->running->ops[i].firing->count);
}

levada_status drain_account(const op *call, size_t fired, bool last) {
  instance *self = call->instance;
  if (fired > call->firing->count)
    return levada_fail(&self->worker->error, LEVADA_FAILED,
                       "actor '%s' finished after %zu firings: expected at most %zu", self->actor->name, fired,
                       call->firing->count);
  count_tokens(call, fired);
  for (endpoint *point = self->ports; point < self->ports + self->actor->port_count; point++)
    if (point->ring) TRY(endpoint_move(point, rate_moved(point->port->rates[call->firing->mode], call->first, fired)));
  if (last) instance_finish(self);
  instance_announce(self, UINT64_MAX);
  return LEVADA_OK;
}

// Cuts `*count` to what the ports allow. False if a ring that has not ended is short.
static bool clip(const op *call, size_t *count) {
  const instance *self = call->instance;
  const endpoint *end = self->ports + self->actor->port_count;
  for (int round = 0; round < 2; round++)
    for (const endpoint *point = self->ports; *count && point < end; point++) {
      if (!point->ring && !point->port->input) continue;
      levada_rate rate = point->port->rates[call->firing->mode];
      bool ended = true;
      size_t allowed = rate_allowed(rate, point->ring ? endpoint_available(point, &ended) : point->waiting, *count);
      // What has ended goes first, so that the call does not wait for more than it will use.
      if (ended) *count = allowed;
      if (round && allowed < *count) return false;
    }
  return true;
}

static levada_status fire_clipped(const op *call, size_t count) {
  instance *self = call->instance;
  levada_span spans[LEVADA_MAX_PORTS];
  levada_firing firing = *call->firing;
  memcpy(spans, firing.ports, self->actor->port_count * sizeof *spans);
  firing.ports = spans;
  firing.count = count;
  for (size_t p = 0; p < self->actor->port_count; p++) {
    endpoint *point = &self->ports[p];
    size_t shown = spans[p].count = rate_shown(point->port->rates[firing.mode], count), available = point->waiting;
    bool ended = instance_finished(point->channel->graph->writer->actor->instance);
    if (point->ring) {
      available = endpoint_available(point, &ended);
      TRY(endpoint_show(point, shown, &spans[p]));
    }
    spans[p].ended = point->port->input && ended && available == shown;
  }
  levada_outcome outcome = instance_fire(self, &firing);
  if (outcome == LEVADA_FIRED) return drain_account(call, count, count < call->firing->count);
  if (outcome != LEVADA_FINISHED || call->queue) return instance_refuse(self, outcome);
  return drain_account(call, firing.fired, true);
}

turn drain_resume(stage *self) {
  for (size_t start = self->next; self->next < self->running->op_count; self->next++) {
    const op *work = &self->running->ops[self->next];
    levada_status status = LEVADA_OK;
    if (!is_call(work)) {
      bool skipped = work->kind == OP_ACQUIRE || work->kind == OP_RELEASE || work->kind == OP_REPLAY;
      if (!skipped) status = stage_perform(self, work);
    } else if (!instance_finished(work->instance)) {
      size_t count = instance_unwanted(work->instance) ? 0 : work->firing->count;
      if (!clip(work, &count)) return self->next > start ? TURN_MOVED : TURN_IDLE;
      status = count ? fire_clipped(work, count) : drain_account(work, 0, true);
    }
    if (status != LEVADA_OK) return TURN_HALT;
  }
  return TURN_DONE;
}

bool drain_complete(const stage *self) {
  for (size_t m = 0; m < self->member_count; m++)
    if (!instance_finished(self->members[m]) && actor_fires_in(self->members[m]->actor, self->worker->job->mode))
      return false;
  return true;
}
