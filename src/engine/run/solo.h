// Decides when the caller's thread should do every worker's share of a run. Workers that mostly wait for each other, as
// when another program has taken one of their cores, are slower than one thread. It reads no clock.
#ifndef LEVADA_RUN_SOLO_H
#define LEVADA_RUN_SOLO_H

#include <levada/status.h>

// Starts as `{0}`.
typedef struct solo {
  double run_ns, busy_ns; // Of the runs with all the workers, since the latest decision.
  double left_ns;         // Of running alone.
  double backoff_ns;
} solo;

static inline bool solo_wanted(const solo *state) { return state->left_ns > 0; }

// Reports a run, in which the workers' times on their own actors add up to `busy_ns`.
void solo_observe(solo *state, double run_ns, double busy_ns);

#endif
