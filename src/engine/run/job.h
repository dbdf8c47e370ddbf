// What a workload may ask of a job, beyond <levada/graph.h>.
#ifndef LEVADA_RUN_JOB_H
#define LEVADA_RUN_JOB_H

#include <levada/graph.h>

struct plan;

// The state that the variant of `actor` created; null for an unknown name. Use it only between runs.
void *job_actor_state(const levada_job *job, const char *actor);

// Actors are counted in the order in which they were added.
const struct device_info *job_actor_device(const levada_job *job, size_t actor);

// Whether a run or a load failed, after which the job as a whole cannot be saved.
bool job_has_failed(const levada_job *job);

// For an actor's own calls: whether the planner is only timing it, and whether the run is about to end, for a stop or
// another actor's failure.
bool job_actor_rehearsed(const levada_actor *actor);
bool job_actor_halting(const levada_actor *actor);

// As levada_job_stop, for the job that is calling the actor, which may be a rehearsal.
void job_actor_stop(const levada_actor *actor);

// Between runs: the tokens that wait at an input, of which a call may have seen only a part.
size_t job_actor_waiting(const levada_actor *actor, size_t port);

// Whether a stream has ended, so that further iterations would be cut short.
bool job_has_ended(const levada_job *job);

// Refuses a graph that is incomplete, or has a job.
levada_status job_check_graph(const levada_graph *graph, levada_error *error);

// As levada_job_create, but follows a plan for the graph, which it takes over even on failure. `trace_path` may be
// null.
levada_status job_create_planned(levada_graph *graph, struct plan *placed, const char *trace_path, levada_job **out_job,
                                 levada_error *error);

typedef struct job_extras {
  const char *trace_path;
  const levada_variant *const *variants; // Null, or [actor_count]: those that are not null replace the actors' own.
  bool unrecorded;                       // Accelerators get their calls one by one.
  bool rehearsed;                        // It is the planner's, and will not be committed.
  size_t culprit;                        // Set to the actor that could not be created, or else to GRAPH_NONE.
} job_extras;

// As job_create_planned. The variants must outlive the job.
levada_status job_create_with(levada_graph *graph, struct plan *placed, job_extras *extras, levada_job **out_job,
                              levada_error *error);

#endif
