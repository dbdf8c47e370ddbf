// Planning a job of unknown length as it runs. Its roaming actors start on the CPU and are timed. If they prove heavy,
// a thread opens an accelerator while they go on; then the run pauses, they move, and those that do not gain move back.
// A job makes one such trial.
#ifndef LEVADA_RUN_ROAM_H
#define LEVADA_RUN_ROAM_H

#include "engine/run/runtime.h"

// For a job that has not run. `job->roam` stays null if `options` leave no actor free to roam. Nothing is opened until
// the actors have held the job up for `open_ns`.
levada_status roam_create(levada_job *job, const levada_settings *options, double open_ns, levada_error *error);
// Waits for the thread and the devices. Call it first, and roam_destroy once the channels are gone. Both accept null.
void roam_finish(roam *self);
void roam_destroy(roam *self);

// Before the workers start, and after they have stopped. The first makes the moves that are due.
void roam_begin_run(roam *self);
void roam_end_run(roam *self);

// After the calls of a metered actor. True if the workers are to halt for a move, and then start again.
bool roam_observe(instance *actor);

// After a call that failed and moved no token. If the actor is away, takes the failure from its worker and asks for a
// pause. The call is then made again on the CPU, which also gives a fault in the tokens its usual message.
void roam_excuse(instance *actor);
bool roam_is_pausing(const roam *self);

// Between runs: brings a plan's JSON up to date.
void roam_annotate(roam *self, json_t *object);

#endif
