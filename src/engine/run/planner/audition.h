// The report for a job of unknown length. It has the default plan, and where the brief allows, the times of a short run
// of the graph itself and what they say of each roaming actor.
#ifndef LEVADA_RUN_PLANNER_AUDITION_H
#define LEVADA_RUN_PLANNER_AUDITION_H

#include "engine/run/planner/brief.h"

#include <jansson.h>

// Refuses those options of job_report that need an estimate.
levada_status audition_check(const levada_settings *options, levada_error *error);

// `options` are those of a job. The caller owns `*out_report`.
levada_status audition_report(const job_brief *brief, const levada_settings *options, json_t **out_report,
                              levada_error *error);

#endif
