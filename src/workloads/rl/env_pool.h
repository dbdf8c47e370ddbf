// Copies of one environment, stepped together and reset as their episodes end; and the actor that steps them.
#ifndef LEVADA_RL_ENV_POOL_H
#define LEVADA_RL_ENV_POOL_H

#include "engine/graph/travel.h"
#include "workloads/rl/layout.h"
#include "workloads/rl/trainer.h"

#include <levada/env.h>

typedef struct rl_episode {
  double reward; // Summed over its steps.
  uint64_t steps;
} rl_episode;

enum { RL_ENV_ALIGNMENT = 64 }; // A cache line, which two threads must not write to.

typedef struct rl_env_copy {
  _Alignas(RL_ENV_ALIGNMENT) levada_env env;
  float *seen; // What the agent sees: the observation, or a stack of them, which follows it in memory.
  rl_episode episode;
  rl_episode ended; // In the latest step, and not yet reported; of 0 steps otherwise.
} rl_env_copy;

// A run of copies that one thread steps in order.
typedef struct rl_env_group {
  _Alignas(RL_ENV_ALIGNMENT) size_t begin, end;
  bool any_ended;
  levada_status status;      // Of the latest step,
  const rl_env_copy *failed; // and where it stopped if that is a failure.
  float *action;
  levada_error error;
} rl_env_group;

typedef struct rl_env_pool {
  const levada_env_type *type;
  rl_sizes sizes;
  rl_layout layout;
  size_t count;
  uint64_t steps, episodes; // Over all copies.

  // The owner may set these before the pool joins a graph.
  void (*on_episode)(void *context, const rl_episode *episode, uint64_t env_steps);
  void *on_episode_context;
  void (*on_step)(void *context); // After each step of all copies, on the thread that leads it.
  void *on_step_context;
  uint64_t episode_limit; // The actor finishes after this many episodes; 0 for never.

  // What it was made from.
  const levada_settings *settings;
  rl_config config;
  uint64_t first_stream;

  rl_env_copy *copies;
  struct rl_workers *workers; // Null unless the copies are in Python.
  size_t created;             // Copies that need the type's `destroy`.
  levada_spaces spaces;
  float *low, *high;
  rl_env_group *groups; // One, unless the copies are independent.
  size_t group_count;
  bool independent;
  bool cut; // The copies have lost their state, so the next step only ends their episodes, as a time limit does.
  bool rests_while_learning, marks_time_limits;
} rl_env_pool;

// Makes `config->n_envs` copies, of which copy `i` draws from `first_stream + i`. `settings` must already hold the
// type's defaults, and outlive a pool that goes to other ranks. Refuses spaces that are malformed, or whose actions the
// algorithm cannot take.
levada_status rl_env_pool_create(const levada_env_type *type, const levada_settings *settings, const rl_config *config,
                                 uint64_t first_stream, rl_env_pool **out_pool, levada_error *error);
void rl_env_pool_destroy(rl_env_pool *pool);

// These two take and fill whole tokens (tokens.h). A NaN or an infinity fails with LEVADA_NOT_FINITE.
levada_status rl_env_pool_reset(rl_env_pool *pool, float *out_observations, levada_error *error);
levada_status rl_env_pool_step(rl_env_pool *pool, const float *actions, float *out_observations, float *out_transitions,
                               levada_error *error);

// As rl_env_pool_step, on the team of `actor`, which is firing. Episodes are reported, and a failure is chosen, in the
// order of the copies.
levada_status rl_env_pool_step_as(rl_env_pool *pool, levada_actor *actor, const float *actions, float *out_observations,
                                  float *out_transitions, levada_error *error);

// The floats at a copy's `env.observation`, its stack included.
static inline size_t rl_env_pool_kept_floats(const rl_env_pool *pool) {
  return pool->spaces.observations + (pool->layout.frames > 1 ? pool->sizes.observation : 0);
}

// Counts an episode that has ended, and tells the owner.
void rl_env_pool_report(rl_env_pool *pool, const rl_episode *episode);

// What is saved of each copy: one row of a tensor for each field. A state that needs `destroy` is not plain data, so it
// is left out, and loading cuts the episodes off.
enum { RL_ENV_FIELDS = 5 };

typedef struct rl_env_field {
  const char *name;
  levada_dtype dtype;
  size_t elements, size_bytes;
  void *data;
} rl_env_field;

rl_env_field rl_env_pool_field(const rl_env_pool *pool, size_t index, size_t which);

// Its parts are the copies.
extern const actor_travel rl_env_travel;

// Their context is a pool. The second needs independent copies, and may run on any worker and use a team.
extern const levada_actor_type rl_env_type, rl_independent_env_type;

static inline rl_env_actor rl_env_pool_actor(rl_env_pool *pool) {
  return (rl_env_actor){pool->independent ? &rl_independent_env_type : &rl_env_type, pool, &pool->steps,
                        &pool->episodes, &pool->layout};
}

#endif
