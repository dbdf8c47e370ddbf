#include "workloads/rl/export/steps.h"

#include "engine/base/error.h"
#include "workloads/nn/conv/nature.h"
#include "workloads/rl/policy.h"

#include <stdlib.h>
#include <string.h>

// Its values are zeros.
static levada_status add_step(rl_steps *steps, rl_step_kind kind, size_t outputs, size_t count, levada_error *error) {
  rl_step *items = realloc(steps->items, (steps->count + 1) * sizeof *items);
  if (items) steps->items = items;
  float *values = items ? calloc(count + 1, sizeof *values) : NULL;
  if (!values) return fail_memory(error, "an export");
  items[steps->count++] = (rl_step){kind, steps->width, outputs, count, values};
  steps->width = outputs;
  return LEVADA_OK;
}

static rl_step *last_step(const rl_steps *steps) { return &steps->items[steps->count - 1]; }

static levada_status add_plain(rl_steps *steps, rl_step_kind kind, levada_error *error) {
  return add_step(steps, kind, steps->width, 0, error);
}

enum { IN_TURN = 5 };

// Gives the values with which one column takes each of several steps.
typedef void column_values(const void *source, size_t column, float out_values[IN_TURN]);

// Moves, stretches and then clips each float.
static levada_status add_mapping(rl_steps *steps, const rl_step_kind kinds[IN_TURN], column_values *values_of,
                                 const void *source, levada_error *error) {
  for (size_t turn = 0; turn < IN_TURN; turn++) {
    TRY(add_step(steps, kinds[turn], steps->width, steps->width, error));
    rl_step *step = last_step(steps);
    bool alike = true;
    for (size_t column = 0; column < steps->width; column++) {
      float values[IN_TURN];
      values_of(source, column, values);
      step->values[column] = values[turn];
      alike &= values[turn] == step->values[0];
    }
    if (alike) step->count = 1;
  }
  return LEVADA_OK;
}

// As rl_scale_apply.
static const rl_step_kind normalizing[] = {RL_STEP_ADD, RL_STEP_ADD, RL_STEP_MULTIPLY, RL_STEP_AT_LEAST,
                                           RL_STEP_AT_MOST};

static void normalizing_values(const void *scales, size_t column, float out_values[IN_TURN]) {
  rl_scale scale = ((const rl_scale *)scales)[column];
  memcpy(out_values, (float[]){-scale.mean, -scale.residue, scale.factor, -scale.limit, scale.limit},
         sizeof(float[IN_TURN]));
}

// As the pool maps [-1, 1] to the bounds.
static const rl_step_kind bounding[] = {RL_STEP_ADD, RL_STEP_MULTIPLY, RL_STEP_ADD, RL_STEP_AT_LEAST, RL_STEP_AT_MOST};

static void bounding_values(const void *pool, size_t column, float out_values[IN_TURN]) {
  float low = ((const rl_env_pool *)pool)->low[column], high = ((const rl_env_pool *)pool)->high[column];
  memcpy(out_values, (float[]){1, 0.5F * (high - low), low, low, high}, sizeof(float[IN_TURN]));
}

// Gives the layer's first `outputs` outputs.
static levada_status add_dense(rl_steps *steps, const nn_dense *layer, const float *block, size_t outputs,
                               levada_error *error) {
  TRY(add_step(steps, RL_STEP_DENSE, outputs, outputs * (layer->inputs + 1), error));
  float *values = last_step(steps)->values;
  for (size_t row = 0; row < outputs; row++)
    memcpy(values + row * layer->inputs, block + layer->weights + row * layer->stride, layer->inputs * sizeof *values);
  memcpy(values + outputs * layer->inputs, block + layer->biases, outputs * sizeof *values);
  return LEVADA_OK;
}

// From the bytes to the features.
static levada_status add_extractor(rl_steps *steps, const nn_network *network, const float *block,
                                   levada_error *error) {
  nn_conv_shape s = nn_nature_shape(network, 0, 1);
  steps->width = nn_conv_inputs(&s);
  steps->stack = (rl_part){NULL, RL_PICTURES, 3, {s.channels, s.height, s.width}, steps->width, steps->width};
  steps->pictures = (rl_layout){1, &steps->stack};
  steps->layout = &steps->pictures;
  TRY(add_step(steps, RL_STEP_MULTIPLY, steps->width, 1, error));
  last_step(steps)->values[0] = 1.0F / 255;
  for (size_t l = 0; l < NN_NATURE_LAYERS; l++) {
    const nn_dense *layer = &network->layers[l];
    s = nn_nature_shape(network, l, 1);
    TRY(add_step(steps, l < NN_NATURE_CONVOLUTIONS ? RL_STEP_CONVOLVE : RL_STEP_DENSE, nn_conv_pixels(&s) * s.filters,
                 s.filters * (layer->inputs + 1), error));
    rl_step *step = last_step(steps);
    step->conv = s;
    nn_transpose_each(step->values, block + layer->weights, s.filters, layer->inputs / s.channels, s.channels);
    memcpy(step->values + s.filters * layer->inputs, block + layer->biases, s.filters * sizeof *block);
    TRY(add_plain(steps, RL_STEP_RELU, error));
  }
  return LEVADA_OK;
}

static levada_status add_network(rl_steps *steps, const nn_network *network, const float *block, const rl_sizes *sizes,
                                 levada_error *error) {
  const nn_dense *last = &network->layers[network->layer_count - 1];
  if (network->pictures.frames) TRY(add_extractor(steps, network, block, error));
  for (const nn_dense *layer = network->layers + (network->pictures.frames ? NN_NATURE_LAYERS : 0); layer < last;
       layer++) {
    TRY(add_dense(steps, layer, block, layer->outputs, error));
    TRY(add_plain(steps, network->tanh ? RL_STEP_TANH : RL_STEP_RELU, error));
  }
  return add_dense(steps, last, block, sizes->choices ? sizes->choices : sizes->action, error);
}

static levada_status add_limit(rl_steps *steps, rl_step_kind kind, float limit, levada_error *error) {
  if (isinf(limit)) return LEVADA_OK;
  TRY(add_step(steps, kind, steps->width, 1, error));
  *last_step(steps)->values = limit;
  return LEVADA_OK;
}

static levada_status add_policy(rl_steps *steps, rl_policy_view policy, const rl_env_pool *pool, levada_error *error) {
  if (policy.scales) TRY(add_mapping(steps, normalizing, normalizing_values, policy.scales, error));
  TRY(add_network(steps, policy.network, policy.block, &pool->sizes, error));
  TRY(add_plain(steps, RL_STEP_CHECK, error));
  if (steps->discrete) return LEVADA_OK;
  TRY(add_limit(steps, RL_STEP_AT_LEAST, -policy.limit, error));
  TRY(add_limit(steps, RL_STEP_AT_MOST, policy.limit, error));
  TRY(add_plain(steps, RL_STEP_TANH, error));
  return add_mapping(steps, bounding, bounding_values, pool, error);
}

levada_status rl_steps_init(rl_steps *steps, const rl_setup *setup, const rl_env_pool *pool,
                            const levada_tensors *tensors, const char *source, levada_error *error) {
  *steps = (rl_steps){rl_config_algorithm(&setup->config),
                      setup->env->name,
                      &pool->layout,
                      .width = pool->sizes.observation,
                      .discrete = pool->sizes.choices != 0,
                      .first_choice = pool->spaces.first_choice};
  rl_policy *policy = NULL;
  levada_error cause;
  if (rl_policy_create(&setup->config, &pool->sizes, tensors, &policy, &cause) != LEVADA_OK)
    return levada_fail(error, cause.status, "%s does not fit the run's settings: %s", source, cause.message);
  levada_status status = add_policy(steps, rl_policy_view_of(policy), pool, error);
  rl_policy_destroy(policy);
  return status;
}

void rl_steps_deinit(rl_steps *steps) {
  for (size_t i = 0; i < steps->count; i++) free(steps->items[i].values);
  free(steps->items);
  *steps = (rl_steps){0};
}
