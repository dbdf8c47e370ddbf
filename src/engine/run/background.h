// Runs a job on a thread of its own, for a caller that has work outside the graph meanwhile.
#ifndef LEVADA_RUN_BACKGROUND_H
#define LEVADA_RUN_BACKGROUND_H

#include <levada/graph.h>

typedef struct background background;

// That thread stands in for the caller's, also for the actors that are bound to it.
levada_status background_create(levada_job *job, background **out_background, levada_error *error);
// Waits for the run. Accepts null.
void background_destroy(background *self);

// Starts levada_job_run. The job must then be left alone until background_finish.
void background_begin(background *self, size_t mode, uint64_t iterations);
// Waits for the run, if there is one, and gives its result.
levada_status background_finish(background *self, levada_error *error);

#endif
