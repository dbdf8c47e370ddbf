// The best legs for one chain on some of the nodes.
#ifndef LEVADA_PLAN_CLUSTER_ROUTE_SEARCH_H
#define LEVADA_PLAN_CLUSTER_ROUTE_SEARCH_H

#include "engine/plan/cluster/leg.h"

// More nodes, or a more complex schedule, must be this many times as fast.
#define SPREAD_MARGIN 1.04

typedef struct route_rules {
  uint64_t nodes;
  bool replicas, slices; // What a leg of several nodes may be.
  bool several_legs;
  bool every_node; // The most nodes win, and only then the least time.
  double effort;   // About how many times a node's part in a leg may be priced.
} route_rules;

// The best route on each number of nodes. The seconds are INFINITY where there is none.
typedef struct route_table {
  spread_route routes[SPREAD_MAX_NODES + 1];
  double seconds[SPREAD_MAX_NODES + 1];
} route_table;

// In all of these `given` has one chain.

// INFINITY if the route does not fit.
double route_seconds(const spread_problem *given, const spread_route *route);

// Lists `nodes`, the fastest first, and returns their number. The cycles, by node, are for a whole item each.
size_t route_rank_nodes(const spread_problem *given, uint64_t nodes, size_t *out_order, double *out_cycles_ns);

// Whether any of the actors offers that many slices.
bool route_can_slice(const spread_chain *chain, size_t first, size_t end, size_t slices);

levada_status route_search(const spread_problem *given, const route_rules *rules, route_table *out_table,
                           levada_error *error);

// Moves cuts and nodes between the legs for as long as that helps. The route keeps its nodes and its number of legs.
void route_refine(const spread_problem *given, const route_rules *rules, spread_route *route);

#endif
