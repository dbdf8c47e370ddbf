// The slowest feedback loop of a placed graph.
#ifndef LEVADA_PLAN_LOOPS_H
#define LEVADA_PLAN_LOOPS_H

#include "engine/plan/passage.h"

// What an actor's firings of one iteration wait for.
typedef struct wait {
  uint8_t from, to;
  size_t port;  // The input, or GRAPH_NONE for a turn in a stage.
  double slack; // How many turns `to` may be ahead of `from`.
} wait;

typedef struct loops {
  size_t actor_count, count;
  wait waits[PROBLEM_MAX_PORTS + PROBLEM_MAX_ACTORS];
} loops;

// An actor waits for its inputs, and for its turn in the fixed order of its stage.
void loops_init(loops *out_loops, const routing *routes, size_t mode);

// The largest latency over slack of any loop, where each actor adds its span and each input its delay (by port). Unless
// that passes `least_ns`, returns `least_ns` and leaves `*out_members` alone.
double loops_slowest(const loops *graph, const double *spans_ns, const double *delays_ns, double least_ns,
                     uint64_t *out_members);

#endif
