#include "workloads/rl/driven/driven.h"

#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "engine/device/device.h"
#include "engine/run/background.h"
#include "engine/run/job.h"
#include "engine/run/planner/brief.h"
#include "workloads/rl/driven/graph.h"
#include "workloads/rl/driven/host_policy.h"
#include "workloads/rl/pixels/pixels.h"
#include "workloads/rl/settings/setup.h"

#include <levada/catalogue.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OBSERVATIONS = 1 << 20, MOST_ACTIONS = 65536, LEAST_BATCH = 32 };

struct levada_driven {
  rl_desk desk, scratch;
  levada_job *job;
  nn_learner *learner;
  rl_host_policy *policy; // Made on first use, as are these copies of the acting network:
  float *newest;          // the learner's, if that is on an accelerator;
  bool fresh;
  float *lagging; // and with a lag, that from before the latest round.
  background *background;
  float *held; // The rows that it is learning from.
  size_t held_floats;
  uint64_t steps, counted_updates;
};

// Exploration and schedules are the caller's.
static levada_status read_config(const char *algorithm, const levada_settings *settings, rl_config *out_config,
                                 levada_error *error) {
  levada_catalogue *catalogue = NULL;
  TRY(levada_catalogue_create(&catalogue, error));
  rl_setup setup;
  levada_status status = rl_setup_init(&setup, catalogue, algorithm, "Synthetic-v0", "none", settings, error);
  *out_config = setup.config;
  out_config->learning_starts = 0;
  out_config->exploration_initial_eps = out_config->exploration_final_eps = 0;
  rl_setup_deinit(&setup);
  levada_catalogue_destroy(catalogue);
  return status;
}

static levada_status check_task(const rl_config *config, const rl_sizes *sizes, levada_error *error) {
  if (sizes->observation > MOST_OBSERVATIONS)
    return levada_fail(error, LEVADA_INVALID, "an observation has %zu floats: at most %d", sizes->observation,
                       MOST_OBSERVATIONS);
  size_t actions = config->algorithm == RL_DQN ? sizes->choices : sizes->action;
  if (actions == 0 || actions > MOST_ACTIONS)
    return levada_fail(error, LEVADA_INVALID, "there are %zu actions: expected 1 to %d", actions, MOST_ACTIONS);
  if (config->lag > 1) return levada_fail(error, LEVADA_INVALID, "lag is %zu: expected 0 or 1", config->lag);
  if (config->lag && config->sde.used) return levada_fail(error, LEVADA_INVALID, "use_sde needs lag to be 0");
  return rl_pixels_check(config, sizes, error);
}

static levada_status rehearse(void *context, double firing_share, double token_share, job_scratch *out_scratch,
                              levada_error *error) {
  levada_driven *self = context;
  const rl_agent *real = &self->desk.agent;
  rl_config config = real->config;
  size_t batch_size = (size_t)lround((double)config.batch_size * token_share);
  config.batch_size = size_min(round_up(size_max(batch_size, 1), LEAST_BATCH), config.batch_size);
  size_t burst = size_max((size_t)lround((double)real->round_updates * firing_share), 1);
  rl_desk_deinit(&self->scratch);
  TRY(rl_desk_init(&self->scratch, &config, &real->sizes, burst, error));
  *out_scratch = (job_scratch){self->scratch.graph};
  return rl_desk_make_up(&self->scratch, error);
}

// What the costs depend on, beyond the sizes of the tokens.
static void describe_costs(const rl_config *config, text *out) {
  text_append(out, "%d %d %d %d %zu %zu %d %llu", config->algorithm, config->tanh, config->precision, config->sde.used,
              config->n_critics, config->features_dim, config->ent_coef_learned,
              (unsigned long long)config->policy_delay);
  for (size_t i = 0; i < config->policy_layers.count; i++) text_append(out, " p%zu", config->policy_layers.widths[i]);
  for (size_t i = 0; i < config->critic_layers.count; i++) text_append(out, " c%zu", config->critic_layers.widths[i]);
}

static levada_status create_job(levada_driven *self, const levada_driven_task *task, const levada_settings *options,
                                levada_error *error) {
  const rl_config *config = &self->desk.agent.config;
  text particulars = {0};
  describe_costs(config, &particulars);
  double burst = (double)task->burst;
  job_brief brief = {
      self->desk.graph,
      {.iterations = {[MODE_COLLECT] = config->lag ? 0 : task->steps, [MODE_LEARN] = task->updates / burst},
       .run_iterations = {[MODE_COLLECT] = 1, [MODE_LEARN] = task->call_updates / burst},
       .units = task->updates},
      .particulars = particulars.data,
      .rehearse = rehearse,
      .context = self};
  levada_status status = job_create_briefed(&brief, options, &self->job, error);
  rl_desk_deinit(&self->scratch);
  text_deinit(&particulars);
  return status;
}

static const nn_network *network_of(const levada_driven *self) { return &self->desk.agent.recipe.models[0].network; }

static levada_status copy_weights(levada_driven *self, float **copy, levada_error *error) {
  size_t bytes = network_of(self)->floats * sizeof(float);
  if (!*copy) *copy = aligned_alloc(64, bytes);
  if (!*copy) return fail_memory(error, "the acting network");
  return levada_memory_read(*copy, nn_learner_weights(self->learner, 0), bytes, error);
}

static levada_status build(levada_driven *self, const char *algorithm, const levada_settings *settings,
                           const levada_driven_task *task, const levada_settings *options, levada_error *error) {
  rl_config config;
  TRY(read_config(algorithm, settings, &config, error));
  rl_sizes sizes = {task->observation, task->action, task->choices, {task->channels, task->height, task->width}};
  TRY(check_task(&config, &sizes, error));
  TRY(rl_desk_init(&self->desk, &config, &sizes, task->burst, error));
  TRY(create_job(self, task, options, error));
  self->learner = rl_learn_learner(job_actor_state(self->job, "learn"));
  return config.lag ? copy_weights(self, &self->lagging, error) : LEVADA_OK;
}

levada_status levada_driven_create(const char *algorithm, const levada_settings *settings,
                                   const levada_driven_task *task, const levada_settings *options,
                                   levada_driven **out_driven, levada_error *error) {
  *out_driven = NULL;
  levada_driven *self = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "an agent");
  levada_status status = build(self, algorithm, settings, task, options, error);
  if (status == LEVADA_OK)
    *out_driven = self;
  else
    levada_driven_destroy(self);
  return status;
}

void levada_driven_destroy(levada_driven *driven) {
  if (!driven) return;
  background_destroy(driven->background);
  levada_job_destroy(driven->job);
  rl_host_policy_destroy(driven->policy);
  rl_desk_deinit(&driven->desk);
  free(driven->newest);
  free(driven->lagging);
  free(driven->held);
  free(driven);
}

const char *levada_driven_plan(levada_driven *driven) { return levada_job_plan(driven->job); }

levada_status levada_driven_wait(levada_driven *driven, levada_error *error) {
  return driven->background ? background_finish(driven->background, error) : LEVADA_OK;
}

static levada_status act_on_host(levada_driven *self, const float *weights, const float *observations, size_t rows,
                                 uint64_t key, float *out_actions, levada_error *error) {
  levada_status status = self->policy ? LEVADA_OK : rl_host_policy_create(&self->desk.agent, &self->policy, error);
  if (status == LEVADA_OK)
    return rl_host_policy_act(self->policy, weights, observations, rows, key, out_actions, error);
  rl_host_policy_destroy(self->policy);
  self->policy = NULL;
  return status;
}

levada_status levada_driven_act(levada_driven *driven, const float *observations, float *out_actions,
                                levada_error *error) {
  const rl_config *config = &driven->desk.agent.config;
  if (config->lag) {
    uint64_t key = random_bits(levada_random_start(config->seed, STREAM_ACT).key, driven->steps++) | 1;
    return act_on_host(driven, driven->lagging, observations, config->n_envs, key, out_actions, error);
  }
  driven->desk.observations = observations;
  driven->desk.actions = out_actions;
  return levada_job_run(driven->job, MODE_COLLECT, 1, error);
}

levada_status levada_driven_predict(levada_driven *driven, const float *observations, size_t rows, uint64_t key,
                                    float *out_actions, levada_error *error) {
  TRY(levada_driven_wait(driven, error));
  levada_memory memory = nn_learner_weights(driven->learner, 0);
  const char *block = levada_buffer_data(memory.buffer);
  if (!block && !driven->fresh) TRY(copy_weights(driven, &driven->newest, error));
  driven->fresh = true;
  const float *weights = block ? (const float *)(block + memory.offset_bytes) : driven->newest;
  return act_on_host(driven, weights, observations, rows, key, out_actions, error);
}

static levada_status update_meanwhile(levada_driven *self, size_t count, levada_error *error) {
  size_t floats = count * self->desk.advance;
  if (floats > self->held_floats) {
    free(self->held);
    self->held = malloc(floats * sizeof(float));
    self->held_floats = self->held ? floats : 0;
    if (!self->held) return fail_memory(error, "the batches");
  }
  self->desk.rows = memcpy(self->held, self->desk.rows, floats * sizeof(float));
  if (!self->background) TRY(background_create(self->job, &self->background, error));
  background_begin(self->background, MODE_LEARN, count / self->desk.agent.round_updates);
  return LEVADA_OK;
}

levada_status levada_driven_update(levada_driven *driven, const float *rows, size_t count, double learning_rate,
                                   bool begins_round, uint64_t target_moves, levada_error *error) {
  const rl_agent *agent = &driven->desk.agent;
  if (!(learning_rate >= 0 && learning_rate <= RL_DESK_MOST_RATE))
    return levada_fail(error, LEVADA_INVALID, "learning_rate is %g: expected 0 to %g", learning_rate,
                       RL_DESK_MOST_RATE);
  if (count == 0 || count % agent->round_updates)
    return levada_fail(error, LEVADA_INVALID, "%zu updates are no multiple of %zu", count, agent->round_updates);
  TRY(levada_driven_wait(driven, error));
  rl_desk_dictate(&driven->desk, learning_rate, begins_round, size_min(target_moves, RL_DESK_MOST_MOVES));
  driven->desk.rows = rows;
  driven->fresh = false;
  if (!agent->config.lag) return levada_job_run(driven->job, MODE_LEARN, count / agent->round_updates, error);
  if (begins_round) TRY(copy_weights(driven, &driven->lagging, error));
  return update_meanwhile(driven, count, error);
}

const char *levada_driven_loss_name(const levada_driven *driven, size_t index) {
  return index < NN_MAX_LOSSES ? driven->desk.agent.recipe.loss_columns[index] : NULL;
}

levada_status levada_driven_losses(levada_driven *driven, double *out_means, levada_error *error) {
  TRY(levada_driven_wait(driven, error));
  nn_status status;
  TRY(nn_learner_status(driven->learner, &status, error));
  const nn_recipe *recipe = &driven->desk.agent.recipe;
  for (size_t i = 0; levada_driven_loss_name(driven, i); i++) {
    uint64_t made = nn_loss_count(recipe, i, status.updates) - nn_loss_count(recipe, i, driven->counted_updates);
    out_means[i] = made ? nn_loss_sum(&status, i) / (double)made : NAN;
  }
  driven->counted_updates = status.updates;
  return nn_learner_clear_losses(driven->learner, error);
}

levada_status levada_driven_save(levada_driven *driven, levada_tensors *tensors, levada_error *error) {
  TRY(levada_driven_wait(driven, error));
  return levada_job_save(driven->job, "learn", tensors, error);
}

levada_status levada_driven_load(levada_driven *driven, const levada_tensors *tensors, levada_error *error) {
  TRY(levada_driven_wait(driven, error));
  driven->fresh = false;
  TRY(levada_job_load(driven->job, "learn", tensors, error));
  nn_status status;
  TRY(nn_learner_status(driven->learner, &status, error));
  driven->counted_updates = status.updates;
  return driven->lagging ? copy_weights(driven, &driven->lagging, error) : LEVADA_OK;
}
