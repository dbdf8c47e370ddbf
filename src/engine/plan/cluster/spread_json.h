// A spread as the value of a plan's key `cluster`:
//
//   {"schedule": "fused", "nodes": 3, "seconds": 12.5, "bottleneck": "conv1", "limit": "node",
//    "chains": [{"period_seconds": 0.0125, "latency_seconds": 0.04,
//                "legs": [{"first": "conv1", "last": "conv7", "ranks": [0, 1], "mode": "sliced"},
//                         {"first": "conv8", "last": "fc", "ranks": [2], "mode": "single"}]}]}
//
// A leg's mode is `single`, `replicated` or `sliced`. A chain with no legs stays on rank 0.
#ifndef LEVADA_PLAN_CLUSTER_SPREAD_JSON_H
#define LEVADA_PLAN_CLUSTER_SPREAD_JSON_H

#include "engine/plan/cluster/spread.h"

#include <jansson.h>

// Null when memory runs out.
json_t *spread_to_json(const spread_problem *given, const spread *choice);

// Reads the schedule and the legs. Of `given` it needs only the counts and the actors' names, and it leaves the times
// and the check of memory to spread_estimate. The caller adds the file's name to a message.
levada_status spread_from_json(const spread_problem *given, json_t *value, spread *out_choice, levada_error *error);

#endif
