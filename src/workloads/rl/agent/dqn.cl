// DQN_NEXT_CHOICES, the network's own values of the next observation, is empty unless the algorithm is double DQN.
enum { DQN_NEXT_VALUES = RL_TRANSITION_FIELDS, DQN_VALUES, DQN_GRADIENT, DQN_NEXT_CHOICES, DQN_ERROR, DQN_FIELDS };

// A duelling network gives an advantage for each choice and then the state's value. This turns the one into a Q-value.
LEVADA_FUNCTION float dqn_baseline(const nn_sample *sample, int field) {
  int choices = NN_WIDTH(sample, field) - 1;
  float sum = 0.0f;
  for (int i = 0; i < choices; i++) sum += NN_AT(sample, field, i);
  return NN_AT(sample, field, choices) - sum / (float)choices;
}

// The target network's output for the choice that the network itself rates best.
LEVADA_FUNCTION float dqn_second_opinion(const nn_sample *sample, int choices) {
  float best = NN_AT(sample, DQN_NEXT_CHOICES, 0), value = NN_AT(sample, DQN_NEXT_VALUES, 0);
  for (int i = 1; i < choices; i++) {
    bool better = NN_AT(sample, DQN_NEXT_CHOICES, i) > best;
    best = better ? NN_AT(sample, DQN_NEXT_CHOICES, i) : best;
    value = better ? NN_AT(sample, DQN_NEXT_VALUES, i) : value;
  }
  return value;
}

// The Huber loss between the chosen action's value and the target network's best next one.
LEVADA_FUNCTION float dqn_huber(const nn_sample *sample, bool duels) {
  int chosen = (int)NN_AT(sample, RL_ACTION, 0), choices = NN_WIDTH(sample, DQN_VALUES) - duels;
  float best = NN_AT(sample, DQN_NEXT_VALUES, 0), value = 0.0f;
  for (int i = 0; i < choices; i++) {
    float next = NN_AT(sample, DQN_NEXT_VALUES, i);
    best = next > best || isnan(next) ? next : best;
    value = i == chosen ? NN_AT(sample, DQN_VALUES, i) : value;
  }
  if (NN_WIDTH(sample, DQN_NEXT_CHOICES) != 0) best = dqn_second_opinion(sample, choices);
  if (duels) best += dqn_baseline(sample, DQN_NEXT_VALUES), value += dqn_baseline(sample, DQN_VALUES);
  float error = value - rl_bootstrap(sample, best);
  if (NN_WIDTH(sample, DQN_ERROR) != 0) NN_AT(sample, DQN_ERROR, 0) = error;
  float slope = error > 1.0f ? 1.0f : error < -1.0f ? -1.0f : error;
  float gradient = rl_weigh(sample, slope * sample->share);
  for (int i = 0; i < choices; i++) {
    float own = i == chosen ? gradient : 0.0f;
    NN_AT(sample, DQN_GRADIENT, i) = duels ? own - gradient / (float)choices : own;
  }
  if (duels) NN_AT(sample, DQN_GRADIENT, choices) = gradient;
  return rl_weigh(sample, slope * (error - 0.5f * slope));
}

LEVADA_FUNCTION float dqn_loss(const nn_sample *sample) { return dqn_huber(sample, false); }
LEVADA_FUNCTION float dqn_duelling_loss(const nn_sample *sample) { return dqn_huber(sample, true); }
