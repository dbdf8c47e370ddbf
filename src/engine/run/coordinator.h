// Divides a job's helper threads among its workers, from what their teams can use and how busy each is. It reads no
// clock and touches no thread.
#ifndef LEVADA_RUN_COORDINATOR_H
#define LEVADA_RUN_COORDINATOR_H

#include "engine/plan/plan.h"

#define COORDINATOR_NOBODY SIZE_MAX

typedef struct coordinator {
  size_t workers, spare;                                    // The spare helpers are those that no worker wants.
  size_t wanted[PLAN_MAX_WORKERS], owned[PLAN_MAX_WORKERS]; // Helpers. None owns more than it wants.
  size_t bottleneck;
  size_t donor, receiver; // Of the latest move.
  // A worker that had to be given its helpers back keeps them for `hold` reviews, and for longer the next time.
  size_t spared;
  unsigned hold, next_hold;
} coordinator;

// Deals the helpers in proportion to `wanted`.
void coordinator_init(coordinator *state, size_t workers, size_t helpers, const size_t *wanted);

// The teams of `worker` can now use `helpers` helpers. It gives up the rest, or takes spare ones.
void coordinator_request(coordinator *state, size_t worker, size_t helpers);

// `busy` is the time that each worker spent on its own actors since the last review. They handled the same tokens, so
// the busiest has the lowest rate: it is the bottleneck, and gets the helpers that others can do without.
void coordinator_review(coordinator *state, const double *busy);

#endif
