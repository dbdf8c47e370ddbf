// The act actor: observations and weights in, exploring actions out.
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "workloads/nn/cpu/predictor.h"
#include "workloads/nn/gpu/predictor.h"
#include "workloads/rl/agent/agent.h"
#include "workloads/rl/pixels/viewer.h"
#include "workloads/rl/sde/explorer.h"
#include "workloads/rl/trainer.h"

#include "workloads/rl/agent/bounds.cl"
#include "workloads/rl/agent/explore.cl"

#include <stdlib.h>

_Static_assert(EXPLORE_NO_NOISE == RL_NOISE_NONE && EXPLORE_NORMAL == RL_NOISE_NORMAL &&
                   EXPLORE_ORNSTEIN_UHLENBECK == RL_NOISE_ORNSTEIN_UHLENBECK,
               "explore.cl numbers the kinds of noise as config.h does");

extern const char embedded_bounds_cl[], embedded_explore_cl[], embedded_act_cl[];

enum { OBSERVATIONS, WEIGHTS, ACTIONS };

typedef struct act {
  const rl_agent *agent;
  explore_rules rules;
  levada_buffer *steps, *noise; // A row for each environment.
  nn_predictor *predictor;      // On the CPU.
  float *outputs;
  nn_gpu_predictor *gpu_predictor; // Elsewhere.
  rl_explorer *explorer;           // Under gSDE, in place of either.
  rl_viewer *viewer;               // For pictures, in the place of either.
  levada_program *program;
  levada_kernel *kernel;
} act;

static explore_rules rules_of(const rl_agent *agent) {
  const rl_config *config = &agent->config;
  return (explore_rules){
      .key = levada_random_start(config->seed, STREAM_ACT).key,
      .learning_starts = config->sde.used && config->sde.at_warmup ? 0 : config->learning_starts,
      .initial_rate = (float)config->exploration_initial_eps,
      .final_rate = (float)config->exploration_final_eps,
      .falling_steps = (float)(config->exploration_fraction * (double)rl_schedule_steps(config)),
      .noise_std = (float)config->noise_std,
      .noise_type = (int)config->noise_type,
      .envs = (int)config->n_envs,
      .observation = (int)agent->sizes.observation,
      .action = (int)agent->sizes.action,
      .choices = (int)agent->sizes.choices,
      .outputs = (int)nn_outputs(&agent->recipe.models[0].network),
      .draws = config->algorithm == RL_SAC && !config->sde.used,
  };
}

double rl_exploration_rate(const rl_agent *agent, uint64_t env_steps) {
  return agent->sizes.choices ? explore_rate(rules_of(agent), env_steps) : NAN;
}

static levada_shape steps_shape(const rl_agent *agent) { return (levada_shape){LEVADA_U64, 1, {agent->config.n_envs}}; }

static levada_shape actions_shape(const rl_agent *agent) {
  return (levada_shape){LEVADA_F32, 2, {agent->config.n_envs, agent->sizes.action}};
}

static levada_status describe(levada_actor *actor, levada_error *error) {
  const rl_agent *agent = NULL;
  TRY(rl_agent_of(actor, &agent, error));
  levada_shape actions = actions_shape(agent);
  levada_actor_set_shape(actor, OBSERVATIONS,
                         &(levada_shape){LEVADA_F32, 2, {agent->config.n_envs, observation_floats(&agent->sizes)}});
  levada_actor_set_shape(actor, WEIGHTS, &(levada_shape){LEVADA_F32, 1, {agent->recipe.models[0].network.floats}});
  levada_actor_set_shape(actor, ACTIONS, &actions);
  levada_actor_set_rate(actor, WEIGHTS, MODE_COLLECT, (levada_rate){.peek = 1});
  levada_actor_set_rate(actor, WEIGHTS, MODE_LEARN, (levada_rate){1, agent->round_steps});
  if (agent->round_steps == 0) {
    levada_actor_set_rate(actor, OBSERVATIONS, MODE_LEARN, (levada_rate){0});
    levada_actor_set_rate(actor, ACTIONS, MODE_LEARN, (levada_rate){0});
  }
  return LEVADA_OK;
}

static void destroy(void *state) {
  act *self = state;
  if (!self) return;
  levada_buffer_destroy(self->steps);
  levada_buffer_destroy(self->noise);
  nn_predictor_destroy(self->predictor);
  free(self->outputs);
  nn_gpu_predictor_destroy(self->gpu_predictor);
  rl_explorer_destroy(self->explorer);
  rl_viewer_destroy(self->viewer);
  levada_program_destroy(self->program);
  free(self);
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  act *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "the act actor");
  self->agent = levada_actor_context(actor);
  self->rules = rules_of(self->agent);
  levada_device *device = levada_actor_device(actor);
  size_t envs = self->agent->config.n_envs;
  if (self->agent->config.sde.used) TRY(rl_explorer_create(self->agent, device, &self->explorer, error));
  const nn_recipe *recipe = &self->agent->recipe;
  if (self->agent->config.cnn)
    TRY(rl_viewer_create(&recipe->models[0].network, envs, device, recipe->precision != NN_FP32, &self->viewer, error));
  TRY(levada_buffer_create(device, envs * sizeof(uint64_t), &self->steps, error));
  return levada_buffer_create(device, envs * self->agent->sizes.action * sizeof(float), &self->noise, error);
}

static levada_status create_on_cpu(levada_actor *actor, void **out_state, levada_error *error) {
  TRY(create(actor, out_state, error));
  act *self = *out_state;
  const nn_network *network = &self->agent->recipe.models[0].network;
  self->outputs = calloc(self->agent->config.n_envs * nn_outputs(network), sizeof *self->outputs);
  if (!self->outputs) return fail_memory(error, "the act actor");
  return self->explorer || self->viewer ? LEVADA_OK : nn_predictor_create(network, &self->predictor, error);
}

static levada_status create_on_gpu(levada_actor *actor, void **out_state, levada_error *error) {
  TRY(create(actor, out_state, error));
  act *self = *out_state;
  levada_device *device = levada_actor_device(actor);
  if (!self->explorer && !self->viewer)
    TRY(nn_gpu_predictor_create(device, &self->agent->recipe.models[0].network, self->agent->config.n_envs,
                                &self->gpu_predictor, error));
  const char *const sources[] = {embedded_random_cl, embedded_bounds_cl, embedded_explore_cl, embedded_act_cl, NULL};
  TRY(levada_program_create(device, sources, &self->program, error));
  return levada_program_kernel(self->program, "act", &self->kernel, error);
}

// Between the updates that follow an episode, a firing only takes the new weights.
static size_t steps_of(const levada_firing *firing) {
  const act *self = firing->state;
  return firing->mode == MODE_LEARN && self->agent->round_steps == 0 ? 0 : firing->count;
}

// The weights token of firing `i` of a call, in floats from the span's start.
static size_t weights_offset(const levada_firing *firing, size_t i) {
  const rl_agent *agent = ((const act *)firing->state)->agent;
  return firing->mode == MODE_LEARN && agent->round_steps == 1 ? i * agent->recipe.models[0].network.floats : 0;
}

static levada_outcome fire_on_cpu(levada_firing *firing) {
  act *self = firing->state;
  size_t envs = self->agent->config.n_envs, row_floats = observation_floats(&self->agent->sizes);
  uint64_t *steps = levada_buffer_data(self->steps);
  float *noise = levada_buffer_data(self->noise);
  for (size_t i = 0, count = steps_of(firing); i < count; i++) {
    const float *observations = (const float *)firing->ports[OBSERVATIONS].data + i * envs * row_floats;
    float *actions = (float *)firing->ports[ACTIONS].data + i * envs * self->agent->sizes.action;
    const float *weights = (const float *)firing->ports[WEIGHTS].data + weights_offset(firing, i);
    bool predicts = !explore_at_random(self->rules, steps[0]);
    if (self->viewer) {
      if (rl_viewer_look_on_cpu(self->viewer, observations, predicts ? weights : NULL, self->outputs, firing->error) !=
          LEVADA_OK)
        return LEVADA_ERROR;
    } else if (self->explorer)
      rl_explorer_step(self->explorer, weights, observations, self->outputs);
    else if (predicts)
      nn_predictor_run(self->predictor, weights, observations, row_floats, envs, self->outputs);
    for (size_t env = 0; env < envs; env++)
      explore_act(self->rules, steps[env]++, env, observations, self->outputs, noise, actions);
  }
  return LEVADA_FIRED;
}

// A run that learns in rounds of steps only collects while all its actions are random.
static bool warms_up(const levada_firing *firing) {
  const rl_agent *agent = ((const act *)firing->state)->agent;
  return firing->mode == MODE_COLLECT && agent->round_steps != 0 && agent->config.gradient_steps != 0;
}

static levada_status queue_step(const levada_firing *firing, size_t i) {
  const act *self = firing->state;
  size_t envs = self->agent->config.n_envs, row_floats = observation_floats(&self->agent->sizes);
  levada_memory observations = floats_after(firing->ports[OBSERVATIONS].memory, i * envs * row_floats);
  levada_memory outputs = {self->noise}; // Unread unless the network runs.
  levada_memory weights = floats_after(firing->ports[WEIGHTS].memory, weights_offset(firing, i));
  if (self->viewer)
    TRY(rl_viewer_look_on_gpu(self->viewer, observations, warms_up(firing) ? (levada_memory){0} : weights, &outputs,
                              firing->error));
  else if (self->explorer)
    TRY(rl_explorer_queue(self->explorer, weights, observations, &outputs, firing->error));
  else if (!warms_up(firing))
    TRY(nn_gpu_predictor_run(self->gpu_predictor, weights, observations, row_floats, &outputs, firing->error));
  const levada_argument arguments[] = {
      {observations},
      {outputs},
      {{self->steps}},
      {{self->noise}},
      {floats_after(firing->ports[ACTIONS].memory, i * envs * self->agent->sizes.action)},
      {.value = &self->rules, .value_bytes = sizeof self->rules}};
  return levada_kernel_launch(self->kernel, divide_up(envs, 64), 64, arguments, COUNT_OF(arguments), firing->error);
}

static levada_outcome fire_on_gpu(levada_firing *firing) {
  for (size_t i = 0, count = steps_of(firing); i < count; i++)
    if (queue_step(firing, i) != LEVADA_OK) return LEVADA_ERROR;
  return LEVADA_FIRED;
}

static levada_status save(void *state, levada_tensors *tensors, levada_error *error) {
  const act *self = state;
  TRY(rl_explorer_save(self->explorer, tensors, error));
  if (self->viewer) TRY(rl_viewer_save(self->viewer, tensors, error));
  TRY(rl_save_memory((levada_memory){self->steps}, "steps", steps_shape(self->agent), tensors, error));
  return rl_save_memory((levada_memory){self->noise}, "noise", actions_shape(self->agent), tensors, error);
}

static levada_status load(void *state, const levada_tensors *tensors, levada_error *error) {
  const act *self = state;
  TRY(rl_explorer_load(self->explorer, tensors, error));
  if (self->viewer) TRY(rl_viewer_load(self->viewer, tensors, error));
  TRY(rl_load_memory((levada_memory){self->steps}, "steps", steps_shape(self->agent), tensors, error));
  return rl_load_memory((levada_memory){self->noise}, "noise", actions_shape(self->agent), tensors, error);
}

static const levada_variant cpu = {sizeof cpu, fire_on_cpu, create_on_cpu, destroy, .save = save, .load = load};
static const levada_variant gpu = {sizeof gpu, fire_on_gpu, create_on_gpu, destroy, .save = save, .load = load};

const levada_actor_type rl_act_type = {
    .size = sizeof rl_act_type,
    .name = "act",
    .summary = "Chooses each environment's action with the latest weights, and explores.",
    .ports = (const levada_port[]){{"observations", LEVADA_INPUT, .rate = {1}},
                                   {"weights", LEVADA_INPUT, .rate = {1}},
                                   {"actions", LEVADA_OUTPUT, .rate = {1}},
                                   {0}},
    .traits = LEVADA_STATEFUL,
    .cpu = &cpu,
    .cuda = &gpu,
    .opencl = &gpu,
    .describe = describe,
};
