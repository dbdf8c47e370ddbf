// Whether and where a job's actor with parts (see actor_parts) goes to other ranks, and what its plan says of that.
#ifndef LEVADA_RUN_CLUSTER_EXPEDITION_H
#define LEVADA_RUN_CLUSTER_EXPEDITION_H

#include "engine/run/cluster/relay.h"
#include "engine/run/planner/decision.h"

// Starts as zeros, and must not move once it is launched.
typedef struct expedition {
  const levada_graph *graph;
  levada_actor *actor; // Null if nothing may leave.
  size_t part_count;
  spread_schedule kind;
  relay_route route; // Empty while it stays on rank 0.
  platform_link links[SPREAD_MAX_NODES];
  char warning[300];
  relay relay;
  const levada_variant *variants[PROBLEM_MAX_ACTORS]; // For job_extras.
} expedition;

void expedition_init(expedition *self, const job_brief *brief, spread_schedule wanted);

// Chooses the route. If that leaves rank 0, `decided` keeps only its best candidate, with the trips in its estimate.
// `decided` is null for a job that was not estimated.
levada_status expedition_choose(expedition *self, decision *decided, levada_error *error);

// Takes the route from a saved plan instead.
levada_status expedition_follow(expedition *self, const json_t *document, levada_error *error);

static inline bool expedition_leaves(const expedition *self) { return self->route.count > 0; }

// Opens the relay, if the route leaves, and puts it in `variants`. Recall it also after a failure, and after the job.
levada_status expedition_launch(expedition *self, const levada_settings *options, levada_error *error);
void expedition_recall(expedition *self);

// Gives `decided` the time that the relay's firings took. False if it made none.
bool expedition_observe(const expedition *self, decision *decided);

// Under a launcher, adds `ranks`, and `schedule` if it leaves. Its warning goes to the `warnings` of `warned`, which
// may be null.
void expedition_annotate(const expedition *self, json_t *plan_object, json_t *warned);

#endif
