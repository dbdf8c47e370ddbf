// TD3. DDPG is the same with an empty TD3_NOISE and no delay.
enum { TD3_ACTION_GRADIENT = RL_CRITIC_FIELDS, TD3_NOISE, TD3_FIELDS };
enum { TD3_NOISE_STD = RL_GAMMA + 1, TD3_NOISE_CLIP };

LEVADA_FUNCTION float td3_next_action(const nn_sample *sample) {
  for (int i = 0; i < NN_WIDTH(sample, RL_NEXT_ACTION); i++) {
    float action = tanhf(NN_AT(sample, RL_NEXT_ACTION, i)), clip = sample->numbers[TD3_NOISE_CLIP];
    if (NN_WIDTH(sample, TD3_NOISE) != 0) {
      float noise = rl_clamp(sample->numbers[TD3_NOISE_STD] * NN_AT(sample, TD3_NOISE, i), -clip, clip);
      action = rl_clamp(action + noise, -1.0f, 1.0f);
    }
    NN_AT(sample, RL_NEXT_ACTION, i) = action;
  }
  return 0.0f;
}

LEVADA_FUNCTION float td3_critics_loss(const nn_sample *sample) {
  return rl_critics_loss(sample, rl_least(sample, RL_NEXT_VALUES), 1.0f);
}

LEVADA_FUNCTION float td3_squash_action(const nn_sample *sample) {
  for (int i = 0; i < NN_WIDTH(sample, RL_ACTION); i++)
    NN_AT(sample, RL_ACTION, i) = tanhf(NN_AT(sample, RL_ACTION, i));
  return 0.0f;
}

// The actor follows the first critic alone.
LEVADA_FUNCTION float td3_actor_loss(const nn_sample *sample) {
  NN_AT(sample, RL_VALUE_GRADIENTS, 0) = -sample->share;
  return -NN_AT(sample, RL_VALUES, 0);
}

LEVADA_FUNCTION float td3_unsquash_gradient(const nn_sample *sample) {
  for (int i = 0; i < NN_WIDTH(sample, RL_ACTION); i++) {
    float action = NN_AT(sample, RL_ACTION, i);
    NN_AT(sample, TD3_ACTION_GRADIENT, i) *= 1.0f - action * action;
  }
  return 0.0f;
}
