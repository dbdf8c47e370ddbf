// Whether a job's seeds fit in memory together. Pages are promised freely, so otherwise it would be killed hours later.
#ifndef LEVADA_RL_AGENT_ROOM_H
#define LEVADA_RL_AGENT_ROOM_H

#include "workloads/rl/agent/agent.h"

#include <levada/graph.h>

// The job's first seed. The others are placed alike.
typedef struct rl_tenant {
  const rl_agent *agent;
  const levada_graph *graph;
  const levada_job *job;
  const nn_learner *learner;
  const void *store, *priorities; // Their actors' states; the second may be null.
} rl_tenant;

// For before the job is made, which already fills the networks.
levada_status rl_room_check_networks(const rl_agent *agent, size_t seeds, levada_error *error);

levada_status rl_room_check(const rl_tenant *first, size_t seeds, levada_error *error);

#endif
