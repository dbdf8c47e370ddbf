#include "workloads/rl/agent/algorithm.h"

#include "engine/base/sizes.h"
#include "workloads/rl/own/own.h"
#include "workloads/rl/pixels/pixels.h"

#include "workloads/rl/agent/bounds.cl"
#include "workloads/rl/agent/transition.cl"

#include "workloads/rl/agent/critics.cl"

#include "workloads/rl/agent/dqn.cl"
#include "workloads/rl/agent/sac.cl"
#include "workloads/rl/agent/td3.cl"
#include "workloads/rl/sde/sde.cl"

#include <string.h>

extern const char embedded_transition_cl[], embedded_bounds_cl[], embedded_critics_cl[], embedded_dqn_cl[],
    embedded_td3_cl[], embedded_sac_cl[], embedded_sde_cl[];

enum { ACTOR, CRITICS };
enum { CRITICS_LOSS, ACTOR_LOSS, COEF_MEAN, COEF_LOSS };

_Static_assert(RL_MAX_CRITICS + 2 <= NN_MAX_MODELS, "the actor and the entropy's coefficient fit beside the critics");

static void name_loss(nn_recipe *recipe, size_t loss, const char *name, const char *column) {
  recipe->loss_names[loss] = name;
  recipe->loss_columns[loss] = column;
}

static void add_model(nn_recipe *recipe, nn_model model, const rl_config *config, size_t inputs,
                      const rl_layers *hidden, size_t outputs) {
  nn_network_init(&model.network, inputs, hidden->widths, hidden->count, outputs, config->tanh);
  recipe->models[recipe->model_count++] = model;
}

static void dqn_init(nn_recipe *recipe, const rl_config *config, const rl_sizes *sizes) {
  nn_pass *pass = recipe->passes;
  *pass++ = (nn_pass){NN_TARGET, .from = RL_NEXT_OBSERVATION, .to = DQN_NEXT_VALUES};
  if (config->double_q) *pass++ = (nn_pass){NN_FORWARD, .from = RL_NEXT_OBSERVATION, .to = DQN_NEXT_CHOICES};
  *pass++ = (nn_pass){NN_FORWARD, .from = RL_OBSERVATION, .to = DQN_VALUES};
  *pass++ = config->dueling ? (nn_pass){NN_CALL(dqn_duelling_loss, 0)} : (nn_pass){NN_CALL(dqn_loss, 0)};
  *pass = (nn_pass){NN_LEARN, .from = DQN_GRADIENT};
  nn_pictures pictures = rl_pixels_of(config, sizes);
  size_t observation = size_max(pictures.frames, 1) * sizes->observation, outputs = sizes->choices + config->dueling;
  size_t weighted = config->prioritized_replay, second = config->double_q ? outputs : 0;
  const size_t widths[DQN_FIELDS] = {observation, 1,       1,       1,      weighted, observation,
                                     outputs,     outputs, outputs, second, weighted};
  nn_recipe_set_fields(recipe, config->batch_size, widths, DQN_FIELDS, RL_TRANSITION_FIELDS);
  recipe->result = weighted ? DQN_ERROR : NN_NO_RESULT;
  recipe->sources[1] = embedded_dqn_cl;
  name_loss(recipe, 0, "the loss", "loss");
  nn_model q = {.name = "q_net.q_net", "q_net_target.q_net", .clips = true, (float)config->max_grad_norm};
  q.duels = config->dueling;
  add_model(recipe, q, config, pictures.frames ? config->features_dim : observation, &config->policy_layers, outputs);
  if (pictures.frames) nn_nature_prepend(&recipe->models[0].network, pictures);
}

// Adds the critics, each like `critic`, and lays out the fields. `widths` has those from RL_CRITIC_FIELDS on.
static void add_critics(nn_recipe *recipe, nn_model critic, const rl_config *config, const rl_sizes *sizes,
                        size_t *widths, size_t field_count) {
#define NAMES(number)                                                                                                  \
  { "critic.qf" #number, "critic_target.qf" #number }
  static const char *const names[RL_MAX_CRITICS][2] = {NAMES(0), NAMES(1), NAMES(2), NAMES(3), NAMES(4),
                                                       NAMES(5), NAMES(6), NAMES(7), NAMES(8), NAMES(9)};
  size_t observation = sizes->observation, action = sizes->action, weighted = config->prioritized_replay;
  size_t critics = size_max(config->n_critics, 1);
  for (size_t i = 0; i < critics; i++) {
    critic.name = names[i][0];
    critic.target_name = names[i][1];
    add_model(recipe, critic, config, observation + action, &config->critic_layers, 1);
  }
  const size_t shared[RL_CRITIC_FIELDS] = {observation, action,  1,       1,       weighted, observation,
                                           action,      critics, critics, critics, weighted};
  memcpy(widths, shared, sizeof shared);
  nn_recipe_set_fields(recipe, config->batch_size, widths, field_count, RL_TRANSITION_FIELDS);
  recipe->result = weighted ? RL_ERROR : NN_NO_RESULT;
  recipe->sources[1] = embedded_bounds_cl;
  recipe->sources[2] = embedded_critics_cl;
  name_loss(recipe, CRITICS_LOSS, "the critic's loss", "critic_loss");
  name_loss(recipe, ACTOR_LOSS, "the actor's loss", "actor_loss");
}

static void td3_init(nn_recipe *recipe, const rl_config *config, const rl_sizes *sizes) {
  bool td3 = config->algorithm == RL_TD3;
  uint64_t delay = td3 ? config->policy_delay : 1;
  nn_model model = {.name = "actor.mu", "actor_target.mu", .tau = (float)config->tau, .move_period = delay};
  add_model(recipe, model, config, sizes->observation, &config->policy_layers, sizes->action);
  size_t widths[TD3_FIELDS] = {[TD3_ACTION_GRADIENT] = sizes->action, [TD3_NOISE] = td3 ? sizes->action : 0};
  add_critics(recipe, model, config, sizes, widths, TD3_FIELDS);
  recipe->sources[3] = embedded_td3_cl;
  recipe->sample.numbers[TD3_NOISE_STD] = (float)config->target_policy_noise;
  recipe->sample.numbers[TD3_NOISE_CLIP] = (float)config->target_noise_clip;

  size_t twins = widths[RL_VALUES] - 1;
  nn_pass *pass = recipe->passes;
  if (td3) *pass++ = (nn_pass){NN_DRAW, .to = TD3_NOISE, .independent = true};
  *pass++ = (nn_pass){NN_TARGET, ACTOR, RL_NEXT_OBSERVATION, RL_NEXT_ACTION};
  *pass++ = (nn_pass){NN_CALL(td3_next_action, NN_NO_LOSS)};
  *pass++ = (nn_pass){NN_TARGET, CRITICS, RL_NEXT_OBSERVATION, RL_NEXT_VALUES, .twins = twins};
  *pass++ = (nn_pass){NN_FORWARD, CRITICS, RL_OBSERVATION, RL_VALUES, .twins = twins, .independent = true};
  *pass++ = (nn_pass){NN_CALL(td3_critics_loss, CRITICS_LOSS)};
  *pass++ = (nn_pass){NN_LEARN, CRITICS, RL_VALUE_GRADIENTS, .twins = twins};

  *pass++ = (nn_pass){NN_FORWARD, ACTOR, RL_OBSERVATION, RL_ACTION}; // The stored action has done its work.
  *pass++ = (nn_pass){NN_CALL(td3_squash_action, NN_NO_LOSS)};
  *pass++ = (nn_pass){NN_FORWARD, CRITICS, RL_OBSERVATION, RL_VALUES};
  *pass++ = (nn_pass){NN_CALL(td3_actor_loss, ACTOR_LOSS)};
  *pass++ = (nn_pass){NN_BACKWARD, CRITICS, RL_VALUE_GRADIENTS, TD3_ACTION_GRADIENT, .input = RL_ACTION};
  *pass++ = (nn_pass){NN_CALL(td3_unsquash_gradient, NN_NO_LOSS)};
  *pass = (nn_pass){NN_LEARN, ACTOR, TD3_ACTION_GRADIENT, .period = delay};
}

// SB3 steps the coefficient first, but uses its old value throughout the update. So it can step with the actor.
static void write_sac_passes(nn_pass *pass, size_t twins, bool tunes, bool sde) {
  size_t coef = CRITICS + twins + 1;
  if (!sde) *pass++ = (nn_pass){NN_DRAW, .to = SAC_NEXT_NOISE, .independent = true};
  if (tunes) *pass++ = (nn_pass){NN_FORWARD, coef, .to = SAC_LOG_COEF};
  *pass++ = (nn_pass){NN_FORWARD, ACTOR, RL_NEXT_OBSERVATION, SAC_POLICY};
  *pass++ = sde ? (nn_pass){NN_CALL(sde_draw_next, NN_NO_LOSS)} : (nn_pass){NN_CALL(sac_next_action, NN_NO_LOSS)};
  *pass++ = (nn_pass){NN_TARGET, CRITICS, RL_NEXT_OBSERVATION, RL_NEXT_VALUES, .twins = twins};
  *pass++ = (nn_pass){NN_FORWARD, CRITICS, RL_OBSERVATION, RL_VALUES, .twins = twins, .independent = true};
  *pass++ = (nn_pass){NN_CALL(sac_critics_loss, CRITICS_LOSS)};
  *pass++ = (nn_pass){NN_LEARN, CRITICS, RL_VALUE_GRADIENTS, .twins = twins};

  if (!sde) *pass++ = (nn_pass){NN_DRAW, .to = SAC_NOISE};
  *pass++ = (nn_pass){NN_FORWARD, ACTOR, RL_OBSERVATION, SAC_POLICY, .rides = !sde}; // A spread cannot ride.
  *pass++ = sde ? (nn_pass){NN_CALL(sde_draw_now, NN_NO_LOSS)} : (nn_pass){NN_CALL(sac_action, NN_NO_LOSS)};
  *pass++ = (nn_pass){NN_FORWARD, CRITICS, RL_OBSERVATION, RL_VALUES, .twins = twins};
  *pass++ = (nn_pass){NN_CALL(sac_actor_loss, ACTOR_LOSS)};
  *pass++ = (nn_pass){NN_CALL(sac_coef, COEF_MEAN)};
  if (tunes) *pass++ = (nn_pass){NN_CALL(sac_coef_loss, COEF_LOSS)};
  *pass++ = (nn_pass){NN_BACKWARD, CRITICS, RL_VALUE_GRADIENTS, SAC_ACTION_GRADIENTS, RL_ACTION, .twins = twins};
  *pass++ =
      sde ? (nn_pass){NN_CALL(sde_policy_gradient, NN_NO_LOSS)} : (nn_pass){NN_CALL(sac_policy_gradient, NN_NO_LOSS)};
  *pass++ = (nn_pass){NN_LEARN, ACTOR, SAC_POLICY_GRADIENT};
  if (tunes) *pass = (nn_pass){NN_LEARN, coef, SAC_LOG_COEF_GRADIENT};
}

// Returns the floats that a forward pass gives.
static size_t add_sac_actor(nn_recipe *recipe, const rl_config *config, const rl_sizes *sizes) {
  nn_model model = {.name = "actor", .initial = (float)config->sde.log_std_init};
  add_model(recipe, model, config, sizes->observation, &config->policy_layers,
            (config->sde.used ? 1 : 2) * sizes->action);
  nn_network *actor = &recipe->models[ACTOR].network;
  actor->trunk = "latent_pi";
  actor->heads[0] = isinf(rl_mean_limit(config)) ? "mu" : "mu.0"; // In SB3 the clip is the next of a sequence.
  if (!config->sde.used) {
    actor->heads[1] = "log_std";
    return 2 * sizes->action;
  }
  nn_network_add_spread(actor, config->sde.expln);
  recipe->sources[4] = embedded_sde_cl;
  recipe->sample.numbers[SDE_CLIP_MEAN] = rl_mean_limit(config);
  return 3 * sizes->action;
}

static void sac_init(nn_recipe *recipe, const rl_config *config, const rl_sizes *sizes) {
  size_t action = sizes->action, critics = size_max(config->n_critics, 1), tunes = config->ent_coef_learned;
  size_t policy = add_sac_actor(recipe, config, sizes);
  // SB3 counts this interval from the start of each round's updates, so the first of them always moves the targets.
  nn_model critic = {.tau = (float)config->tau, .move_period = config->target_update_interval, .moves_by_turn = true};
  size_t widths[SAC_FIELDS] = {[SAC_POLICY] = policy, action, action, 1, critics * action, policy, tunes, tunes};
  add_critics(recipe, critic, config, sizes, widths, SAC_FIELDS);
  write_sac_passes(recipe->passes, critics - 1, tunes, config->sde.used);
  recipe->sources[3] = embedded_sac_cl;
  recipe->sample.numbers[SAC_FIXED_COEF] = (float)config->ent_coef;
  recipe->sample.numbers[SAC_TARGET_ENTROPY] =
      isnan(config->target_entropy) ? -(float)action : (float)config->target_entropy;
  name_loss(recipe, COEF_MEAN, "the entropy's coefficient", "ent_coef");
  if (!tunes) return;
  name_loss(recipe, COEF_LOSS, "the loss of the entropy's coefficient", "ent_coef_loss");
  nn_model coef = {.name = "log_ent_coef", .unexported = true, .initial = logf((float)config->ent_coef)};
  add_model(recipe, coef, config, 0, &(rl_layers){0}, 1);
}

void rl_recipe_init(nn_recipe *recipe, const rl_config *config, const rl_sizes *sizes) {
  *recipe = (nn_recipe){
      .sources = {embedded_transition_cl},
      .sample.numbers[RL_GAMMA] = (float)config->gamma,
      .schedule = {(float)config->learning_rate, config->learning_rate_falls ? rl_schedule_steps(config) : 0},
      .precision = config->precision,
  };
  if (config->algorithm == RL_DQN) {
    // SB3 counts calls to the vector environment, and rounds the interval down to those.
    recipe->schedule.follow_interval = size_max(config->target_update_interval / config->n_envs, 1) * config->n_envs;
    recipe->schedule.follow_tau = (float)config->tau;
  }
  if (config->own)
    rl_own_fill_recipe(recipe, config);
  else if (config->algorithm == RL_DQN)
    dqn_init(recipe, config, sizes);
  else if (config->algorithm == RL_SAC)
    sac_init(recipe, config, sizes);
  else
    td3_init(recipe, config, sizes);
}
