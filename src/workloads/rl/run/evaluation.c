#include "workloads/rl/run/evaluation.h"

#include "engine/base/error.h"
#include "workloads/rl/tokens.h"

enum { OBSERVATIONS, ACTIONS };

static const levada_port ports[] = {
    [OBSERVATIONS] = {"observations", LEVADA_INPUT, {LEVADA_F32}, {1}},
    [ACTIONS] = {"actions", LEVADA_OUTPUT, {LEVADA_F32}, {1}},
    {0},
};

static levada_status describe(levada_actor *actor, levada_error *error) {
  const rl_evaluation *evaluation = levada_actor_context(actor);
  if (!evaluation) return levada_fail(error, LEVADA_INVALID, "the greedy actor runs only in an evaluation");
  const rl_sizes *sizes = &evaluation->pool->sizes;
  levada_actor_set_shape(actor, OBSERVATIONS, &(levada_shape){LEVADA_F32, 2, {1, observation_floats(sizes)}});
  levada_actor_set_shape(actor, ACTIONS, &(levada_shape){LEVADA_F32, 2, {1, sizes->action}});
  return LEVADA_OK;
}

static levada_outcome fire(levada_firing *firing) {
  const rl_evaluation *evaluation = firing->state;
  const rl_sizes *sizes = &evaluation->pool->sizes;
  const float *observation = firing->ports[OBSERVATIONS].data;
  float *action = firing->ports[ACTIONS].data;
  if (atomic_load(evaluation->stop)) {
    levada_fail(firing->error, LEVADA_INTERRUPTED, "interrupted");
    return LEVADA_ERROR;
  }
  for (size_t i = 0; i < firing->count; i++)
    if (!rl_policy_act(evaluation->policy, observation + i * observation_floats(sizes), action + i * sizes->action)) {
      levada_fail(firing->error, LEVADA_NOT_FINITE, "the policy's output is NaN or infinite");
      return LEVADA_ERROR;
    }
  return LEVADA_FIRED;
}

static const levada_variant on_cpu = {.size = sizeof(levada_variant), .fire = fire};

const levada_actor_type rl_greedy_type = {
    .size = sizeof(levada_actor_type),
    .name = "greedy",
    .summary = "Takes a trained policy's best action, to score it.",
    .ports = ports,
    .traits = LEVADA_CALLER_THREAD,
    .cpu = &on_cpu,
    .describe = describe,
};

// Welford's update.
static void count_episode(void *context, const rl_episode *episode, uint64_t env_steps) {
  (void)env_steps;
  rl_evaluation *evaluation = context;
  double distance = episode->reward - evaluation->mean;
  evaluation->mean += distance / (double)evaluation->pool->episodes;
  evaluation->squares += distance * (episode->reward - evaluation->mean);
}

levada_status rl_evaluation_init(rl_evaluation *evaluation, const rl_setup *setup, const levada_tensors *weights,
                                 const char *source, const levada_settings *options, const atomic_bool *stop,
                                 levada_error *error) {
  rl_config config = setup->config;
  config.n_envs = 1;
  config.train_freq_in_episodes = false;
  evaluation->stop = stop;
  TRY(rl_env_pool_create(setup->env, setup->env_settings, &config, STREAM_EVAL, &evaluation->pool, error));
  rl_env_pool *pool = evaluation->pool;
  pool->on_episode = count_episode;
  pool->on_episode_context = evaluation;
  pool->episode_limit = config.eval_episodes;
  levada_error cause;
  if (rl_policy_create(&config, &pool->sizes, weights, &evaluation->policy, &cause) != LEVADA_OK)
    return levada_fail(error, cause.status, "%s does not fit the run's settings: %s", source, cause.message);

  TRY(levada_graph_create(1, &evaluation->graph, error));
  levada_graph *graph = evaluation->graph;
  TRY(levada_graph_add(graph, "env", &rl_env_type, NULL, pool, error));
  TRY(levada_graph_add(graph, "greedy", &rl_greedy_type, NULL, evaluation, error));
  TRY(levada_graph_connect(graph, "env.observations", "greedy.observations", error));
  TRY(levada_graph_connect(graph, "greedy.actions", "env.actions", error));
  TRY(levada_graph_prime(graph, "env.observations", NULL, 1, error));
  return levada_job_create(graph, options, &evaluation->job, error);
}

void rl_evaluation_deinit(rl_evaluation *evaluation) {
  levada_job_destroy(evaluation->job);
  levada_graph_destroy(evaluation->graph);
  rl_policy_destroy(evaluation->policy);
  rl_env_pool_destroy(evaluation->pool);
  *evaluation = (rl_evaluation){0};
}

levada_status rl_evaluation_run(rl_evaluation *evaluation, levada_error *error) {
  levada_status status = levada_job_run(evaluation->job, 0, LEVADA_UNTIL_END, error);
  levada_status finished = levada_job_finish(evaluation->job, status == LEVADA_OK ? error : NULL);
  return status == LEVADA_OK ? finished : status;
}
