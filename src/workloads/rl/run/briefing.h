// What training tells the planner: how long the job is, and how to rehearse it.
#ifndef LEVADA_RL_BRIEFING_H
#define LEVADA_RL_BRIEFING_H

#include "engine/run/planner/brief.h"
#include "workloads/rl/agent/agent.h"
#include "workloads/rl/env_pool.h"
#include "workloads/rl/settings/setup.h"

typedef struct rl_briefing {
  job_brief brief; // Lacks its graph.
  const rl_setup *setup;
  rl_env_pool *pool;
  levada_settings *identity;
  text particulars;
  rl_agent agent; // These three are scratch.
  rl_env_pool *scratch_pool;
  levada_graph *graph;
} rl_briefing;

// `pool` is stepped only if its copies are not independent and the planner is told to verify. Call
// rl_briefing_deinit also after a failure.
levada_status rl_briefing_init(rl_briefing *briefing, const rl_setup *setup, rl_env_pool *pool, size_t seeds,
                               levada_error *error);
void rl_briefing_deinit(rl_briefing *briefing);

// As job_report, for the training graph.
levada_status rl_briefing_report(const rl_briefing *briefing, const levada_settings *options, char **out_json,
                                 levada_error *error);

#endif
