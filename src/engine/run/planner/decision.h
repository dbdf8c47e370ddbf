// Choosing a plan: measuring no more than the job is worth, and searching.
#ifndef LEVADA_RUN_PLANNER_DECISION_H
#define LEVADA_RUN_PLANNER_DECISION_H

#include "engine/plan/plan_file.h"
#include "engine/run/planner/rehearsal.h"

typedef struct decision {
  problem problem;
  rehearsal rehearsal;
  shortlist list; // Empty when the job was not estimated, and takes its default plan.
  json_t *warnings;
} decision;

typedef struct decision_request {
  const job_brief *brief;
  const levada_settings *options;
  const plan *fallback;     // What plan_init made of the options.
  const platform *platform; // Null for this machine.
  bool thorough;            // Even a short job is measured in full.
  bool acts;                // Side effects are allowed.
} decision_request;

// Whether the planner can estimate such a job at all.
bool decision_possible(const job_brief *brief);

// `self` starts as zeros. Call decision_deinit also after a failure.
levada_status decision_init(decision *self, const decision_request *request, levada_error *error);
void decision_deinit(decision *self);

// Leaves out an accelerator that the best plan uses unasked, with a warning, and chooses again. `culprit` is the actor
// that failed, or GRAPH_NONE. False if there is no such accelerator.
bool decision_retreat(decision *self, size_t culprit, const levada_error *cause);

// A candidate as JSON; null when memory runs out.
json_t *decision_json(const decision *self, const candidate *chosen, const levada_settings *identity);

#endif
