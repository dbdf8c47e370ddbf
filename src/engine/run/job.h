// What a workload may ask of a job, beyond <levada/graph.h>.
#ifndef LEVADA_RUN_JOB_H
#define LEVADA_RUN_JOB_H

#include <levada/graph.h>

struct plan;

// The state that the variant of `actor` created; null for an unknown name. Use it only between runs.
void *job_actor_state(const levada_job *job, const char *actor);

// As levada_job_create, but follows a plan for the graph, which it takes over even on failure. `trace_path` may be
// null.
levada_status job_create_planned(levada_graph *graph, struct plan *placed, const char *trace_path, levada_job **out_job,
                                 levada_error *error);

#endif
