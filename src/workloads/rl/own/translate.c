// From a checked description to a recipe.
#include "engine/base/sizes.h"
#include "workloads/rl/own/description.h"

#include "workloads/rl/agent/transition.cl"

#include <string.h>

_Static_assert((int)LEVADA_ACTION == RL_ACTION && (int)LEVADA_REWARD == RL_REWARD &&
                   (int)OWN_TERMINATED == RL_TERMINATED && (int)OWN_WEIGHT == RL_WEIGHT &&
                   (int)LEVADA_NEXT_OBSERVATION == RL_NEXT_OBSERVATION &&
                   (int)LEVADA_OWN_FIELDS == RL_TRANSITION_FIELDS,
               "modules hold these numbers");
_Static_assert((int)OWN_MAX_NETWORKS <= NN_MAX_MODELS && OWN_MAX_FIELDS <= NN_MAX_FIELDS &&
                   (int)OWN_MAX_PASSES < NN_MAX_PASSES && RL_GAMMA + OWN_MAX_NUMBERS < NN_MAX_NUMBERS &&
                   OWN_MAX_LOSSES <= NN_MAX_LOSSES,
               "a recipe holds any description");

static float call_own(const nn_sample *sample) {
  const own_pass *pass = sample->context;
  float discount = (1 - NN_AT(sample, RL_TERMINATED, 0)) * sample->numbers[RL_GAMMA];
  return pass->function(&(levada_sample){sample->values, sample->starts, pass->own->widths, pass->own->numbers,
                                         sample->stride, sample->share, discount, rl_weigh(sample, 1)});
}

static void fill_models(nn_recipe *recipe, const rl_config *config) {
  const rl_own *own = config->own;
  recipe->model_count = (size_t)own->network_count;
  for (int i = 0; i < own->network_count; i++) {
    const own_network *network = &own->networks[i];
    const rl_layers *hidden = i == 0 ? &config->policy_layers : &config->critic_layers;
    nn_model *model = &recipe->models[i];
    *model = (nn_model){.name = network->name,
                        .target_name = *network->target_name ? network->target_name : NULL,
                        .initial = network->initial,
                        .move_period = own->delay,
                        .clips = network->max_norm > 0,
                        .max_norm = network->max_norm,
                        .tau = config->algorithm == RL_DQN || !*network->target_name ? 0 : (float)config->tau};
    nn_network_init(&model->network, network->inputs, hidden->widths, network->inputs ? hidden->count : 0,
                    network->outputs, config->tanh);
  }
}

void rl_own_fill_recipe(nn_recipe *recipe, const rl_config *config) {
  const rl_own *own = config->own;
  size_t widths[OWN_MAX_FIELDS];
  for (int i = 0; i < OWN_MAX_FIELDS; i++) widths[i] = (size_t)own->widths[i];
  nn_recipe_set_fields(recipe, config->batch_size, widths, (size_t)own->field_count, RL_TRANSITION_FIELDS);
  fill_models(recipe, config);
  for (int i = 0; i < own->pass_count; i++) {
    const own_pass *pass = &own->passes[i];
    recipe->passes[i] = pass->kind == NN_SAMPLE
                            ? (nn_pass){NN_SAMPLE, .function = call_own, .function_name = pass->device_name,
                                        .loss = pass->loss, .context = pass}
                            : (nn_pass){pass->kind, .model = pass->kind == NN_DRAW ? 0 : (size_t)pass->network,
                                        .from = pass->from, .to = pass->to, .input = pass->input};
  }
  recipe->passes[own->pass_count - 1].period = own->delay;
  for (int i = 0; i < own->loss_count; i++) recipe->loss_names[i] = recipe->loss_columns[i] = own->losses[i];
  memcpy(&recipe->sample.numbers[RL_GAMMA + 1], own->numbers, sizeof own->numbers);
  recipe->result = config->prioritized_replay ? own->priority : NN_NO_RESULT;
  recipe->sources[1] = own->device_code.data;
  recipe->schedule.epsilon = (float)own->adam_epsilon;
}
