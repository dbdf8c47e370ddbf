// What one iteration of each mode asks of a graph of static actors, whatever the placement.
#ifndef LEVADA_PLAN_TRAFFIC_H
#define LEVADA_PLAN_TRAFFIC_H

#include "engine/graph/graph.h"

typedef struct traffic {
  size_t *firings[LEVADA_MAX_MODES];  // [actor_count]
  size_t *order[LEVADA_MAX_MODES];    // [actor_count]: the actors by their first call, and then GRAPH_NONE.
  size_t *messages[LEVADA_MAX_MODES]; // [port_count]: the calls that move tokens through the port.
  size_t *demands;                    // [channel_count]: from stages_demand.
} traffic;

// Refuses a graph that is inconsistent or deadlocks. Call traffic_deinit also after a failure.
levada_status traffic_init(traffic *out_traffic, const levada_graph *graph, levada_error *error);
void traffic_deinit(traffic *flow);

#endif
