#include "engine/run/dynamic.h"

#include "engine/base/error.h"
#include "engine/run/instance.h"

enum { MOST_CALLS = 4096 }; // In one turn, so that the worker's other actors get theirs.

typedef struct survey {
  uint64_t sum; // It grows with every change that the actor could notice.
  size_t most;
  bool has_inputs, inputs_ended;
} survey;

static survey look(instance *self) {
  survey seen = {.sum = 1, .most = 1, .inputs_ended = true};
  for (size_t p = 0; p < self->actor->port_count; p++) {
    const endpoint *point = &self->ports[p];
    levada_span *span = &self->spans[p];
    span->count = endpoint_available(point, &span->ended);
    span->moved = 0;
    seen.sum += atomic_load_explicit(&point->end->position, memory_order_relaxed) + span->count + span->ended;
    seen.most = size_max(seen.most, point->ring->capacity);
    seen.has_inputs |= point->port->input;
    seen.inputs_ended &= !point->port->input || span->ended;
  }
  return seen;
}

// Moves what the call reported, and leaves the rest of each span for another call.
static levada_status settle(instance *self, bool *out_moved) {
  for (size_t p = 0; p < self->actor->port_count; p++) {
    endpoint *point = &self->ports[p];
    levada_span *span = &self->spans[p];
    size_t moved = span->moved;
    if (!moved) continue;
    if (moved > span->count)
      return levada_fail(&self->worker->error, LEVADA_FAILED, "port '%s' moved %zu tokens: expected at most %zu",
                         point->port->name, moved, span->count);
    *out_moved = true;
    span->moved = 0;
    span->count -= moved;
    if (point->staging || point->port->kind == LEVADA_VIEW) {
      TRY(endpoint_move(self, point, moved));
    } else {
      ring_advance(point->ring, point->end, moved);
      span->data = ring_at(point->ring, point->end);
    }
  }
  return LEVADA_OK;
}

static levada_status fire_burst(instance *self, size_t most, levada_outcome *out_outcome, bool *out_moved) {
  levada_job *job = self->worker->job;
  for (size_t p = 0; p < self->actor->port_count; p++)
    TRY(endpoint_show(self, &self->ports[p], self->spans[p].count, &self->spans[p]));
  levada_firing firing = {
      self->actor, self->state, self->spans, most, .mode = job->mode, .slices = 1, .error = &self->worker->error};
  // What an accelerator sees must be staged afresh for each call.
  for (size_t calls = self->queue->accelerator ? 1 : MOST_CALLS; calls; calls--) {
    levada_outcome outcome = *out_outcome = self->plain ? self->variant->fire(&firing) : instance_fire(self, &firing);
    if ((unsigned)outcome >= LEVADA_ERROR) return instance_refuse(self, outcome);
    bool moved = false;
    TRY(settle(self, &moved));
    *out_moved |= moved;
    if (!moved || outcome != LEVADA_FIRED || job_stopping(job)) break;
    if (!self->peers) continue;
    if (crew_halted(job->crew)) break;
    crew_nudge(job->crew, self->peers);
  }
  return LEVADA_OK;
}

turn dynamic_turn(instance *self) {
  if (instance_finished(self)) return TURN_DONE;
  levada_outcome outcome = LEVADA_FINISHED;
  bool moved = false;
  if (!instance_unwanted(self)) {
    survey seen = look(self);
    if (seen.sum == self->excuse_sum) return TURN_IDLE;
    if (fire_burst(self, seen.most, &outcome, &moved) != LEVADA_OK) return TURN_HALT;
    if (outcome == LEVADA_STARVED && seen.has_inputs && seen.inputs_ended && !moved) outcome = LEVADA_FINISHED;
    self->excuse = outcome;
    self->excuse_sum = outcome == LEVADA_FIRED || moved ? 0 : seen.sum;
  }
  if (outcome == LEVADA_FINISHED) {
    instance_finish(self);
    return TURN_DONE;
  }
  if (moved) crew_wake(self->worker->job->crew, self->peers);
  return self->excuse_sum ? TURN_IDLE : TURN_MOVED;
}

void dynamic_explain(const instance *self, text *out) {
  bool starved = self->excuse == LEVADA_STARVED;
  text_append(out, "'%s' is %s", self->actor->name, starved ? "starved" : "blocked");
  for (const endpoint *point = self->ports; point < self->ports + self->actor->port_count; point++) {
    if (point->port->input != starved) continue;
    bool ended = false;
    size_t available = endpoint_available(point, &ended);
    text_append(out, ", channel '%s' %s %zu%s", point->channel->graph->writer->name, starved ? "holds" : "has room for",
                available, ended ? " and has ended" : "");
  }
}
