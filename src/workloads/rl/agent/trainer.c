#include "workloads/rl/trainer.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/base/tensors.h"
#include "engine/run/job.h"
#include "engine/run/planner/brief.h"
#include "workloads/rl/agent/agent.h"
#include "workloads/rl/normalize/normalize.h"

#include <stdlib.h>
#include <string.h>

enum { ADVANCE_STEPS = 64, SNAPSHOT_UPDATES = 1000 };

// A run takes one round to fill the pipeline, and some tens of microseconds to wake and join the workers.
enum { OVERLAPPED_STEPS = 1024, OVERLAPPED_ROUNDS = 48 };

struct rl_trainer {
  rl_agent agent;
  rl_env_actor env;
  levada_graph *graph;
  levada_job *job;
  rl_progress progress;
  // Weights that gave a loss that is not finite are no good, though they are finite themselves. These are older ones.
  levada_tensors *snapshot;
  uint64_t snapshot_updates;
  bool diverged;
};

static nn_learner *learner_of(const rl_trainer *trainer) {
  return rl_learn_learner(job_actor_state(trainer->job, "learn"));
}

static levada_status export_policy(rl_trainer *trainer, levada_tensors *tensors, levada_error *error) {
  TRY(nn_learner_export(learner_of(trainer), tensors, error));
  return rl_moments_export(job_actor_state(trainer->job, "moments"), tensors, error);
}

static levada_status take_snapshot(rl_trainer *trainer, levada_error *error) {
  levada_tensors_destroy(trainer->snapshot);
  trainer->snapshot_updates = trainer->progress.updates;
  TRY(levada_tensors_create(&trainer->snapshot, error));
  return export_policy(trainer, trainer->snapshot, error);
}

levada_status rl_trainer_create(const rl_config *config, const rl_sizes *sizes, rl_env_actor env,
                                const job_brief *brief, const levada_settings *options, rl_trainer **out_trainer,
                                levada_error *error) {
  *out_trainer = NULL;
  rl_trainer *trainer = calloc(1, sizeof *trainer);
  if (!trainer) return fail_memory(error, "the trainer");
  rl_agent_init(&trainer->agent, config, sizes);
  trainer->env = env;
  for (size_t i = 0; i < NN_MAX_LOSSES; i++) trainer->progress.losses[i] = NAN;
  levada_status status = rl_graph_create(&trainer->agent, env, &trainer->graph, error);
  job_brief whole = brief ? *brief : (job_brief){0};
  whole.graph = trainer->graph;
  if (status == LEVADA_OK) status = job_create_briefed(&whole, options, &trainer->job, error);
  if (status == LEVADA_OK)
    status = rl_store_check_room(job_actor_state(trainer->job, "store"), learner_of(trainer),
                                 job_actor_state(trainer->job, "priorities"), error);
  if (status == LEVADA_OK) status = take_snapshot(trainer, error);
  if (status == LEVADA_OK)
    *out_trainer = trainer;
  else
    rl_trainer_destroy(trainer);
  return status;
}

void rl_trainer_destroy(rl_trainer *trainer) {
  if (!trainer) return;
  levada_tensors_destroy(trainer->snapshot);
  levada_job_destroy(trainer->job);
  levada_graph_destroy(trainer->graph);
  free(trainer);
}

levada_job *rl_trainer_job(rl_trainer *trainer) { return trainer->job; }

size_t rl_rounds_per_run(const rl_config *config) {
  if (config->train_freq_in_episodes) return 1;
  if (config->lag == 0) return size_max(ADVANCE_STEPS / config->train_freq, 1);
  return size_max(OVERLAPPED_STEPS / config->train_freq, OVERLAPPED_ROUNDS);
}

// A round learns once its last step is past `learning_starts`, and the last round is finished even past the total.
static levada_status run_rounds(rl_trainer *trainer, levada_error *error) {
  const rl_config *config = &trainer->agent.config;
  uint64_t round = config->train_freq * config->n_envs, finished = *trainer->env.steps / round;
  uint64_t total = divide_up(config->n_timesteps, round);
  uint64_t warm_up = config->gradient_steps == 0 ? total : size_min(config->learning_starts / round, total);
  uint64_t rounds = rl_rounds_per_run(config);
  if (finished < warm_up)
    return levada_job_run(trainer->job, MODE_COLLECT, size_min(rounds, warm_up - finished) * config->train_freq, error);
  return levada_job_run(trainer->job, MODE_LEARN, size_min(rounds, total - finished), error);
}

static levada_status run_episodes(rl_trainer *trainer, levada_error *error) {
  const rl_config *config = &trainer->agent.config;
  uint64_t start = *trainer->env.steps, goal = *trainer->env.episodes + config->train_freq;
  while (*trainer->env.episodes < goal) TRY(levada_job_run(trainer->job, MODE_COLLECT, 1, error));
  uint64_t steps = *trainer->env.steps;
  if (steps <= config->learning_starts || config->gradient_steps == 0) return LEVADA_OK;
  return levada_job_run(trainer->job, MODE_LEARN,
                        config->gradient_steps < 0 ? steps - start : (uint64_t)config->gradient_steps, error);
}

static levada_status read_losses(rl_trainer *trainer, levada_error *error) {
  nn_learner *learner = learner_of(trainer);
  nn_status status;
  TRY(nn_learner_status(learner, &status, error));
  trainer->diverged = status.failure != 0;
  uint64_t updates = status.failure ? status.failed_update - 1 : status.updates;
  if (updates == trainer->progress.updates) return LEVADA_OK;
  const nn_recipe *recipe = &trainer->agent.recipe;
  for (size_t i = 0; i < NN_MAX_LOSSES; i++) {
    uint64_t made = nn_loss_count(recipe, i, updates) - nn_loss_count(recipe, i, trainer->progress.updates);
    if (made) trainer->progress.losses[i] = nn_loss_sum(&status, i) / (double)made;
  }
  trainer->progress.updates = updates;
  return nn_learner_clear_losses(learner, error);
}

levada_status rl_trainer_advance(rl_trainer *trainer, rl_progress *out_progress, levada_error *error) {
  const rl_agent *agent = &trainer->agent;
  rl_progress *progress = &trainer->progress;
  levada_status status = LEVADA_OK;
  if (*trainer->env.steps < agent->config.n_timesteps)
    status = agent->config.train_freq_in_episodes ? run_episodes(trainer, error) : run_rounds(trainer, error);
  levada_status read = read_losses(trainer, status == LEVADA_OK ? error : NULL);
  if (status == LEVADA_OK) status = read;
  if (status == LEVADA_OK && progress->updates >= trainer->snapshot_updates + SNAPSHOT_UPDATES)
    status = take_snapshot(trainer, error);
  progress->env_steps = *trainer->env.steps;
  progress->learning_rate = nn_learning_rate(agent->recipe.schedule, progress->env_steps);
  progress->done = status == LEVADA_OK && progress->env_steps >= agent->config.n_timesteps;
  *out_progress = *progress;
  return status;
}

levada_status rl_trainer_policy(rl_trainer *trainer, levada_tensors *tensors, levada_error *error) {
  if (!trainer->diverged) return export_policy(trainer, tensors, error);
  const tensor *item = NULL;
  for (size_t i = 0; (item = tensors_at(trainer->snapshot, i)); i++) {
    void *data = NULL;
    TRY(levada_tensors_add(tensors, item->name, &item->shape, &data, error));
    memcpy(data, item->data, item->size_bytes);
  }
  return LEVADA_OK;
}
