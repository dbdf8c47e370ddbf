// The four schedules, as rules for the legs of one chain or for nodes that all chains share.
#ifndef LEVADA_PLAN_CLUSTER_SCHEDULES_H
#define LEVADA_PLAN_CLUSTER_SCHEDULES_H

#include "engine/plan/cluster/route_search.h"

typedef struct schedule_request {
  const spread_problem *given;
  spread_schedule kind; // Never SPREAD_AUTO.
  bool every_node;      // Otherwise only those that help.
  double effort;
} schedule_request;

// `given` with only one of its chains.
spread_problem schedule_chain_alone(const spread_problem *given, size_t chain);

// Every chain whole on the nodes that can hold it. False if one fits nowhere.
bool schedule_scatter(const spread_problem *given, bool every_node, spread *out_choice);

// One chain's route on `nodes`, which it has to itself. Where the rules allow none, the route has no legs.
levada_status schedule_route(const schedule_request *request, size_t chain, uint64_t nodes, spread_route *out_route,
                             levada_error *error);

#endif
