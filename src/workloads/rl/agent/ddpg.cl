// DDPG_NEXT_ACTION follows the next observation, so that the two are the critic's input as they lie.
enum {
  DDPG_NEXT_ACTION = RL_TRANSITION_FIELDS,
  DDPG_NEXT_VALUE,
  DDPG_VALUE,
  DDPG_VALUE_GRADIENT,
  DDPG_ACTION_GRADIENT,
  DDPG_ERROR,
  DDPG_FIELDS
};

LEVADA_FUNCTION void ddpg_squash(const nn_sample *sample, int field) {
  for (int i = 0; i < NN_WIDTH(sample, field); i++) NN_AT(sample, field, i) = tanhf(NN_AT(sample, field, i));
}

LEVADA_FUNCTION float ddpg_squash_next_action(const nn_sample *sample) {
  ddpg_squash(sample, DDPG_NEXT_ACTION);
  return 0.0f;
}

LEVADA_FUNCTION float ddpg_critic_loss(const nn_sample *sample) {
  float error = NN_AT(sample, DDPG_VALUE, 0) - rl_bootstrap(sample, NN_AT(sample, DDPG_NEXT_VALUE, 0));
  NN_AT(sample, DDPG_VALUE_GRADIENT, 0) = rl_weigh(sample, 2.0f * error * sample->share);
  if (NN_WIDTH(sample, DDPG_ERROR) != 0) NN_AT(sample, DDPG_ERROR, 0) = error;
  return rl_weigh(sample, error * error);
}

LEVADA_FUNCTION float ddpg_squash_action(const nn_sample *sample) {
  ddpg_squash(sample, RL_ACTION);
  return 0.0f;
}

LEVADA_FUNCTION float ddpg_actor_loss(const nn_sample *sample) {
  NN_AT(sample, DDPG_VALUE_GRADIENT, 0) = -sample->share;
  return -NN_AT(sample, DDPG_VALUE, 0);
}

LEVADA_FUNCTION float ddpg_unsquash_gradient(const nn_sample *sample) {
  for (int i = 0; i < NN_WIDTH(sample, RL_ACTION); i++) {
    float action = NN_AT(sample, RL_ACTION, i);
    NN_AT(sample, DDPG_ACTION_GRADIENT, i) *= 1.0f - action * action;
  }
  return 0.0f;
}
