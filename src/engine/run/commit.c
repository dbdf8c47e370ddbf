#include "engine/run/commit.h"

#include "engine/base/error.h"
#include "engine/run/cores.h"

static levada_status flush(instance *self) {
  worker *owner = self->worker;
  cores_resume(owner);
  cores_claim(self);
  uint64_t begin_ns = clock_ns();
  self->team_size = self->most;
  levada_status status = self->variant->flush(self->state, &owner->error);
  self->team_size = 0;
  if (owner->job->trace) trace_event(owner->job->trace, owner->track, self->actor->name, begin_ns, clock_ns(), 0);
  if (status != LEVADA_OK && owner->error.status == LEVADA_OK)
    levada_fail(&owner->error, status, "actor '%s' failed and gave no reason", self->actor->name);
  return status;
}

turn commit_turn(worker *self) {
  levada_job *job = self->job;
  if (!self->flushed) {
    self->flushed = true;
    for (instance *each = job->instances; each < job->instances + job->graph->actor_count; each++)
      if (each->worker == self && each->variant->flush && flush(each) != LEVADA_OK) return TURN_HALT;
    if (atomic_fetch_sub(&job->unflushed, 1) == 1) crew_wake(job->crew, job_all_workers(job));
  }
  return atomic_load(&job->unflushed) ? TURN_IDLE : TURN_DONE;
}

static levada_status flush_all(levada_job *job, levada_error *error) {
  atomic_store(&job->unflushed, job->worker_count);
  for (size_t w = 0; w < job->worker_count; w++) job->workers[w].error.status = LEVADA_OK;
  turn result = crew_run(job->crew, false);
  for (const worker *self = job->workers; result == TURN_HALT && self < job->workers + job->worker_count; self++)
    if (self->error.status != LEVADA_OK) return levada_fail(error, self->error.status, "%s", self->error.message);
  return job_stopping(job) ? levada_fail(error, LEVADA_INTERRUPTED, "the run was interrupted") : LEVADA_OK;
}

levada_status levada_job_commit(levada_job *job, levada_error *error) {
  if (job->failed) return levada_fail(error, LEVADA_INVALID, "a run or load failed, so the job cannot be committed");
  if (job->committed) return levada_fail(error, LEVADA_INVALID, "the job was already committed");
  job->committed = true;
  TRY(flush_all(job, error));
  for (const instance *self = job->instances; self < job->instances + job->graph->actor_count; self++)
    if (self->variant->commit) TRY(self->variant->commit(self->state, error));
  return LEVADA_OK;
}
