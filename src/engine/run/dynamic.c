#include "engine/run/dynamic.h"

#include "engine/base/error.h"
#include "engine/run/agenda.h"
#include "engine/run/cores.h"
#include "engine/run/flight.h"
#include "engine/run/instance.h"
#include "engine/run/roam.h"

enum { MOST_CALLS = 4096 };         // In one turn, so that the worker's other actors get theirs.
enum { METERED_TURN_NS = 5000000 }; // Every actor must have been timed by when the meters are first weighed.

typedef struct survey {
  uint64_t sum; // It grows with every change that the actor could notice.
  size_t most;
  bool has_inputs, inputs_ended;
  bool hides[2]; // Whether some output, and some input, has more than its span shows.
} survey;

static survey look(instance *self, bool whole) {
  survey seen = {.sum = 1, .most = 1, .inputs_ended = true};
  for (size_t p = 0; p < self->actor->port_count; p++) {
    const endpoint *point = &self->ports[p];
    levada_span *span = &self->spans[p];
    span->count = endpoint_available(point, &span->ended);
    span->moved = 0;
    seen.sum += endpoint_position(point) + span->count + span->ended;
    if (span->count > point->portion && !whole) {
      span->count = point->portion;
      span->ended = false;
      seen.hides[point->port->input] = true;
    }
    seen.most = size_max(seen.most, point->ring->capacity);
    seen.has_inputs |= point->port->input;
    seen.inputs_ended &= !point->port->input || span->ended;
  }
  return seen;
}

static levada_status refuse_overrun(const instance *self, size_t port) {
  return levada_fail(&self->worker->error, LEVADA_FAILED, "port '%s' moved %zu tokens: expected at most %zu",
                     self->ports[port].port->name, self->spans[port].moved, self->spans[port].count);
}

// For an actor whose tokens are not all in place in the rings, and must be staged afresh for each call.
static levada_status fire_once(instance *self, levada_firing *firing, levada_outcome *out_outcome,
                               uint64_t *out_moved) {
  *out_outcome = instance_fire(self, firing);
  if ((unsigned)*out_outcome >= LEVADA_ERROR) return instance_refuse(self, *out_outcome);
  for (size_t p = 0; p < self->actor->port_count; p++) {
    if (self->spans[p].moved > self->spans[p].count) return refuse_overrun(self, p);
    *out_moved |= (uint64_t)(self->spans[p].moved > 0) << p;
    TRY(endpoint_move(&self->ports[p], self->spans[p].moved));
  }
  return LEVADA_OK;
}

// Publishes what each call moved, and leaves the rest of each span for the next call.
static levada_status fire_burst(instance *self, levada_firing *firing, levada_outcome *out_outcome,
                                uint64_t *out_moved) {
  const levada_job *job = self->worker->job;
  levada_outcome (*direct)(levada_firing *) = self->plain ? self->variant->fire : NULL;
  levada_span *spans = self->spans, *end = spans + self->actor->port_count;
  const endpoint *ports = self->ports;
  uint64_t peers = self->peers;
  levada_outcome outcome = LEVADA_FIRED;
  uint64_t all_ports = 0;
  uint64_t end_ns = self->meter ? clock_ns() + METERED_TURN_NS : 0;
  bool shares = job->agenda && job->worker_count > 1;
  for (size_t calls = 0; calls < MOST_CALLS; calls++) {
    outcome = direct ? direct(firing) : instance_fire(self, firing);
    if ((unsigned)outcome >= LEVADA_ERROR) return instance_refuse(self, outcome);
    uint64_t moved_ports = 0, bit = 1;
    const endpoint *point = ports;
    for (levada_span *span = spans; span < end; span++, point++, bit <<= 1) {
      size_t moved = span->moved;
      if (!moved) continue;
      if (moved > span->count) return refuse_overrun(self, (size_t)(span - spans));
      moved_ports |= bit;
      span->moved = 0;
      span->count -= moved;
      span->data = ring_advance(point->ring, point->end, moved);
    }
    all_ports |= moved_ports;
    if (!moved_ports || outcome != LEVADA_FIRED || job_stopping(job) || (end_ns && clock_ns() > end_ns)) break;
    if (shares) agenda_nudge(self, moved_ports);
    if ((peers || shares) && !crew_nudge(job->crew, peers)) break;
  }
  *out_outcome = outcome;
  *out_moved = all_ports;
  return LEVADA_OK;
}

// `*out_moved` is a mask of ports.
static levada_status fire(instance *self, size_t most, levada_outcome *out_outcome, uint64_t *out_moved) {
  bool in_place = !self->queue->accelerator;
  for (size_t p = 0; p < self->actor->port_count; p++) {
    in_place &= self->ports[p].port->kind != LEVADA_VIEW;
    TRY(endpoint_show(&self->ports[p], self->spans[p].count, &self->spans[p]));
  }
  levada_firing firing = {.actor = self->actor,
                          .state = self->state,
                          .ports = self->spans,
                          .count = most,
                          .mode = self->worker->job->mode,
                          .slices = 1,
                          .error = &self->worker->error};
  return (in_place ? fire_burst : fire_once)(self, &firing, out_outcome, out_moved);
}

static levada_status call(instance *self, survey *seen, levada_outcome *out_outcome, uint64_t *out_moved) {
  TRY(fire(self, seen->most, out_outcome, out_moved));
  bool waits = *out_outcome == LEVADA_STARVED || *out_outcome == LEVADA_BLOCKED;
  if (!*out_moved && waits && seen->hides[*out_outcome == LEVADA_STARVED]) {
    *seen = look(self, true); // It may need more than it declared, or to see the end.
    TRY(fire(self, seen->most, out_outcome, out_moved));
  }
  return self->floats && self->queue->accelerator ? flights_settle(self) : LEVADA_OK;
}

typedef struct tally {
  uint64_t tokens, bytes; // As in a usage.
} tally;

static tally count_moved(const instance *self, bool has_inputs) {
  tally moved = {0};
  for (const endpoint *point = self->ports; point < self->ports + self->actor->port_count; point++) {
    if (point->port->input == has_inputs) moved.tokens += endpoint_position(point);
    moved.bytes += endpoint_position(point) * point->ring->token_bytes;
  }
  return moved;
}

static levada_status call_metered(instance *self, survey *seen, levada_outcome *out_outcome, uint64_t *out_moved) {
  tally before = count_moved(self, seen->has_inputs);
  uint64_t begin_ns = clock_ns();
  TRY(call(self, seen, out_outcome, out_moved));
  tally after = count_moved(self, seen->has_inputs);
  meter_add(self->meter, clock_ns() - begin_ns, after.tokens - before.tokens, after.bytes - before.bytes);
  return LEVADA_OK;
}

// A call on an accelerator is worth making with half a ring of some input, and of room at every output.
static bool has_batch(const instance *self, const survey *seen) {
  bool fed = seen->inputs_ended;
  for (size_t p = 0; p < self->actor->port_count; p++) {
    const endpoint *point = &self->ports[p];
    bool half = self->spans[p].count >= point->ring->capacity / 2;
    if (!point->port->input && !half) return false;
    fed |= point->port->input && half;
  }
  return fed;
}

turn dynamic_turn(instance *self) {
  if (instance_finished(self)) return TURN_DONE;
  levada_outcome outcome = LEVADA_FINISHED;
  uint64_t moved = 0;
  if (!instance_unwanted(self)) {
    survey seen = look(self, false);
    if (seen.sum == self->excuse_sum) return TURN_IDLE;
    if (self->floats && self->queue->accelerator && !has_batch(self, &seen) && agenda_defer(self)) return TURN_IDLE;
    cores_resume(self->worker);
    if ((self->meter ? call_metered : call)(self, &seen, &outcome, &moved) != LEVADA_OK) {
      if (self->roamer && !moved) roam_excuse(self);
      return TURN_HALT;
    }
    if (outcome == LEVADA_STARVED && seen.has_inputs && seen.inputs_ended && !moved) outcome = LEVADA_FINISHED;
    self->excuse = outcome;
    self->excuse_sum = outcome == LEVADA_FIRED || moved ? 0 : seen.sum;
  }
  if (outcome == LEVADA_FINISHED) {
    instance_finish(self);
    return TURN_DONE;
  }
  if (moved) instance_announce(self, moved);
  if (self->meter && self->roamer && roam_observe(self)) return TURN_HALT;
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
