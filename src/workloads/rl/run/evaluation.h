// Scoring a policy: a graph in which the env actor and a greedy actor take turns, for a number of episodes.
#ifndef LEVADA_RL_EVALUATION_H
#define LEVADA_RL_EVALUATION_H

#include "workloads/rl/env_pool.h"
#include "workloads/rl/policy.h"
#include "workloads/rl/settings/setup.h"

#include <stdatomic.h>

// Starts as `{0}`, and must not move afterwards.
typedef struct rl_evaluation {
  rl_env_pool *pool;
  rl_policy *policy;
  levada_graph *graph;
  levada_job *job;
  const atomic_bool *stop;
  double mean, squares; // Of the returns so far: their mean, and their summed squared distance from it.
} rl_evaluation;

extern const levada_actor_type rl_greedy_type;

// `source` names the weights in messages. `options` are those of levada_job_create. Setting `*stop` ends a run.
levada_status rl_evaluation_init(rl_evaluation *evaluation, const rl_setup *setup, const levada_tensors *weights,
                                 const char *source, const levada_settings *options, const atomic_bool *stop,
                                 levada_error *error);
void rl_evaluation_deinit(rl_evaluation *evaluation);

levada_status rl_evaluation_run(rl_evaluation *evaluation, levada_error *error);

#endif
