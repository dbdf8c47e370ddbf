#include "workloads/rl/policy.h"

#include "engine/base/error.h"
#include "workloads/nn/cpu/predictor.h"
#include "workloads/rl/agent/algorithm.h"
#include "workloads/rl/normalize/statistics.h"
#include "workloads/rl/own/own.h"
#include "workloads/rl/pixels/pixels.h"
#include "workloads/rl/pixels/viewer.h"

#include <stdlib.h>

struct rl_policy {
  nn_recipe recipe;
  bool discrete;
  size_t action;
  float limit;
  nn_predictor *predictor;
  rl_viewer *viewer; // In its place, for pictures.
  float *block, *inputs, *outputs;
  rl_scale *scales; // Null if it takes observations raw.
};

static levada_status build(rl_policy *policy, size_t choices, const levada_tensors *tensors, levada_error *error) {
  nn_model *model = &policy->recipe.models[0];
  policy->block = calloc(model->network.floats, sizeof *policy->block);
  policy->outputs = calloc(nn_outputs(&model->network), sizeof *policy->outputs);
  policy->inputs = calloc(nn_inputs(&model->network), sizeof *policy->inputs);
  if (!policy->block || !policy->inputs || !policy->outputs) return fail_memory(error, "the policy");
  TRY(nn_network_import(&model->network, policy->block, model->name, tensors, error));
  if (choices) nn_network_fold_mean(&model->network, policy->block, choices);
  if (model->network.pictures.frames) return rl_viewer_create(&model->network, 1, NULL, false, &policy->viewer, error);
  return nn_predictor_create(&model->network, &policy->predictor, error);
}

levada_status rl_policy_create(const rl_config *config, const rl_sizes *sizes, const levada_tensors *tensors,
                               rl_policy **out_policy, levada_error *error) {
  *out_policy = NULL;
  TRY(rl_pixels_check(config, sizes, error));
  TRY(rl_own_describe(config, sizes, error));
  rl_policy *policy = calloc(1, sizeof *policy);
  if (!policy) return fail_memory(error, "the policy");
  rl_config exported = *config;
  exported.dueling = false; // A policy's file has the heads folded.
  rl_recipe_init(&policy->recipe, &exported, sizes);
  policy->discrete = sizes->choices != 0;
  policy->action = sizes->action;
  policy->limit = rl_mean_limit(config);
  levada_status status = build(policy, sizes->choices, tensors, error);
  if (status == LEVADA_OK) status = rl_statistics_read(config, sizes, tensors, &policy->scales, error);
  if (status == LEVADA_OK)
    *out_policy = policy;
  else
    rl_policy_destroy(policy);
  return status;
}

void rl_policy_destroy(rl_policy *policy) {
  if (!policy) return;
  nn_predictor_destroy(policy->predictor);
  rl_viewer_destroy(policy->viewer);
  free(policy->block);
  free(policy->inputs);
  free(policy->outputs);
  free(policy->scales);
  free(policy);
}

rl_policy_view rl_policy_view_of(const rl_policy *policy) {
  return (rl_policy_view){policy->scales, &policy->recipe.models[0].network, policy->block, policy->limit};
}

bool rl_policy_act(rl_policy *policy, const float *observation, float *out_action) {
  const float *outputs = policy->outputs;
  if (policy->scales) {
    for (size_t i = 0; i < nn_inputs(&policy->recipe.models[0].network); i++)
      policy->inputs[i] = rl_scale_apply(policy->scales[i], observation[i]);
    observation = policy->inputs;
  }
  if (!policy->viewer)
    nn_predictor_run(policy->predictor, policy->block, observation, 0, 1, policy->outputs);
  else if (rl_viewer_look_on_cpu(policy->viewer, observation, policy->block, policy->outputs, NULL) != LEVADA_OK)
    return false;
  size_t best = 0;
  for (size_t i = 0; i < nn_outputs(&policy->recipe.models[0].network); i++) {
    if (!isfinite(outputs[i])) return false;
    if (outputs[i] > outputs[best]) best = i;
    if (!policy->discrete && i < policy->action)
      out_action[i] = tanhf(fminf(fmaxf(outputs[i], -policy->limit), policy->limit));
  }
  if (policy->discrete) *out_action = (float)best;
  return true;
}
