#include "engine/run/stage.h"

#include "engine/base/error.h"
#include "engine/graph/rates.h"
#include "engine/run/cores.h"
#include "engine/run/flight.h"
#include "engine/run/instance.h"

enum {
  PASSES_IN_TURN = 64,
  LONGEST_PASS_NS = 20000000, // A stop waits for the pass in progress.
};

#define FROZEN ((uint64_t)1 << 63) // In a frontier: it moves no further.

levada_status stage_perform(stage *self, const op *work) {
  levada_error *error = &self->worker->error;
  if (work->kind == OP_COPY) return program_copy(work, self->worker);
  if (work->kind == OP_AWAIT) return flights_await(self->worker, work->site->queue, work->site->mark);
  if (work->kind == OP_MARK) return queue_mark(work->queue, error);
  work->site->mark = work->site->queue->marked;
  return LEVADA_OK;
}

// The first ring port of the call that lacks tokens or room; null if there is none.
static const endpoint *short_port(const op *call, bool *out_ended) {
  const instance *self = call->instance;
  const endpoint *found = NULL;
  for (size_t p = 0; p < self->actor->port_count; p++) {
    if (!self->ports[p].ring || endpoint_available(&self->ports[p], out_ended) >= call->firing->ports[p].count)
      continue;
    found = found && !*out_ended ? found : &self->ports[p];
    if (*out_ended) return found;
  }
  *out_ended = false;
  return found;
}

static levada_status acquire(const op *call) {
  instance *self = call->instance;
  for (size_t p = 0; p < self->actor->port_count; p++) {
    if (!self->ports[p].ring) continue;
    levada_span *span = &call->firing->ports[p];
    bool ended = false;
    span->ended = endpoint_available(&self->ports[p], &ended) == span->count && ended;
    TRY(endpoint_show(&self->ports[p], span->count, span));
  }
  return LEVADA_OK;
}

static levada_status release(const op *call) {
  instance *self = call->instance;
  for (endpoint *point = self->ports; point < self->ports + self->actor->port_count; point++)
    if (point->ring)
      TRY(endpoint_move(point, rate_moved(point->port->rates[call->firing->mode], call->first, call->firing->count)));
  instance_announce(self, UINT64_MAX);
  return LEVADA_OK;
}

// A recording may span the acquiring of room and the releasing of inputs. If there is no room yet, the operations
// behind it are done one by one instead. Moves `*work` to the last operation that was done.
static levada_status replay(const op **work, levada_error *error) {
  const op *whole = *work, *begin = whole + 1, *end = begin + (whole->spans_rings ? whole->skip : 0);
  bool ended = false;
  for (const op *inner = begin; inner < end; inner++)
    if (inner->kind == OP_ACQUIRE && (instance_unwanted(inner->instance) || short_port(inner, &ended)))
      return LEVADA_OK;
  TRY(device_replay(whole->recording, error));
  for (const op *inner = begin; inner < end; inner++)
    if (inner->kind == OP_RELEASE) TRY(release(inner));
  *work += whole->skip;
  return LEVADA_OK;
}

// A call answered something other than LEVADA_FIRED.
static turn conclude(stage *self, const op *call, levada_outcome outcome) {
  self->next = (size_t)(call - self->running->ops);
  if (outcome != LEVADA_FINISHED || call->queue) {
    instance_refuse(call->instance, outcome);
    return TURN_HALT;
  }
  drain_begin(self);
  self->next++;
  return drain_account(call, call->firing->fired, true) == LEVADA_OK ? TURN_MOVED : TURN_HALT;
}

static turn pause_at(stage *self, const op *work, bool ended) {
  size_t at = (size_t)(work - self->running->ops);
  bool moved = at > self->next || ended;
  self->next = at;
  if (ended) drain_begin(self);
  return moved ? TURN_MOVED : TURN_IDLE;
}

// Goes on with the running program. TURN_DONE is the end of the program.
static turn resume(stage *self) {
  const op *end = self->running->ops + self->running->op_count;
  for (const op *work = self->running->ops + self->next; work < end; work++) {
    levada_status status = LEVADA_OK;
    if (work->kind <= OP_FIRE) {
      work->firing->fired = 0;
      levada_outcome outcome =
          work->kind == OP_CALL ? work->fire(work->firing) : instance_fire(work->instance, work->firing);
      if (outcome != LEVADA_FIRED) return conclude(self, work, outcome);
    } else if (work->kind == OP_ACQUIRE) {
      bool ended = instance_unwanted(work->instance);
      if (ended || short_port(work, &ended)) return pause_at(self, work, ended);
      cores_resume(self->worker);
      status = acquire(work);
    } else if (work->kind == OP_RELEASE) {
      status = release(work);
    } else if (work->kind == OP_REPLAY) {
      status = replay(&work, &self->worker->error);
    } else {
      status = stage_perform(self, work);
    }
    if (status != LEVADA_OK) return TURN_HALT;
  }
  return TURN_DONE;
}

// The first ring that would hold up `iterations` iterations; null if there is none. `*out_ending` says whether a
// stream's end makes it pointless to wait.
static const endpoint *bottleneck(const stage *self, size_t iterations, bool *out_ending) {
  const levada_job *job = self->worker->job;
  const endpoint *found = NULL;
  for (size_t m = 0; m < self->member_count; m++) {
    const instance *member = self->members[m];
    size_t firings = job->schedule.firings[job->mode][member->actor->id] * iterations;
    if (!firings || !member->has_rings) continue;
    *out_ending |= instance_unwanted(member);
    for (const endpoint *point = member->ports; point < member->ports + member->actor->port_count; point++) {
      size_t writer = point->channel->graph->writer->actor->id;
      bool own = job->schedule.stage_of[writer] == job->schedule.stage_of[member->actor->id], ended = false;
      if (!point->ring || (point->port->input && own)) continue;
      levada_rate rate = point->port->rates[job->mode];
      if (endpoint_available(point, &ended) >= rate_moved(rate, 0, firings) + rate.peek) continue;
      *out_ending |= ended;
      if (!found) found = point;
    }
  }
  return found;
}

// The longest quick program of at most `most` iterations; null while the stage must wait. A program of several
// iterations must not wait in the middle, since other stages do not share its order.
static const program *choose(const stage *self, uint64_t most) {
  const stage_mode *code = &self->modes[self->worker->job->mode];
  bool ending = self->draining;
  // A stream's batch would crumble if it took whatever a ring offers while whole batches are about to land.
  bool patient = self->worker->in_flight && self->has_accelerators && self->worker->job->schedule.stream_batch > 1;
  for (const program *option = &code->programs[code->reach]; option > code->programs; option--) {
    if (option->iterations > most) continue;
    if (!self->has_rings || !bottleneck(self, option->iterations, &ending)) return option;
    if (patient && !ending) return NULL;
  }
  ending = self->draining;
  return self->has_rings && self->atomic && bottleneck(self, 1, &ending) && !ending ? NULL : code->programs;
}

// After a stop, the stages of a region all run to the furthest iteration that one of them had begun.
static const program *choose_with_others(stage *self, uint64_t most) {
  _Atomic uint64_t *word = &self->frontier->word;
  if (job_stopping(self->worker->job)) atomic_fetch_or(word, FROZEN);
  for (uint64_t seen = atomic_load(word);;) {
    uint64_t begun = seen & ~FROZEN;
    self->interrupted = (seen & FROZEN) && begun == self->completed;
    if (self->interrupted) return NULL;
    const program *chosen = choose(self, seen & FROZEN ? begun - self->completed : most);
    if (!chosen) return NULL;
    uint64_t end = self->completed + chosen->iterations;
    if (end <= begun || atomic_compare_exchange_weak(word, &seen, end)) return chosen;
  }
}

static void adjust_reach(stage_mode *code, const program *timed, uint64_t time_ns) {
  size_t next = (size_t)(timed - code->programs) + 1;
  uint64_t affordable = LONGEST_PASS_NS / (time_ns / timed->iterations + 1);
  if (next == code->reach + 1 && next < code->program_count) code->reach = next;
  while (code->reach && code->programs[code->reach].iterations > affordable) code->reach--;
}

// Whether its stages take one pass each: an accelerator would run dry while the worker filled a whole ring for it.
static bool alternates(const worker *self) { return (self->feeds || self->branches) && self->unit_count > 1; }

static bool uses_queue(const stage *self, const queue *lane) {
  for (size_t m = 0; m < self->member_count; m++)
    if (self->members[m]->queue == lane) return true;
  return false;
}

// Keeps the host about one pass ahead of its accelerators, so that a stop finds little work queued. Inside a region the
// rings do that, which leaves the worker free for its other stages.
static levada_status keep_pace(const stage *self) {
  if (self->frontier && self->worker->in_flight && alternates(self->worker)) return LEVADA_OK;
  for (queue *lane = self->worker->queues; lane; lane = lane->next) {
    if (!lane->accelerator || (self->worker->branches && !uses_queue(self, lane))) continue;
    TRY(queue_mark(lane, &self->worker->error));
    TRY(flights_await(self->worker, lane, lane->paced));
    lane->paced = lane->marked;
  }
  return LEVADA_OK;
}

static turn run_pass(stage *self, stage_mode *code) {
  const program *running = self->running;
  bool timed = code->program_count > 1 && !self->next;
  uint64_t begin_ns = timed ? clock_ns() : 0;
  turn result = self->draining ? drain_resume(self) : resume(self);
  if (result != TURN_DONE) return result;
  if (self->has_accelerators && !running->awaits && keep_pace(self) != LEVADA_OK) return TURN_HALT;
  if (self->worker->in_flight && flights_land(self->worker) != LEVADA_OK) return TURN_HALT;
  if (timed) adjust_reach(code, running, clock_ns() - begin_ns);
  self->completed += running->iterations;
  self->running = NULL;
  self->next = 0;
  return TURN_DONE;
}

turn stage_turn(stage *self) {
  const levada_job *job = self->worker->job;
  stage_mode *code = &self->modes[job->mode];
  for (size_t passes = 0, most = alternates(self->worker) ? 1 : PASSES_IN_TURN; passes < most; passes++) {
    if (!self->running) {
      uint64_t left = job->iterations - self->completed;
      if (!left || !code->program_count || (self->draining && drain_complete(self))) return TURN_DONE;
      self->interrupted = job_stopping(job);
      if (self->frontier && !job->dynamic)
        self->running = choose_with_others(self, left);
      else if (!self->interrupted)
        self->running = choose(self, left);
      if (self->interrupted) return job->dynamic ? TURN_HALT : TURN_DONE;
      if (!self->running) return passes ? TURN_MOVED : TURN_IDLE;
      cores_resume(self->worker);
    }
    turn result = run_pass(self, code);
    if (result != TURN_DONE) return result == TURN_IDLE && passes ? TURN_MOVED : result;
    if (job->worker_count > 1 && crew_halted(job->crew)) break;
  }
  return TURN_MOVED;
}

bool stage_settled(const stage *self) {
  size_t finished = 0;
  for (size_t m = 0; m < self->member_count; m++) finished += instance_finished(self->members[m]);
  return finished ? finished == self->member_count : !self->next;
}

void stage_explain(const stage *self, text *out) {
  bool ended = false;
  const endpoint *point =
      self->running ? short_port(&self->running->ops[self->next], &ended) : bottleneck(self, 1, &ended);
  if (!point) return;
  bool input = point->port->input;
  text_append(out, "'%s' is %s, channel '%s' %s %zu", point->port->actor->name, input ? "starved" : "blocked",
              point->channel->graph->writer->name, input ? "holds" : "has room for", endpoint_available(point, &ended));
}
