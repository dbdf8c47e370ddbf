#include "workloads/rl/sde/explorer.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/device.h"
#include "workloads/nn/cpu/predictor.h"
#include "workloads/nn/gpu/predictor.h"

#include "workloads/nn/spread.cl"
#include "workloads/rl/agent/bounds.cl"
#include "workloads/rl/sde/redraw.cl"

#include <stdlib.h>

extern const char embedded_common_cl[], embedded_spread_cl[], embedded_bounds_cl[], embedded_redraw_cl[],
    embedded_explorer_cl[];

struct rl_explorer {
  sde_rules rules;
  size_t envs;
  nn_network trunk;                 // The hidden layers, the last of them without its activation.
  levada_buffer *clocks, *matrices; // For each environment.
  levada_buffer *scratch;           // The trunk's outputs on the CPU, and elsewhere the explorer's.
  nn_predictor *predictor;
  nn_gpu_predictor *gpu_predictor;
  levada_program *program;
  levada_kernel *kernel;
};

static sde_rules rules_of(const rl_agent *agent) {
  const rl_config *config = &agent->config;
  const nn_network *network = &agent->recipe.models[0].network;
  const nn_dense *last = nn_last_layer(network);
  return (sde_rules){.key = random_mix(levada_random_start(config->seed, STREAM_ACT).key),
                     .interval = config->sde.sample_freq > 0 ? (uint64_t)config->sde.sample_freq : 0,
                     .round = config->train_freq,
                     .weights = last->weights,
                     .biases = last->biases,
                     .table = network->spread,
                     .in_episodes = config->train_freq_in_episodes,
                     .expln = network->expln,
                     .activation = (int)nn_layer_activation(network, 0),
                     .observation = (int)nn_inputs(network),
                     .units = (int)last->inputs,
                     .stride = (int)last->stride,
                     .actions = (int)last->outputs,
                     .clip_mean = rl_mean_limit(config)};
}

static levada_shape clocks_shape(const rl_explorer *self) {
  return (levada_shape){LEVADA_U64, 2, {self->envs, sizeof(sde_clock) / sizeof(uint64_t)}};
}

static levada_shape matrices_shape(const rl_explorer *self) {
  return (levada_shape){LEVADA_F32, 3, {self->envs, (size_t)self->rules.units, (size_t)self->rules.actions}};
}

levada_status rl_explorer_create(const rl_agent *agent, levada_device *device, rl_explorer **out_explorer,
                                 levada_error *error) {
  rl_explorer *self = *out_explorer = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "the exploration matrices");
  *self = (rl_explorer){rules_of(agent), agent->config.n_envs, agent->recipe.models[0].network};
  size_t column = self->envs * sizeof(float), widest = nn_widest_output(&self->trunk);
  TRY(levada_buffer_create(device, self->envs * sizeof(sde_clock), &self->clocks, error));
  TRY(levada_buffer_create(device, column * nn_spread_floats(&self->trunk), &self->matrices, error));
  TRY(levada_buffer_create(device, column * widest, &self->scratch, error));
  self->trunk.layer_count--;
  if (device_describe(device)->address.backend == DEVICE_CPU)
    return nn_predictor_create(&self->trunk, &self->predictor, error);
  TRY(nn_gpu_predictor_create(device, &self->trunk, self->envs, &self->gpu_predictor, error));
  const char *const sources[] = {embedded_random_cl,
                                 embedded_common_cl,
                                 embedded_spread_cl,
                                 embedded_bounds_cl,
                                 embedded_redraw_cl,
                                 embedded_explorer_cl,
                                 NULL};
  TRY(levada_program_create(device, sources, &self->program, error));
  return levada_program_kernel(self->program, "explore", &self->kernel, error);
}

void rl_explorer_destroy(rl_explorer *explorer) {
  if (!explorer) return;
  levada_buffer_destroy(explorer->clocks);
  levada_buffer_destroy(explorer->matrices);
  levada_buffer_destroy(explorer->scratch);
  nn_predictor_destroy(explorer->predictor);
  nn_gpu_predictor_destroy(explorer->gpu_predictor);
  levada_program_destroy(explorer->program);
  free(explorer);
}

static void explore(const sde_rules *rules, const float *block, const float *matrix, float *h, float *outputs) {
  size_t units = (size_t)rules->units, actions = (size_t)rules->actions;
  for (size_t unit = 0; unit < units; unit++)
    h[unit] = rules->activation == NN_TANH ? tanhf(h[unit]) : h[unit] < 0 ? 0 : h[unit];
  for (size_t action = 0; action < actions; action++) {
    const float *weights = block + rules->weights + action * (size_t)rules->stride;
    float mean = block[rules->biases + action], noise = 0;
    for (size_t unit = 0; unit < units; unit++) {
      mean += h[unit] * weights[unit];
      noise += h[unit] * matrix[unit * actions + action];
    }
    outputs[action] = rl_clamp(mean, -rules->clip_mean, rules->clip_mean) + noise;
  }
}

void rl_explorer_step(rl_explorer *explorer, const float *weights, const float *observations, float *outputs) {
  const sde_rules *rules = &explorer->rules;
  size_t row = (size_t)rules->observation + 1, units = (size_t)rules->units, actions = (size_t)rules->actions;
  float *latents = levada_buffer_data(explorer->scratch), *matrices = levada_buffer_data(explorer->matrices);
  sde_clock *clocks = levada_buffer_data(explorer->clocks);
  nn_predictor_run(explorer->predictor, weights, observations, row, explorer->envs, latents);
  for (size_t env = 0; env < explorer->envs; env++) {
    float *matrix = matrices + env * units * actions;
    sde_clock clock = sde_tick(*rules, clocks[env], observations[(env + 1) * row - 1] != 0);
    if (clock.draws != clocks[env].draws)
      for (size_t i = 0; i < units * actions; i++) matrix[i] = sde_entry(*rules, clock, env, weights, i);
    clocks[env] = clock;
    explore(rules, weights, matrix, latents + env * units, outputs + env * actions);
  }
}

levada_status rl_explorer_queue(rl_explorer *explorer, levada_memory weights, levada_memory observations,
                                levada_memory *out_outputs, levada_error *error) {
  levada_memory latents;
  TRY(nn_gpu_predictor_run(explorer->gpu_predictor, weights, observations, (size_t)explorer->rules.observation + 1,
                           &latents, error));
  *out_outputs = (levada_memory){explorer->scratch};
  const levada_argument arguments[] = {
      {observations},           {weights}, {latents}, {{explorer->clocks}}, {{explorer->matrices}}, {*out_outputs},
      RL_VALUE(explorer->rules)};
  return levada_kernel_launch(explorer->kernel, explorer->envs, 256, arguments, COUNT_OF(arguments), error);
}

levada_status rl_explorer_save(const rl_explorer *explorer, levada_tensors *tensors, levada_error *error) {
  if (!explorer) return LEVADA_OK;
  TRY(rl_save_memory((levada_memory){explorer->clocks}, "sde_clocks", clocks_shape(explorer), tensors, error));
  return rl_save_memory((levada_memory){explorer->matrices}, "sde_matrices", matrices_shape(explorer), tensors, error);
}

levada_status rl_explorer_load(const rl_explorer *explorer, const levada_tensors *tensors, levada_error *error) {
  if (!explorer) return LEVADA_OK;
  TRY(rl_load_memory((levada_memory){explorer->clocks}, "sde_clocks", clocks_shape(explorer), tensors, error));
  return rl_load_memory((levada_memory){explorer->matrices}, "sde_matrices", matrices_shape(explorer), tensors, error);
}
