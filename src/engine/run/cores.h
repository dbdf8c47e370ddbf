// A job's cores as it runs: its pool of teams, and the coordinator and governors that steer them.
#ifndef LEVADA_RUN_CORES_H
#define LEVADA_RUN_CORES_H

#include "engine/run/runtime.h"

// The most cores that a firing of `actor` may get under the job's plan.
size_t cores_most(const levada_job *job, const levada_actor *actor);

// Also gives the workers their tracks. `job->cores` stays null when no actor can use a team.
levada_status cores_create(levada_job *job, levada_error *error);
void cores_destroy(job_cores *shared);

// What the job's crew does with a worker that cannot go on.
crew_leisure cores_leisure(levada_job *job);

// A worker rests from when it finds nothing to do until it calls cores_resume, before it fires.
void cores_end_rest(worker *self);
static inline void cores_resume(worker *self) {
  if (self->resting) cores_end_rest(self);
}

// Runs a phase of the call in progress on `size` cores.
void cores_run(instance *self, size_t size, size_t tiles, levada_task *task, void *context);

// Makes `to` the worker of an actor that floats, which takes its helpers along. Called on the thread of `to`.
void cores_hand_over(instance *self, worker *to);

// Asks for the largest team that the actor may have, for work that is not a firing.
void cores_claim(instance *self);

// Gives up its helpers, until it next fires on the CPU.
void cores_release(instance *self);

// Reports a call of an actor whose team may change. `begin_ns` is 0 if it was not timed.
void cores_observe(instance *self, uint64_t begin_ns, size_t firings);

// For a worker that waits for a device: whether it may lend its core meanwhile, which the bottleneck may not, and one
// tile of that. The second is false if there was none.
bool cores_may_lend(const worker *self);
bool cores_lend_briefly(worker *self);

#endif
