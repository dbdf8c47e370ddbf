// The fields of a stored transition, with which every algorithm's sample starts.
enum { RL_OBSERVATION, RL_ACTION, RL_REWARD, RL_TERMINATED, RL_NEXT_OBSERVATION, RL_TRANSITION_FIELDS };

// A sample's numbers.
enum { RL_GAMMA };

LEVADA_FUNCTION float rl_bootstrap(const nn_sample *sample, float next_value) {
  return NN_AT(sample, RL_REWARD, 0) +
         (1.0f - NN_AT(sample, RL_TERMINATED, 0)) * sample->numbers[RL_GAMMA] * next_value;
}
