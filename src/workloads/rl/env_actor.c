// A pool of environments as an actor.
#include "engine/base/error.h"
#include "workloads/rl/env_pool.h"
#include "workloads/rl/tokens.h"

#include <string.h>

enum { ACTIONS, OBSERVATIONS, TRANSITIONS, PORT_COUNT };

static const levada_port ports[] = {
    [ACTIONS] = {"actions", LEVADA_INPUT, {LEVADA_F32}, {1}},
    [OBSERVATIONS] = {"observations", LEVADA_OUTPUT, {LEVADA_F32}, {1}},
    [TRANSITIONS] = {"transitions", LEVADA_OUTPUT, {LEVADA_F32}, {1}},
    {0},
};

static size_t row_floats(const rl_env_pool *pool, size_t port) {
  if (port == ACTIONS) return pool->sizes.action;
  return port == OBSERVATIONS ? observation_floats(&pool->sizes) : transition_floats(&pool->sizes);
}

static levada_status describe(levada_actor *actor, levada_error *error) {
  const rl_env_pool *pool = levada_actor_context(actor);
  if (!pool) return levada_fail(error, LEVADA_INVALID, "the env actor runs only in a training job");
  for (size_t port = 0; port < PORT_COUNT; port++) {
    levada_actor_set_shape(actor, port, &(levada_shape){LEVADA_F32, 2, {pool->count, row_floats(pool, port)}});
    if (pool->rests_while_learning) levada_actor_set_rate(actor, port, MODE_LEARN, (levada_rate){0});
  }
  actor_set_travel(actor, &rl_env_travel);
  return LEVADA_OK;
}

static levada_status prime(void *state, size_t port, void *tokens, size_t count, levada_error *error) {
  if (port != OBSERVATIONS || count != 1)
    return levada_fail(error, LEVADA_INVALID, "the env actor starts with one token of observations and nothing else");
  return rl_env_pool_reset(state, tokens, error);
}

static levada_outcome fire(levada_firing *firing) {
  rl_env_pool *pool = firing->state;
  for (size_t i = 0; i < firing->count; i++) {
    if (pool->episode_limit > 0 && pool->episodes >= pool->episode_limit) {
      firing->fired = i;
      return LEVADA_FINISHED;
    }
    float *tokens[PORT_COUNT];
    for (size_t port = 0; port < PORT_COUNT; port++)
      tokens[port] = (float *)firing->ports[port].data + i * pool->count * row_floats(pool, port);
    if (rl_env_pool_step_as(pool, firing->actor, tokens[ACTIONS], tokens[OBSERVATIONS], tokens[TRANSITIONS],
                            firing->error) != LEVADA_OK)
      return LEVADA_ERROR;
  }
  return LEVADA_FIRED;
}

rl_env_field rl_env_pool_field(const rl_env_pool *pool, size_t index, size_t which) {
  rl_env_copy *copy = &pool->copies[index];
  size_t observed = rl_env_pool_kept_floats(pool), state_bytes = pool->type->destroy ? 0 : pool->type->state_bytes;
  const rl_env_field fields[RL_ENV_FIELDS] = {
      {"state", LEVADA_U8, state_bytes, state_bytes, copy->env.state},
      {"observation", LEVADA_F32, observed, observed * sizeof(float), copy->env.observation},
      {"random", LEVADA_U64, 2, sizeof copy->env.random, &copy->env.random},
      {"episode_reward", LEVADA_F64, 1, sizeof copy->episode.reward, &copy->episode.reward},
      {"episode_steps", LEVADA_U64, 1, sizeof copy->episode.steps, &copy->episode.steps},
  };
  return fields[which];
}

static const levada_shape counters_shape = {LEVADA_U64, 1, {2}};

static levada_status save(void *state, levada_tensors *tensors, levada_error *error) {
  const rl_env_pool *pool = state;
  void *data = NULL;
  TRY(levada_tensors_add(tensors, "counters", &counters_shape, &data, error));
  memcpy(data, (uint64_t[]){pool->steps, pool->episodes}, 2 * sizeof(uint64_t));
  for (size_t which = 0; which < RL_ENV_FIELDS; which++) {
    rl_env_field row = rl_env_pool_field(pool, 0, which);
    TRY(levada_tensors_add(tensors, row.name, &(levada_shape){row.dtype, 2, {pool->count, row.elements}}, &data,
                           error));
    for (size_t i = 0; i < pool->count; i++)
      memcpy((char *)data + i * row.size_bytes, rl_env_pool_field(pool, i, which).data, row.size_bytes);
  }
  return LEVADA_OK;
}

static levada_status load(void *state, const levada_tensors *tensors, levada_error *error) {
  rl_env_pool *pool = state;
  const void *counters = NULL, *saved[RL_ENV_FIELDS];
  TRY(levada_tensors_get(tensors, "counters", &counters_shape, &counters, error));
  for (size_t which = 0; which < RL_ENV_FIELDS; which++) {
    rl_env_field row = rl_env_pool_field(pool, 0, which);
    levada_shape shape = {row.dtype, 2, {pool->count, row.elements}};
    TRY(levada_tensors_get(tensors, row.name, &shape, &saved[which], error));
  }
  pool->steps = ((const uint64_t *)counters)[0];
  pool->episodes = ((const uint64_t *)counters)[1];
  pool->cut = pool->type->destroy != NULL;
  for (size_t i = 0; i < pool->count; i++) pool->copies[i].ended.steps = 0; // A failed step may have left some.
  for (size_t which = 0; which < RL_ENV_FIELDS; which++)
    for (size_t i = 0; i < pool->count; i++) {
      rl_env_field row = rl_env_pool_field(pool, i, which);
      memcpy(row.data, (const char *)saved[which] + i * row.size_bytes, row.size_bytes);
    }
  return LEVADA_OK;
}

static const levada_variant on_cpu = {
    .size = sizeof(levada_variant), .fire = fire, .prime = prime, .save = save, .load = load};

static const char summary[] = "Steps the environments of a training job, and resets those whose episode ends.";

const levada_actor_type rl_env_type = {
    .size = sizeof(levada_actor_type),
    .name = "env",
    .summary = summary,
    .ports = ports,
    .traits = LEVADA_STATEFUL | LEVADA_SIDE_EFFECTS | LEVADA_CALLER_THREAD,
    .cpu = &on_cpu,
    .describe = describe,
};

const levada_actor_type rl_independent_env_type = {
    .size = sizeof(levada_actor_type),
    .name = "env",
    .summary = summary,
    .ports = ports,
    .traits = LEVADA_STATEFUL | LEVADA_TEAM | LEVADA_DENORMALS,
    .cpu = &on_cpu,
    .describe = describe,
};
