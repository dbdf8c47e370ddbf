enum { DQN_NEXT_VALUES = RL_TRANSITION_FIELDS, DQN_VALUES, DQN_GRADIENT, DQN_FIELDS };

// The Huber loss between the chosen action's value and the target network's best next one.
LEVADA_FUNCTION float dqn_loss(const nn_sample *sample) {
  int chosen = (int)NN_AT(sample, RL_ACTION, 0);
  float best = NN_AT(sample, DQN_NEXT_VALUES, 0), value = 0.0f;
  for (int i = 0; i < NN_WIDTH(sample, DQN_VALUES); i++) {
    float next = NN_AT(sample, DQN_NEXT_VALUES, i);
    best = next > best || isnan(next) ? next : best;
    value = i == chosen ? NN_AT(sample, DQN_VALUES, i) : value;
  }
  float error = value - rl_bootstrap(sample, best);
  float slope = error > 1.0f ? 1.0f : error < -1.0f ? -1.0f : error;
  for (int i = 0; i < NN_WIDTH(sample, DQN_VALUES); i++)
    NN_AT(sample, DQN_GRADIENT, i) = i == chosen ? slope * sample->share : 0.0f;
  return slope * (error - 0.5f * slope);
}
