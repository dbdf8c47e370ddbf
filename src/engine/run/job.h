// What a workload may ask of a job, beyond <levada/graph.h>.
#ifndef LEVADA_RUN_JOB_H
#define LEVADA_RUN_JOB_H

#include <levada/graph.h>

// The state that the variant of `actor` created; null for an unknown name. Use it only between runs.
void *job_actor_state(const levada_job *job, const char *actor);

#endif
