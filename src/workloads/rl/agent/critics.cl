// What DDPG, TD3 and SAC do with their critics. Each of these fields has a float for each critic, but for the error.
// RL_NEXT_ACTION follows the next observation, so that the two are a critic's input as they lie.
enum {
  RL_NEXT_ACTION = RL_TRANSITION_FIELDS,
  RL_NEXT_VALUES,
  RL_VALUES,
  RL_VALUE_GRADIENTS,
  RL_ERROR, // Empty under uniform replay.
  RL_CRITIC_FIELDS
};

// Keeps a NaN.
LEVADA_FUNCTION float rl_least(const nn_sample *sample, int field) {
  float least = NN_AT(sample, field, 0);
  for (int i = 1; i < NN_WIDTH(sample, field); i++) {
    float value = NN_AT(sample, field, i);
    least = value < least || isnan(value) ? value : least;
  }
  return least;
}

// `scale` times the sum of the critics' squared errors. The sample's error is the largest of them.
LEVADA_FUNCTION float rl_critics_loss(const nn_sample *sample, float next_value, float scale) {
  float goal = rl_bootstrap(sample, next_value), sum = 0.0f, largest = 0.0f;
  for (int i = 0; i < NN_WIDTH(sample, RL_VALUES); i++) {
    float error = NN_AT(sample, RL_VALUES, i) - goal;
    NN_AT(sample, RL_VALUE_GRADIENTS, i) = rl_weigh(sample, 2.0f * scale * error * sample->share);
    largest = fabsf(error) <= fabsf(largest) ? largest : error;
    sum += error * error;
  }
  if (NN_WIDTH(sample, RL_ERROR) != 0) NN_AT(sample, RL_ERROR, 0) = largest;
  return rl_weigh(sample, scale * sum);
}
