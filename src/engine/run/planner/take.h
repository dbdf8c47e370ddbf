// One short run of a graph in which every actor is timed.
#ifndef LEVADA_RUN_PLANNER_TAKE_H
#define LEVADA_RUN_PLANNER_TAKE_H

#include "engine/run/planner/rehearsal.h"

typedef struct take_request {
  const job_brief *brief;
  double firing_share, token_share; // As for the brief's `rehearse`.
  uint64_t absent;                  // The actors that get stand-ins.
  uint64_t moved;                   // Those that run on `device`. The others run on the host, and then are not timed.
  device_address device;
  size_t team;
  uint64_t budget_ns;  // For sampling one mode.
  feature_set flipped; // As a plan's.
} take_request;

// After a failure, `*out_culprit` is the actor that could not be created, or GRAPH_NONE.
levada_status take_run(const take_request *request, take *out_take, size_t *out_culprit, levada_error *error);

double take_token_bytes(const levada_actor *actor);

#endif
