// Copies of one environment, stepped in order and reset as their episodes end; and the actor that steps them.
#ifndef LEVADA_RL_ENV_POOL_H
#define LEVADA_RL_ENV_POOL_H

#include "workloads/rl/trainer.h"

#include <levada/env.h>

typedef struct rl_episode {
  double reward; // Summed over its steps.
  uint64_t steps;
} rl_episode;

typedef struct rl_env_copy {
  levada_env env;
  rl_episode episode;
} rl_env_copy;

typedef struct rl_env_pool {
  const levada_env_type *type;
  rl_sizes sizes;
  size_t count;
  uint64_t steps, episodes; // Over all copies.

  // The owner may set these three before the pool joins a graph.
  void (*on_episode)(void *context, const rl_episode *episode, uint64_t env_steps);
  void *on_episode_context;
  uint64_t episode_limit; // The actor finishes after this many episodes; 0 for never.

  rl_env_copy *copies;
  size_t created; // Copies that need the type's `destroy`.
  levada_spaces spaces;
  float *low, *high, *action;
  bool rests_while_learning, marks_time_limits;
  levada_error error;
} rl_env_pool;

// Makes `config->n_envs` copies, of which copy `i` draws from `first_stream + i`. `settings` must already hold the
// type's defaults. Refuses spaces that are malformed, or whose actions the algorithm cannot take.
levada_status rl_env_pool_create(const levada_env_type *type, const levada_settings *settings, const rl_config *config,
                                 uint64_t first_stream, rl_env_pool **out_pool, levada_error *error);
void rl_env_pool_destroy(rl_env_pool *pool);

// These two take and fill whole tokens (tokens.h). A NaN or an infinity fails with LEVADA_NOT_FINITE.
levada_status rl_env_pool_reset(rl_env_pool *pool, float *out_observations, levada_error *error);
levada_status rl_env_pool_step(rl_env_pool *pool, const float *actions, float *out_observations, float *out_transitions,
                               levada_error *error);

// Its context is a pool.
extern const levada_actor_type rl_env_type;

static inline rl_env_actor rl_env_pool_actor(rl_env_pool *pool) {
  return (rl_env_actor){&rl_env_type, pool, &pool->steps, &pool->episodes};
}

#endif
