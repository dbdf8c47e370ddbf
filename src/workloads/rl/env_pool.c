#include "workloads/rl/env_pool.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/cpu/cpu.h"
#include "workloads/rl/gym/workers.h"
#include "workloads/rl/tokens.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OBSERVATIONS = 1 << 20, MOST_ACTIONS = 65536, MOST_GROUPS = 64 };

// Zeros on cache lines of their own.
static void *allocate_apart(size_t size_bytes) {
  size_bytes = round_up(size_bytes, RL_ENV_ALIGNMENT);
  void *block = aligned_alloc(RL_ENV_ALIGNMENT, size_bytes);
  return block ? memset(block, 0, size_bytes) : NULL;
}

static levada_status check_bounds(const char *name, const levada_spaces *spaces, levada_error *error) {
  if (!spaces->low || !spaces->high)
    return levada_fail(error, LEVADA_INVALID, "%s has continuous actions, so it must set low and high", name);
  for (size_t i = 0; i < spaces->actions; i++) {
    float width = spaces->high[i] - spaces->low[i];
    if (!isfinite(width) || width < 0)
      return levada_fail(error, LEVADA_INVALID,
                         "%s: action %zu has the bounds [%g, %g]: expected low <= high, a finite float32 apart", name,
                         i, spaces->low[i], spaces->high[i]);
  }
  return LEVADA_OK;
}

// A frame travels in the place of the floats that its bytes fill.
static levada_status pack_picture(const char *name, levada_picture picture, levada_spaces *spaces,
                                  levada_error *error) {
  if (!picture.channels && !picture.height && !picture.width) return LEVADA_OK;
  double bytes = (double)picture.channels * (double)picture.height * (double)picture.width;
  if (bytes < 1 || bytes > MOST_OBSERVATIONS * sizeof(float))
    return levada_fail(error, LEVADA_INVALID, "%s has pictures of %zu x %zu x %zu bytes: expected 1 to %zu in all",
                       name, picture.channels, picture.height, picture.width, MOST_OBSERVATIONS * sizeof(float));
  spaces->observations = divide_up(rl_picture_bytes(picture), sizeof(float));
  return LEVADA_OK;
}

static levada_status check_spaces(const char *name, const levada_spaces *spaces, const rl_config *config,
                                  levada_error *error) {
  rl_algorithm algorithm = config->algorithm;
  if (spaces->observations == 0 || spaces->observations > MOST_OBSERVATIONS)
    return levada_fail(error, LEVADA_INVALID, "%s has %zu floats in an observation: expected 1 to %d", name,
                       spaces->observations, MOST_OBSERVATIONS);
  size_t actions = size_max(spaces->choices, spaces->actions);
  if (actions == 0 || actions > MOST_ACTIONS)
    return levada_fail(error, LEVADA_INVALID, "%s has %zu actions: set its choices or actions to between 1 and %d",
                       name, actions, MOST_ACTIONS);
  if (spaces->first_choice > INT64_MAX - (int64_t)spaces->choices)
    return levada_fail(error, LEVADA_INVALID, "%s numbers its actions from %" PRId64 ", which overflows", name,
                       spaces->first_choice);
  if (algorithm == RL_DQN && spaces->choices == 0)
    return levada_fail(error, LEVADA_INVALID, "%s needs discrete actions, and those of %s are continuous: use ddpg",
                       rl_config_algorithm(config), name);
  if (algorithm != RL_DQN && spaces->actions == 0)
    return levada_fail(error, LEVADA_INVALID, "%s needs continuous actions, and those of %s are discrete: use dqn",
                       rl_config_algorithm(config), name);
  return algorithm != RL_DQN ? check_bounds(name, spaces, error) : LEVADA_OK;
}

// Pictures are not stacked here: they travel a frame at a time.
static levada_status lay_out(rl_env_pool *pool, size_t frames, levada_error *error) {
  rl_sizes *sizes = &pool->sizes;
  TRY(rl_layout_init_flat(&pool->layout, sizes->observation, sizes->choices ? 0 : sizes->action, error));
  if (pool->workers) rl_workers_give_layout(pool->workers, &pool->layout);
  if (frames <= 1 || sizes->picture.channels) return LEVADA_OK;
  sizes->observation *= frames;
  if (sizes->observation <= MOST_OBSERVATIONS) return rl_layout_stack(&pool->layout, frames, error);
  return levada_fail(error, LEVADA_INVALID, "frame_stack is %zu, which makes %zu floats in an observation: at most %d",
                     frames, sizes->observation, MOST_OBSERVATIONS);
}

// The first copy's spaces become the pool's.
static levada_status adopt_spaces(rl_env_pool *pool, const levada_spaces *spaces, const rl_config *config,
                                  levada_error *error) {
  rl_algorithm algorithm = config->algorithm;
  pool->spaces = *spaces;
  pool->sizes = algorithm == RL_DQN ? (rl_sizes){spaces->observations, 1, spaces->choices}
                                    : (rl_sizes){spaces->observations, spaces->actions, 0};
  pool->sizes.picture = pool->copies[0].env.picture;
  pool->marks_time_limits |= pool->sizes.picture.channels != 0;
  TRY(lay_out(pool, config->frame_stack, error));
  // Each copy has its state and an observation, and a row in each of the graph's tokens.
  double floats = (double)(2 * pool->sizes.observation + transition_floats(&pool->sizes));
  double bytes = (double)pool->count * ((double)pool->type->state_bytes + floats * sizeof(float));
  if (bytes > (double)cpu_memory_bytes())
    return levada_fail(error, LEVADA_NO_MEMORY, "%zu copies of %s need %.1f GiB, more than there is: lower n_envs",
                       pool->count, pool->type->name, bytes / 0x1p30);
  if (pool->sizes.choices > 0) return LEVADA_OK;
  pool->low = malloc(2 * spaces->actions * sizeof(float));
  if (!pool->low) return fail_memory(error, "action bounds");
  pool->high = pool->low + spaces->actions;
  memcpy(pool->low, spaces->low, spaces->actions * sizeof(float));
  memcpy(pool->high, spaces->high, spaces->actions * sizeof(float));
  for (rl_env_group *group = pool->groups; group < pool->groups + pool->group_count; group++) {
    group->action = allocate_apart(spaces->actions * sizeof(float));
    if (!group->action) return fail_memory(error, "actions");
  }
  return LEVADA_OK;
}

static bool same_spaces(const rl_env_pool *pool, const levada_spaces *spaces) {
  const levada_spaces *first = &pool->spaces;
  if (spaces->observations != first->observations || spaces->choices != first->choices ||
      spaces->first_choice != first->first_choice || spaces->actions != first->actions ||
      spaces->time_limit != first->time_limit)
    return false;
  for (size_t i = 0; pool->low && i < spaces->actions; i++)
    if (spaces->low[i] != pool->low[i] || spaces->high[i] != pool->high[i]) return false;
  return true;
}

static levada_status create_copy(rl_env_pool *pool, rl_env_group *group, const levada_settings *settings,
                                 const rl_config *config, uint64_t first_stream, levada_error *error) {
  const levada_env_type *type = pool->type;
  size_t index = pool->created;
  levada_env *env = &pool->copies[index].env;
  // A spare line keeps the next block away. Unlike allocate_apart, calloc does not touch a state too large to fit.
  *env = (levada_env){.state = calloc(1, size_max(type->state_bytes, type->state_bytes + RL_ENV_ALIGNMENT)),
                      .context = pool->workers ? pool->workers : type->context,
                      .index = config->first_env + index,
                      .random = levada_random_start(config->seed, first_stream + index),
                      .error = &group->error};
  if (!env->state) return fail_memory(error, type->name);
  pool->created++;
  levada_spaces spaces = type->spaces;
  levada_status status = type->create ? type->create(env, settings, &spaces) : LEVADA_OK;
  if (status != LEVADA_OK) return levada_fail(error, status, "%s: %s", type->name, group->error.message);
  TRY(pack_picture(type->name, env->picture, &spaces, error));
  TRY(check_spaces(type->name, &spaces, config, error));
  if (index == 0) TRY(adopt_spaces(pool, &spaces, config, error));
  if (!same_spaces(pool, &spaces) || memcmp(&env->picture, &pool->sizes.picture, sizeof env->picture) != 0)
    return levada_fail(error, LEVADA_INVALID, "copy %zu of %s has other spaces than copy %zu", env->index, type->name,
                       config->first_env);
  env->action = group->action;
  env->observation = allocate_apart(rl_env_pool_kept_floats(pool) * sizeof(float));
  if (!env->observation) return fail_memory(error, type->name);
  pool->copies[index].seen = env->observation + (pool->layout.frames > 1 ? spaces.observations : 0);
  if (env->picture.channels) env->pixels = (uint8_t *)env->observation;
  return LEVADA_OK;
}

static levada_status create_copies(rl_env_pool *pool, const levada_settings *settings, const rl_config *config,
                                   uint64_t first_stream, levada_error *error) {
  rl_gym *gym = rl_gym_of(pool->type);
  if (gym) TRY(rl_workers_create(gym, settings, config, &pool->workers, error));
  size_t groups = pool->independent ? size_min(pool->count, MOST_GROUPS) : 1;
  pool->copies = allocate_apart(pool->count * sizeof *pool->copies);
  pool->groups = allocate_apart(groups * sizeof *pool->groups);
  if (!pool->copies || !pool->groups) return fail_memory(error, pool->type->name);
  pool->group_count = groups;
  for (size_t g = 0; g < groups; g++) {
    rl_env_group *group = &pool->groups[g];
    group->begin = g * pool->count / groups;
    group->end = (g + 1) * pool->count / groups;
    group->error = (levada_error){.message = "it failed and gave no reason"};
    while (pool->created < group->end) TRY(create_copy(pool, group, settings, config, first_stream, error));
  }
  return LEVADA_OK;
}

levada_status rl_env_pool_create(const levada_env_type *type, const levada_settings *settings, const rl_config *config,
                                 uint64_t first_stream, rl_env_pool **out_pool, levada_error *error) {
  *out_pool = NULL;
  rl_env_pool *pool = calloc(1, sizeof *pool);
  if (!pool) return fail_memory(error, type->name);
  *pool = (rl_env_pool){.type = type,
                        .count = config->n_envs,
                        .settings = settings,
                        .config = *config,
                        .first_stream = first_stream,
                        .independent = type->size > offsetof(levada_env_type, independent) && type->independent,
                        .rests_while_learning = config->train_freq_in_episodes,
                        .marks_time_limits = config->n_steps > 1};
  levada_status status = create_copies(pool, settings, config, first_stream, error);
  if (status == LEVADA_OK)
    *out_pool = pool;
  else
    rl_env_pool_destroy(pool);
  return status;
}

void rl_env_pool_destroy(rl_env_pool *pool) {
  if (!pool) return;
  for (size_t i = 0; i < pool->created; i++) {
    levada_env *env = &pool->copies[i].env;
    if (pool->type->destroy) pool->type->destroy(env);
    free(env->state);
    free(env->observation);
  }
  for (size_t g = 0; g < pool->group_count; g++) free(pool->groups[g].action);
  rl_workers_destroy(pool->workers);
  free(pool->groups);
  free(pool->copies);
  free(pool->low);
  rl_layout_deinit(&pool->layout);
  free(pool);
}

// Reports the copy's own error, with where it happened. Steps are counted from 1 for each copy.
static levada_status fail_at(const rl_env_pool *pool, const rl_env_copy *copy, levada_status status,
                             levada_error *error) {
  uint64_t step = pool->steps / pool->count;
  if (copy->episode.steps == 0)
    return levada_fail(error, status, "%s, environment %zu, reset after step %" PRIu64 ": %s", pool->type->name,
                       copy->env.index, step, copy->env.error->message);
  return levada_fail(error, status, "%s, environment %zu, step %" PRIu64 " (step %" PRIu64 " of its episode): %s",
                     pool->type->name, copy->env.index, step, copy->episode.steps, copy->env.error->message);
}

static const char *describe_not_finite(double value) {
  if (isnan(value)) return "NaN";
  return isinf(value) ? "infinite" : "too large for float32";
}

static levada_status check_finite(const float *values, size_t count, const char *what, levada_error *error) {
  int faulty = 0; // No early exit, so that the loop vectorises.
  for (size_t i = 0; i < count; i++) faulty |= !(fabsf(values[i]) <= FLT_MAX);
  for (size_t i = 0; faulty && i < count; i++)
    if (!isfinite(values[i]))
      return levada_fail(error, LEVADA_NOT_FINITE, "%s[%zu] is %s", what, i, describe_not_finite(values[i]));
  return LEVADA_OK;
}

static levada_status take_observation(const rl_env_pool *pool, rl_env_copy *copy) {
  const levada_env *env = &copy->env;
  if (pool->layout.frames > 1) rl_layout_push(&pool->layout, env->observation, copy->seen);
  return env->pixels ? LEVADA_OK : check_finite(env->observation, pool->spaces.observations, "observation", env->error);
}

static levada_status reset_copy(const rl_env_pool *pool, rl_env_copy *copy) {
  copy->episode = (rl_episode){0};
  TRY(pool->type->reset(&copy->env));
  if (pool->layout.frames > 1) memset(copy->seen, 0, pool->sizes.observation * sizeof(float));
  return take_observation(pool, copy);
}

// For the few floats of a cheap environment, a call of memcpy costs more than the copy.
static inline void copy_floats(float *to, const float *from, size_t count) {
  if (count == 1) {
    *to = *from;
  } else if (count <= 4) {
    memcpy(to, from, 2 * sizeof(float));
    memcpy(to + count - 2, from + count - 2, 2 * sizeof(float));
  } else {
    memcpy(to, from, count * sizeof(float));
  }
}

static void write_observation(const rl_env_pool *pool, const rl_env_copy *copy, float *out_row) {
  copy_floats(out_row, copy->seen, pool->sizes.observation);
  out_row[pool->sizes.observation] = copy->episode.steps == 0 ? 1 : 0;
}

levada_status rl_env_pool_reset(rl_env_pool *pool, float *out_observations, levada_error *error) {
  for (size_t i = 0; pool->workers && i < pool->count; i++) rl_workers_order_reset(&pool->copies[i].env);
  for (size_t i = 0; i < pool->count; i++) {
    levada_status status = reset_copy(pool, &pool->copies[i]);
    if (status != LEVADA_OK) return fail_at(pool, &pool->copies[i], status, error);
    write_observation(pool, &pool->copies[i], out_observations + i * observation_floats(&pool->sizes));
  }
  return LEVADA_OK;
}

static levada_status give_action(const rl_env_pool *pool, rl_env_group *group, levada_env *env, const float *action) {
  if (action[0] >= 0 && action[0] < (float)pool->sizes.choices) {
    env->choice = pool->spaces.first_choice + (int64_t)action[0];
    return LEVADA_OK;
  }
  TRY(check_finite(action, pool->sizes.action, "the agent's action", env->error));
  if (pool->sizes.choices > 0)
    return levada_fail(env->error, LEVADA_INVALID, "the agent chose action %g of %zu", action[0], pool->sizes.choices);
  for (size_t i = 0; i < pool->sizes.action; i++) {
    float low = pool->low[i], high = pool->high[i], value = low + 0.5F * (action[i] + 1) * (high - low);
    value = value < low ? low : value; // Rounding may carry it just outside.
    group->action[i] = value > high ? high : value;
  }
  return LEVADA_OK;
}

static levada_status step_copy(const rl_env_pool *pool, rl_env_group *group, rl_env_copy *copy, const float *action,
                               float *out_transition) {
  levada_env *env = &copy->env;
  size_t observed = pool->sizes.observation;
  copy_floats(out_transition, copy->seen, observed);
  copy_floats(out_transition + observed, action, pool->sizes.action);
  copy->episode.steps++;
  env->reward = 0;
  env->terminated = env->truncated = false;
  TRY(give_action(pool, group, env, action));
  TRY(pool->type->step(env));
  TRY(take_observation(pool, copy));
  if (!(fabs(env->reward) <= FLT_MAX))
    return levada_fail(env->error, LEVADA_NOT_FINITE, "the reward is %s", describe_not_finite(env->reward));

  float *outcome = out_transition + observed + pool->sizes.action;
  outcome[0] = (float)env->reward;
  bool truncated = env->truncated || copy->episode.steps == pool->spaces.time_limit;
  outcome[1] = env->terminated ? 1 : 0;
  if (truncated && !env->terminated && pool->marks_time_limits) outcome[1] = -1;
  copy_floats(outcome + 2, copy->seen, observed);
  copy->episode.reward += env->reward;
  if (!env->terminated && !truncated) return LEVADA_OK;
  copy->ended = copy->episode;
  if (pool->workers) rl_workers_score(env, &copy->ended.reward, &copy->ended.steps);
  group->any_ended = true;
  return reset_copy(pool, copy);
}

typedef struct stepping {
  const rl_env_pool *pool;
  const float *actions;
  float *observations, *transitions;
} stepping;

static void step_group(void *context, size_t index) {
  const stepping *work = context;
  const rl_env_pool *pool = work->pool;
  const rl_sizes *sizes = &pool->sizes;
  rl_env_group *group = &pool->groups[index];
  for (size_t i = group->begin; i < group->end; i++) {
    rl_env_copy *copy = &pool->copies[i];
    group->status = step_copy(pool, group, copy, work->actions + i * sizes->action,
                              work->transitions + i * transition_floats(sizes));
    if (group->status != LEVADA_OK) {
      group->failed = copy;
      return;
    }
    write_observation(pool, copy, work->observations + i * observation_floats(sizes));
  }
}

void rl_env_pool_report(rl_env_pool *pool, const rl_episode *episode) {
  pool->episodes++;
  if (pool->on_episode) pool->on_episode(pool->on_episode_context, episode, pool->steps);
}

static void report_episodes(rl_env_pool *pool, rl_env_group *group) {
  group->any_ended = false;
  for (rl_env_copy *copy = pool->copies + group->begin; copy < pool->copies + group->end; copy++) {
    if (copy->ended.steps == 0) continue;
    rl_env_pool_report(pool, &copy->ended);
    copy->ended.steps = 0;
  }
}

// Workers get every action before the first result is collected, and so step at once.
static levada_status order_steps(const rl_env_pool *pool, const float *actions, levada_error *error) {
  for (rl_env_copy *copy = pool->copies; copy < pool->copies + pool->count; copy++, actions += pool->sizes.action) {
    levada_status status = give_action(pool, pool->groups, &copy->env, actions);
    if (status != LEVADA_OK) {
      copy->episode.steps++;
      return fail_at(pool, copy, status, error);
    }
    rl_workers_order_step(&copy->env);
  }
  return LEVADA_OK;
}

// Each transition stays where it is and earns nothing, so none joins two episodes. The episodes are not reported.
static levada_status cut_episodes(rl_env_pool *pool, const stepping *work, levada_error *error) {
  size_t observed = pool->sizes.observation, acted = pool->sizes.action;
  for (size_t i = 0; i < pool->count; i++) {
    float *transition = work->transitions + i * transition_floats(&pool->sizes),
          *outcome = transition + observed + acted;
    copy_floats(transition, pool->copies[i].seen, observed);
    copy_floats(transition + observed, work->actions + i * acted, acted);
    outcome[0] = 0;
    outcome[1] = pool->marks_time_limits ? -1 : 0;
    copy_floats(outcome + 2, pool->copies[i].seen, observed);
  }
  pool->cut = false;
  return rl_env_pool_reset(pool, work->observations, error);
}

levada_status rl_env_pool_step_as(rl_env_pool *pool, levada_actor *actor, const float *actions, float *out_observations,
                                  float *out_transitions, levada_error *error) {
  stepping work = {pool, actions, out_observations, out_transitions};
  pool->steps += pool->count;
  if (pool->cut) return cut_episodes(pool, &work, error);
  if (pool->workers) TRY(order_steps(pool, actions, error));
  if (actor && pool->group_count > 1)
    levada_actor_parallel(actor, pool->group_count, step_group, &work);
  else
    for (size_t g = 0; g < pool->group_count; g++) step_group(&work, g);
  for (rl_env_group *group = pool->groups; group < pool->groups + pool->group_count; group++) {
    if (group->any_ended) report_episodes(pool, group);
    if (group->status != LEVADA_OK) return fail_at(pool, group->failed, group->status, error);
  }
  if (pool->on_step) pool->on_step(pool->on_step_context);
  return LEVADA_OK;
}

levada_status rl_env_pool_step(rl_env_pool *pool, const float *actions, float *out_observations, float *out_transitions,
                               levada_error *error) {
  return rl_env_pool_step_as(pool, NULL, actions, out_observations, out_transitions, error);
}
