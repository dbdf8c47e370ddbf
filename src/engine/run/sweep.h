// Running a job: each worker gives its stages and dynamic actors a turn, again and again.
#ifndef LEVADA_RUN_SWEEP_H
#define LEVADA_RUN_SWEEP_H

#include "engine/run/runtime.h"

// The crew's sweep. `context` is the job.
turn sweep_worker(void *context, size_t index);

// Waits for every queue, even after one has failed.
levada_status sweep_finish_queues(levada_job *job, levada_error *error);

#endif
