// The fields of a batch's row, with which every algorithm's sample starts. RL_WEIGHT is empty under uniform replay.
enum { RL_OBSERVATION, RL_ACTION, RL_REWARD, RL_TERMINATED, RL_WEIGHT, RL_NEXT_OBSERVATION, RL_TRANSITION_FIELDS };

// A sample's numbers.
enum { RL_GAMMA };

LEVADA_FUNCTION float rl_bootstrap(const nn_sample *sample, float next_value) {
  return NN_AT(sample, RL_REWARD, 0) +
         (1.0f - NN_AT(sample, RL_TERMINATED, 0)) * sample->numbers[RL_GAMMA] * next_value;
}

// Applies the sample's importance weight to a loss or its gradient.
LEVADA_FUNCTION float rl_weigh(const nn_sample *sample, float value) {
  return NN_WIDTH(sample, RL_WEIGHT) != 0 ? value * NN_AT(sample, RL_WEIGHT, 0) : value;
}
