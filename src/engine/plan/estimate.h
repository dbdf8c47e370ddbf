// How long a plan takes. An iteration lasts as long as its busiest resource or its slowest feedback loop.
#ifndef LEVADA_PLAN_ESTIMATE_H
#define LEVADA_PLAN_ESTIMATE_H

#include "engine/plan/problem.h"

// A plan's choices, in the form that the search varies.
typedef struct placement {
  uint8_t devices[PROBLEM_MAX_ACTORS]; // Places in the platform.
  uint8_t workers[PROBLEM_MAX_ACTORS];
  uint16_t teams[PROBLEM_MAX_ACTORS];
} placement;

typedef enum limit { LIMIT_WORKER, LIMIT_DEVICE, LIMIT_CORES, LIMIT_LOOP, LIMIT_LINK } limit;

typedef struct estimate {
  double seconds;         // Of all the iterations. Infinite for a placement that cannot run.
  double startup_seconds; // What its accelerators add to that.
  bool modelled;
  // In the mode that takes longest: what bounds an iteration, and the largest part of that.
  limit limit;
  size_t bottleneck;                        // An actor.
  const graph_port *inlet;                  // Or else, if that takes longer still, the passage of tokens to this input.
  double actor_seconds[PROBLEM_MAX_ACTORS]; // In each one's firings.
} estimate;

void estimate_placement(const problem *given, const placement *choice, estimate *out_estimate);

static inline double estimate_total(const estimate *guess) { return guess->seconds + guess->startup_seconds; }

#endif
