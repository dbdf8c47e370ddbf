// Which static actors one worker fires in a fixed order.
#ifndef LEVADA_PLAN_STAGES_H
#define LEVADA_PLAN_STAGES_H

#include "engine/plan/plan.h"

#define STAGES_PASS_GROWTH 16 // Each of a stage's batches has so many times the iterations of the one before.

typedef struct stages_request {
  const levada_graph *graph;
  const plan *placed;
  const size_t *regions; // [actor_count], or null if connected actors may always share a stage.
  const size_t *demands; // [channel_count]: from stages_demand.
  size_t *scratch;       // [3 * actor_count]
} stages_request;

// The most tokens that one end of the channel needs for an iteration, or for a dynamic firing. `firings` is by mode
// and actor.
size_t stages_demand(const levada_graph *graph, const graph_channel *channel, size_t *const *firings);

// Numbers the stages from 0, and returns how many there are. A dynamic actor gets GRAPH_NONE.
size_t stages_find(const stages_request *request, size_t *out_stage_of);

#endif
