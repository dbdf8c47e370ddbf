// A variant that stands in on rank 0 for an actor whose parts are at outposts. The graph, its channels and its
// checkpoints stay as they are: a firing sends each outpost its rows of the inputs, and gathers those of the outputs.
#ifndef LEVADA_RUN_CLUSTER_RELAY_H
#define LEVADA_RUN_CLUSTER_RELAY_H

#include "engine/graph/graph.h"
#include "engine/plan/cluster/spread.h"
#include "engine/run/cluster/outpost.h"

// The parts [first, first + count).
typedef struct relay_share {
  size_t rank, first, count;
} relay_share;

// In the order of the parts, which is that of the ranks.
typedef struct relay_route {
  relay_share shares[SPREAD_MAX_NODES];
  size_t count;
} relay_route;

// Starts as zeros.
typedef struct relay {
  levada_variant variant; // The first member, by which the actor finds its relay.
  levada_actor *actor;
  relay_route route;
  size_t part_count;
  uint64_t topic; // 0 until it is opened.
  outpost *own;   // Rank 0's share, which runs on the thread that fires.
  letter *replies[SPREAD_MAX_NODES];
  uint64_t firings, time_ns, slowest_ns;
} relay;

// Returns when every outpost is ready. `options` are the job's. Close it also after a failure, and after its job.
levada_status relay_open(relay *self, levada_actor *actor, const relay_route *route, const levada_settings *options,
                         levada_error *error);
void relay_close(relay *self);

#endif
