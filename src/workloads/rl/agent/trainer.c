#include "workloads/rl/trainer.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/base/tensors.h"
#include "engine/run/job.h"
#include "engine/run/planner/brief.h"
#include "workloads/rl/agent/room.h"
#include "workloads/rl/normalize/normalize.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ADVANCE_STEPS = 64, SNAPSHOT_UPDATES = 1000 };
enum { CNN_SNAPSHOT_UPDATES = 10000 }; // Reading that network from a GPU takes as long as some 50 updates.

// A run takes one round to fill the pipeline, and some tens of microseconds to wake and join the workers.
enum { OVERLAPPED_STEPS = 1024, OVERLAPPED_ROUNDS = 48 };

struct rl_trainer {
  rl_agent agent;
  rl_env_actor env;
  levada_graph *graph;
  levada_job *job;
  bool owns_job, shares_job;
  rl_label label;
  rl_progress progress;
  struct {
    uint64_t steps, episodes, updates;
  } round_start; // When rounds go by episodes.
  // Weights that gave a loss that is not finite are no good, though they are finite themselves. These are older ones.
  levada_tensors *snapshot;
  uint64_t snapshot_updates;
  bool diverged;
};

rl_label rl_seed_label(uint64_t seed) {
  rl_label label;
  snprintf(label.text, sizeof label.text, "seed-%" PRIu64, seed);
  return label;
}

// Null for an actor that the graph lacks.
static void *state_of(const rl_trainer *trainer, const char *actor) {
  char name[GRAPH_MAX_NAME + 1];
  snprintf(name, sizeof name, "%s/%s", trainer->label.text, actor);
  return job_actor_state(trainer->job, trainer->shares_job ? name : actor);
}

static nn_learner *learner_of(const rl_trainer *trainer) { return rl_learn_learner(state_of(trainer, "learn")); }

static levada_status export_policy(rl_trainer *trainer, levada_tensors *tensors, levada_error *error) {
  TRY(nn_learner_export(learner_of(trainer), tensors, error));
  return rl_moments_export(state_of(trainer, "moments"), tensors, error);
}

static levada_status take_snapshot(rl_trainer *trainer, levada_error *error) {
  levada_tensors_destroy(trainer->snapshot);
  trainer->snapshot_updates = trainer->progress.updates;
  TRY(levada_tensors_create(&trainer->snapshot, error));
  return export_policy(trainer, trainer->snapshot, error);
}

levada_status rl_trainer_prepare(const rl_config *config, const rl_sizes *sizes, rl_env_actor env,
                                 rl_trainer **out_trainer, levada_error *error) {
  rl_trainer *trainer = *out_trainer = calloc(1, sizeof *trainer);
  if (!trainer) return fail_memory(error, "the trainer");
  rl_agent_init(&trainer->agent, config, sizes);
  trainer->env = env;
  trainer->label = rl_seed_label(config->seed);
  for (size_t i = 0; i < COUNT_OF(trainer->progress.losses); i++) trainer->progress.losses[i] = NAN;
  return rl_graph_create(&trainer->agent, env, &trainer->graph, error);
}

static levada_status create_job(rl_trainer *const *trainers, size_t count, job_brief brief,
                                const levada_settings *options, levada_error *error) {
  levada_graph **graphs = calloc(count, sizeof(levada_graph *));
  const char **labels = calloc(count, sizeof *labels);
  for (size_t i = 0; graphs && labels && i < count; i++) {
    graphs[i] = trainers[i]->graph;
    labels[i] = trainers[i]->label.text;
  }
  brief.graph = trainers[0]->graph;
  brief.copy_count = count;
  brief.copies = graphs;
  brief.labels = labels;
  trainers[0]->owns_job = true;
  levada_status status = graphs && labels ? job_create_briefed(&brief, options, &trainers[0]->job, error)
                                          : fail_memory(error, "the trainer");
  free(labels);
  free(graphs);
  return status;
}

levada_status rl_trainers_start(rl_trainer *const *trainers, size_t count, const job_brief *brief,
                                const levada_settings *options, levada_error *error) {
  TRY(rl_room_check_networks(&trainers[0]->agent, count, error));
  TRY(create_job(trainers, count, brief ? *brief : (job_brief){0}, options, error));
  for (size_t i = 0; i < count; i++) {
    trainers[i]->job = trainers[0]->job;
    trainers[i]->shares_job = count > 1;
  }
  const rl_trainer *first = trainers[0];
  const rl_tenant tenant = {&first->agent,
                            first->graph,
                            first->job,
                            learner_of(first),
                            state_of(first, "store"),
                            state_of(first, "priorities")};
  TRY(rl_room_check(&tenant, count, error));
  for (size_t i = 0; i < count; i++) TRY(take_snapshot(trainers[i], error));
  return LEVADA_OK;
}

void rl_trainer_destroy(rl_trainer *trainer) {
  if (!trainer) return;
  levada_tensors_destroy(trainer->snapshot);
  if (trainer->owns_job) levada_job_destroy(trainer->job);
  levada_graph_destroy(trainer->graph);
  free(trainer);
}

levada_job *rl_trainer_job(rl_trainer *trainer) { return trainer->job; }

bool rl_trainer_placement(const rl_trainer *trainer, size_t index, const char **out_actor, const char **out_device) {
  if (index >= trainer->graph->actor_count) return false;
  levada_job_placement(trainer->job, index, out_actor, out_device);
  *out_actor = trainer->graph->actors[index]->name;
  return true;
}

size_t rl_rounds_per_run(const rl_config *config) {
  if (config->train_freq_in_episodes) return 1;
  if (config->lag == 0) return size_max(ADVANCE_STEPS / config->train_freq, 1);
  return size_max(OVERLAPPED_STEPS / config->train_freq, OVERLAPPED_ROUNDS);
}

// A round learns once its last step is past `learning_starts`, and the last round is finished even past the total. A
// run ends where it would have without interruptions, which may even have come within a round of warming up.
static levada_status run_rounds(rl_trainer *trainer, uint64_t until_steps, levada_error *error) {
  const rl_config *config = &trainer->agent.config;
  uint64_t round = config->train_freq * config->n_envs, finished = *trainer->env.steps / round;
  uint64_t total = divide_up(config->n_timesteps, round), rounds = rl_rounds_per_run(config);
  uint64_t warm_up = config->gradient_steps == 0 ? total : size_min(config->learning_starts / round, total);
  bool warms_up = finished < warm_up;
  uint64_t end = finished + rounds - (finished - (warms_up ? 0 : warm_up)) % rounds;
  end = size_min(size_min(end, warms_up ? warm_up : total), divide_up(size_min(until_steps, total * round), round));
  if (!warms_up) return levada_job_run(trainer->job, MODE_LEARN, end - finished, error);
  return levada_job_run(trainer->job, MODE_COLLECT, (end * round - *trainer->env.steps) / config->n_envs, error);
}

// Also finishes a round that was interrupted.
static levada_status run_episodes(rl_trainer *trainer, levada_error *error) {
  const rl_config *config = &trainer->agent.config;
  while (*trainer->env.episodes < trainer->round_start.episodes + config->train_freq)
    TRY(levada_job_run(trainer->job, MODE_COLLECT, 1, error));
  uint64_t steps = *trainer->env.steps;
  uint64_t updates = config->gradient_steps < 0 ? steps - trainer->round_start.steps : (uint64_t)config->gradient_steps;
  uint64_t goal = trainer->round_start.updates + (steps > config->learning_starts ? updates : 0);
  if (goal > trainer->progress.updates)
    TRY(levada_job_run(trainer->job, MODE_LEARN, goal - trainer->progress.updates, error));
  trainer->round_start.steps = steps;
  trainer->round_start.episodes = *trainer->env.episodes;
  trainer->round_start.updates = goal;
  return LEVADA_OK;
}

static uint64_t settled_steps(const rl_trainer *trainer) {
  const rl_config *config = &trainer->agent.config;
  if (config->train_freq_in_episodes) return trainer->round_start.steps;
  return *trainer->env.steps - *trainer->env.steps % (config->train_freq * config->n_envs);
}

levada_status rl_trainer_run(rl_trainer *trainer, uint64_t until_steps, levada_error *error) {
  const rl_config *config = &trainer->agent.config;
  if (settled_steps(trainer) >= config->n_timesteps) return LEVADA_OK;
  return config->train_freq_in_episodes ? run_episodes(trainer, error) : run_rounds(trainer, until_steps, error);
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

levada_status rl_trainer_observe(rl_trainer *trainer, rl_progress *out_progress, levada_error *error) {
  const rl_agent *agent = &trainer->agent;
  rl_progress *progress = &trainer->progress;
  levada_status status = read_losses(trainer, error);
  if (status == LEVADA_OK && !job_has_failed(trainer->job) &&
      progress->updates >=
          trainer->snapshot_updates + (trainer->agent.config.cnn ? CNN_SNAPSHOT_UPDATES : SNAPSHOT_UPDATES))
    status = take_snapshot(trainer, error);
  progress->env_steps = *trainer->env.steps;
  progress->settled_steps = settled_steps(trainer);
  progress->learning_rate = nn_learning_rate(agent->recipe.schedule, progress->env_steps);
  progress->done = progress->settled_steps >= agent->config.n_timesteps;
  *out_progress = *progress;
  return status;
}

static const levada_shape count_shape = {LEVADA_U64}, round_shape = {LEVADA_U64, 1, {3}};

static levada_shape losses_shape(const rl_trainer *trainer) {
  size_t count = NN_MAX_LOSSES;
  while (count > 0 && !trainer->agent.recipe.loss_columns[count - 1]) count--;
  return (levada_shape){LEVADA_F64, 1, {count}};
}

levada_status rl_trainer_save(const rl_trainer *trainer, levada_tensors *tensors, levada_error *error) {
  levada_shape losses = losses_shape(trainer);
  TRY(tensors_put_copy(tensors, "updates", &count_shape, &trainer->progress.updates, error));
  TRY(tensors_put_copy(tensors, "round_start", &round_shape, &trainer->round_start, error));
  return tensors_put_copy(tensors, "losses", &losses, trainer->progress.losses, error);
}

levada_status rl_trainer_load(rl_trainer *trainer, const levada_tensors *tensors, levada_error *error) {
  levada_shape losses = losses_shape(trainer);
  TRY(tensors_take(tensors, "updates", &count_shape, &trainer->progress.updates, error));
  TRY(tensors_take(tensors, "round_start", &round_shape, &trainer->round_start, error));
  TRY(tensors_take(tensors, "losses", &losses, trainer->progress.losses, error));
  return take_snapshot(trainer, error);
}

levada_status rl_trainer_policy(rl_trainer *trainer, levada_tensors *tensors, levada_error *error) {
  if (!trainer->diverged) return export_policy(trainer, tensors, error);
  return tensors_put_all(tensors, "", trainer->snapshot, "", error);
}
