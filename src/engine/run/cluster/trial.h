// Timing a chain's actors on the ranks. They all work at once, as they will in the job, on a few actors at a time and
// with made-up weights, so that no rank needs room for them all.
#ifndef LEVADA_RUN_CLUSTER_TRIAL_H
#define LEVADA_RUN_CLUSTER_TRIAL_H

#include "engine/run/cluster/chain.h"
#include "engine/run/cluster/letter.h"
#include "engine/run/cluster/server.h"

typedef struct trial {
  const chain *whole;
  spread_chain *costed; // Gets the rows of the ranks, and the sizes of the chunks that were seen.
  letter *item;
  uint64_t ranks;
  const server_offer *offers; // By rank.
  const spread_node *nodes;
  bool slices; // Half slices are timed too.
} trial;

levada_status trial_run(const trial *request, levada_error *error);

#endif
