#include "engine/run/sweep.h"

#include "engine/base/error.h"
#include "engine/run/agenda.h"
#include "engine/run/commit.h"
#include "engine/run/dynamic.h"
#include "engine/run/flight.h"
#include "engine/run/instance.h"
#include "engine/run/roam.h"
#include "engine/run/stage.h"

#include <inttypes.h>

turn sweep_worker(void *context, size_t index) {
  levada_job *job = context;
  worker *self = &job->workers[index];
  if (job->committed) return commit_turn(self);
  bool moved = false, pending = false;
  for (struct unit *unit = self->units; unit < self->units + self->unit_count; unit++) {
    if (unit->done) continue;
    if (job->dynamic && job_stopping(job)) return TURN_HALT;
    turn result = unit->stage ? stage_turn(unit->stage) : dynamic_turn(unit->dynamic);
    if (result == TURN_HALT) return TURN_HALT;
    unit->done = result == TURN_DONE;
    moved |= result != TURN_IDLE;
    pending |= !unit->done;
  }
  turn floating = job->agenda ? agenda_turn(self, moved) : TURN_DONE;
  if (floating == TURN_HALT) return TURN_HALT;
  moved |= floating == TURN_MOVED;
  pending |= floating != TURN_DONE;
  if (self->in_flight) return flights_turn(self, moved);
  return !pending ? TURN_DONE : moved ? TURN_MOVED : TURN_IDLE;
}

levada_status sweep_finish_queues(levada_job *job, levada_error *error) {
  levada_status first = LEVADA_OK;
  for (size_t w = 0; w < job->worker_count; w++)
    for (queue *lane = job->workers[w].queues; lane; lane = lane->next) {
      levada_status status = queue_finish(lane, first == LEVADA_OK ? error : NULL);
      if (first == LEVADA_OK) first = status;
    }
  for (size_t a = 0; job->dynamic && a < job->graph->actor_count; a++) {
    queue *lane = job->instances[a].own_queue;
    levada_status status = lane ? queue_finish(lane, first == LEVADA_OK ? error : NULL) : LEVADA_OK;
    if (first == LEVADA_OK) first = status;
  }
  for (size_t w = 0; w < job->worker_count; w++) flights_finish(&job->workers[w]);
  return first;
}

static levada_status check_request(const levada_job *job, size_t mode, uint64_t iterations, levada_error *error) {
  if (mode >= job->graph->modes)
    return levada_fail(error, LEVADA_INVALID, "a run in mode %zu: expected a mode below %zu", mode, job->graph->modes);
  if (job->dynamic && iterations != LEVADA_UNTIL_END)
    return levada_fail(error, LEVADA_INVALID,
                       "a run of %" PRIu64 " iterations: expected LEVADA_UNTIL_END, as the graph has dynamic actors",
                       iterations);
  if (job->committed) return levada_fail(error, LEVADA_INVALID, "the job was committed, so it cannot run again");
  if (job->failed)
    return levada_fail(error, LEVADA_INVALID,
                       "an earlier run or load failed, so the job cannot run until it is loaded");
  for (size_t s = 0; mode != job->mode && s < job->schedule.stage_count; s++)
    if (job->stages[s]->next)
      return levada_fail(error, LEVADA_INVALID, "a run in mode %zu: actor '%s' is still in an iteration of mode %zu",
                         mode, job->stages[s]->members[0]->actor->name, job->mode);
  return LEVADA_OK;
}

static void prepare(levada_job *job, size_t mode, uint64_t iterations) {
  job->mode = mode;
  job->iterations = iterations;
  for (worker *self = job->workers; self < job->workers + job->worker_count; self++) {
    self->error.status = LEVADA_OK;
    for (struct unit *unit = self->units; unit < self->units + self->unit_count; unit++) {
      unit->done = unit->dynamic && !actor_fires_in(unit->dynamic->actor, mode);
      if (unit->dynamic) continue;
      unit->stage->completed = 0;
      unit->stage->interrupted = false;
      if (!unit->stage->next) unit->stage->running = NULL;
      if (unit->stage->frontier) atomic_store(&unit->stage->frontier->word, 0);
    }
  }
  for (size_t a = 0; job->dynamic && a < job->graph->actor_count; a++) job->instances[a].excuse_sum = 0;
  agenda_prepare(job);
}

static levada_status report_stall(const levada_job *job, levada_error *error) {
  text reasons = {0};
  for (const worker *self = job->workers; self < job->workers + job->worker_count; self++)
    for (const struct unit *unit = self->units; unit < self->units + self->unit_count; unit++) {
      if (unit->done) continue;
      text_append(&reasons, "%s", reasons.length ? "; " : ": ");
      if (unit->stage)
        stage_explain(unit->stage, &reasons);
      else
        dynamic_explain(unit->dynamic, &reasons);
    }
  for (const instance *self = job->instances; self < job->instances + job->graph->actor_count; self++) {
    if (!self->floats || instance_finished(self) || !actor_fires_in(self->actor, job->mode)) continue;
    text_append(&reasons, "%s", reasons.length ? "; " : ": ");
    dynamic_explain(self, &reasons);
  }
  levada_fail(error, LEVADA_STALLED, "the graph has stalled%s", reasons.data ? reasons.data : "");
  text_deinit(&reasons);
  return LEVADA_STALLED;
}

static levada_status collect_failures(levada_job *job, turn result, levada_error *error) {
  for (const worker *self = job->workers; result == TURN_HALT && self < job->workers + job->worker_count; self++) {
    if (self->error.status == LEVADA_OK) continue;
    sweep_finish_queues(job, NULL);
    return levada_fail(error, self->error.status, "%s", self->error.message);
  }
  TRY(sweep_finish_queues(job, error));
  for (const instance *self = job->instances; self < job->instances + job->graph->actor_count; self++) {
    if (!self->variant->check) continue;
    levada_status status = self->variant->check(self->state, &self->worker->error);
    if (status != LEVADA_OK) return instance_blame(self, status, error);
  }
  return LEVADA_OK;
}

// Goes on through the pauses in which actors change device.
static levada_status run_crew(levada_job *job, size_t mode, uint64_t iterations, turn *out_result,
                              levada_error *error) {
  // A trace has a track for each worker, and floating actors gather on one by themselves.
  bool may_solo = !job->plan.fixed && !job->trace && !job->agenda;
  do {
    if (job->roam) roam_begin_run(job->roam);
    prepare(job, mode, iterations);
    *out_result = crew_run(job->crew, may_solo);
    if (job->roam) roam_end_run(job->roam);
    TRY(collect_failures(job, *out_result, error));
  } while (roam_is_pausing(job->roam) && !job_stopping(job));
  return LEVADA_OK;
}

levada_status levada_job_run(levada_job *job, size_t mode, uint64_t iterations, levada_error *error) {
  TRY(check_request(job, mode, iterations, error));
  bool interrupted = job_stopping(job);
  if (!interrupted) {
    turn result = TURN_DONE;
    levada_status status = run_crew(job, mode, iterations, &result, error);
    job->failed = status != LEVADA_OK;
    job->interrupted = status == LEVADA_INTERRUPTED;
    if (job->failed) return status;
    if (result == TURN_IDLE) return report_stall(job, error);
    interrupted = result == TURN_HALT;
    for (size_t s = 0; s < job->schedule.stage_count; s++) interrupted |= job->stages[s]->interrupted;
  }
  if (!interrupted) return LEVADA_OK;
  job->interrupted = true;
  atomic_store(&job->stop, false);
  return levada_fail(error, LEVADA_INTERRUPTED, "the run was interrupted");
}

void levada_job_stop(levada_job *job) { atomic_store(&job->stop, true); }
