// What a job keeps of how it was planned.
#ifndef LEVADA_RUN_PLANNER_PLANNED_JOB_H
#define LEVADA_RUN_PLANNER_PLANNED_JOB_H

#include "engine/plan/plan_file.h"

typedef struct job_account job_account;

// After the job's actors are destroyed. Keeps the times of those that could not be rehearsed, and recalls the job's
// legs from other ranks, which takes its graph with it.
void job_account_destroy(job_account *account, bool interrupted);

// As plan_to_json, for a plan on this machine. Refuses one with a device that is missing.
levada_status job_describe_plan(const plan *placed, const levada_graph *graph, const levada_settings *identity,
                                json_t **out_object, levada_error *error);

#endif
