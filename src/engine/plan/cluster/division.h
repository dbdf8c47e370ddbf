// Dividing the nodes among the chains, so that all end soonest.
#ifndef LEVADA_PLAN_CLUSTER_DIVISION_H
#define LEVADA_PLAN_CLUSTER_DIVISION_H

#include "engine/plan/cluster/schedules.h"

// The choice's seconds are INFINITY if no division fits.
levada_status division_search(const schedule_request *request, spread *out_choice, levada_error *error);

// The nodes that run actors.
uint64_t division_nodes(const spread_problem *given, const spread *choice);

#endif
