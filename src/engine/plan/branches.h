// A branch is a set of actors on accelerators whose work depends on each other's, if only by way of the host. Different
// branches may run at once.
#ifndef LEVADA_PLAN_BRANCHES_H
#define LEVADA_PLAN_BRANCHES_H

#include "engine/plan/plan.h"

enum { BRANCHES_MOST_QUEUES = 8 }; // For one worker and device. NVIDIA's driver has as many ways to a GPU.

// A bit for each worker that has actors of several branches. `scratch` is [3 * actor_count].
uint64_t branches_crowded(const levada_graph *graph, const plan *placed, size_t *scratch);

// Numbers each actor's queue among those of its worker and device. A branch keeps to one, and so does a stage, whose
// channels share memory by the order of their use. `stage_of` and `out_slots` are [actor_count].
levada_status branches_deal_queues(const levada_graph *graph, const plan *placed, const size_t *stage_of,
                                   size_t *out_slots, levada_error *error);

#endif
