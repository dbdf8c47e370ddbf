#include "workloads/rl/agent/algorithm.h"

#include "engine/base/sizes.h"
#include "workloads/rl/own/own.h"

#include "workloads/rl/agent/transition.cl"

#include "workloads/rl/agent/ddpg.cl"
#include "workloads/rl/agent/dqn.cl"

#include <string.h>

extern const char embedded_transition_cl[], embedded_dqn_cl[], embedded_ddpg_cl[];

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
  size_t observation = sizes->observation, outputs = sizes->choices + config->dueling;
  size_t weighted = config->prioritized_replay, second = config->double_q ? outputs : 0;
  const size_t widths[DQN_FIELDS] = {observation, 1,       1,       1,      weighted, observation,
                                     outputs,     outputs, outputs, second, weighted};
  nn_recipe_set_fields(recipe, config->batch_size, widths, DQN_FIELDS, RL_TRANSITION_FIELDS);
  recipe->result = weighted ? DQN_ERROR : NN_NO_RESULT;
  recipe->sources[1] = embedded_dqn_cl;
  recipe->loss_names[0] = "the loss";
  nn_model q = {.name = "q_net.q_net", "q_net_target.q_net", .clips = true, (float)config->max_grad_norm};
  q.duels = config->dueling;
  add_model(recipe, q, config, observation, &config->policy_layers, outputs);
}

static void ddpg_init(nn_recipe *recipe, const rl_config *config, const rl_sizes *sizes) {
  enum { ACTOR, CRITIC };
  static const nn_pass passes[] = {
      {NN_TARGET, ACTOR, RL_NEXT_OBSERVATION, DDPG_NEXT_ACTION},
      {NN_CALL(ddpg_squash_next_action, NN_NO_LOSS)},
      {NN_TARGET, CRITIC, RL_NEXT_OBSERVATION, DDPG_NEXT_VALUE},
      {NN_FORWARD, CRITIC, RL_OBSERVATION, DDPG_VALUE, .independent = true},
      {NN_CALL(ddpg_critic_loss, 0)},
      {NN_LEARN, CRITIC, DDPG_VALUE_GRADIENT},

      {NN_FORWARD, ACTOR, RL_OBSERVATION, RL_ACTION}, // The stored action has done its work.
      {NN_CALL(ddpg_squash_action, NN_NO_LOSS)},
      {NN_FORWARD, CRITIC, RL_OBSERVATION, DDPG_VALUE},
      {NN_CALL(ddpg_actor_loss, 1)},
      {NN_BACKWARD, CRITIC, DDPG_VALUE_GRADIENT, DDPG_ACTION_GRADIENT, .input = RL_ACTION},
      {NN_CALL(ddpg_unsquash_gradient, NN_NO_LOSS)},
      {NN_LEARN, ACTOR, DDPG_ACTION_GRADIENT},
      {NN_END},
  };
  size_t observation = sizes->observation, action = sizes->action, weighted = config->prioritized_replay;
  const size_t widths[DDPG_FIELDS] = {observation, action, 1, 1, weighted, observation,
                                      action,      1,      1, 1, action,   weighted};
  nn_recipe_set_fields(recipe, config->batch_size, widths, DDPG_FIELDS, RL_TRANSITION_FIELDS);
  memcpy(recipe->passes, passes, sizeof passes);
  recipe->result = weighted ? DDPG_ERROR : NN_NO_RESULT;
  recipe->sources[1] = embedded_ddpg_cl;
  recipe->loss_names[0] = "the critic's loss";
  recipe->loss_names[1] = "the actor's loss";
  nn_model actor = {.name = "actor.mu", "actor_target.mu", .tau = (float)config->tau};
  nn_model critic = {.name = "critic.qf0", "critic_target.qf0", .tau = (float)config->tau};
  add_model(recipe, actor, config, observation, &config->policy_layers, action);
  add_model(recipe, critic, config, observation + action, &config->critic_layers, 1);
}

void rl_recipe_init(nn_recipe *recipe, const rl_config *config, const rl_sizes *sizes) {
  *recipe = (nn_recipe){
      .sources = {embedded_transition_cl},
      .sample.numbers[RL_GAMMA] = (float)config->gamma,
      .schedule = {(float)config->learning_rate, config->learning_rate_falls ? config->n_timesteps : 0},
      .tf32 = config->tf32,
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
  else
    ddpg_init(recipe, config, sizes);
}
