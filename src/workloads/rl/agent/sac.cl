// SAC. The two fields of the entropy's coefficient are empty unless it is learned.
enum {
  SAC_POLICY = RL_CRITIC_FIELDS, // The actor's outputs: the means, and then the log stds.
  SAC_NEXT_NOISE,
  SAC_NOISE,
  SAC_LOG_PROB,
  SAC_ACTION_GRADIENTS, // From each critic.
  SAC_POLICY_GRADIENT,
  SAC_LOG_COEF,
  SAC_LOG_COEF_GRADIENT,
  SAC_FIELDS
};
enum { SAC_FIXED_COEF = RL_GAMMA + 1, SAC_TARGET_ENTROPY };

#define SAC_EPSILON 1e-6f

// The library's forms branch, so a GPU's thread would take a sample's actions strictly one after another.
#ifdef LEVADA_CUDA
#define SAC_EXP __expf
#define SAC_LOG __logf
#define SAC_DIVIDE __fdividef
#else
#define SAC_EXP expf
#define SAC_LOG logf
#define SAC_DIVIDE(a, b) ((a) / (b))
#endif

// Within 2e-7, and as close as tanhf where it nears 1.
LEVADA_FUNCTION float sac_tanh(float x) {
  float size = 1.0f - SAC_DIVIDE(2.0f, SAC_EXP(2.0f * fabsf(x)) + 1.0f);
  return x < 0.0f ? -size : size;
}

LEVADA_FUNCTION float sac_coef(const nn_sample *sample) {
  return NN_WIDTH(sample, SAC_LOG_COEF) != 0 ? SAC_EXP(NN_AT(sample, SAC_LOG_COEF, 0))
                                             : sample->numbers[SAC_FIXED_COEF];
}

// Draws a squashed action with its log probability, and leaves the noise scaled by the standard deviation.
LEVADA_FUNCTION void sac_draw(const nn_sample *sample, int noise, int to) {
  int actions = NN_WIDTH(sample, RL_ACTION);
  float log_prob = 0.0f;
  for (int i = 0; i < actions; i++) {
    float log_std = rl_log_std(NN_AT(sample, SAC_POLICY, actions + i)), unit = NN_AT(sample, noise, i);
    float offset = SAC_EXP(log_std) * unit, action = sac_tanh(NN_AT(sample, SAC_POLICY, i) + offset);
    log_prob -=
        0.5f * unit * unit + log_std + 0.918938533f + SAC_LOG(1.0f - action * action + SAC_EPSILON); // log(2 pi) / 2
    NN_AT(sample, noise, i) = offset;
    NN_AT(sample, to, i) = action;
  }
  NN_AT(sample, SAC_LOG_PROB, 0) = log_prob;
}

LEVADA_FUNCTION float sac_next_action(const nn_sample *sample) {
  sac_draw(sample, SAC_NEXT_NOISE, RL_NEXT_ACTION);
  return 0.0f;
}

LEVADA_FUNCTION float sac_critics_loss(const nn_sample *sample) {
  float next_value = rl_least(sample, RL_NEXT_VALUES) - sac_coef(sample) * NN_AT(sample, SAC_LOG_PROB, 0);
  return rl_critics_loss(sample, next_value, 0.5f);
}

LEVADA_FUNCTION float sac_action(const nn_sample *sample) {
  sac_draw(sample, SAC_NOISE, RL_ACTION);
  return 0.0f;
}

// The gradient goes through the first of the lowest critics.
LEVADA_FUNCTION float sac_actor_loss(const nn_sample *sample) {
  float least = rl_least(sample, RL_VALUES), gradient = -sample->share;
  for (int i = 0; i < NN_WIDTH(sample, RL_VALUES); i++) {
    bool lowest = NN_AT(sample, RL_VALUES, i) == least;
    NN_AT(sample, RL_VALUE_GRADIENTS, i) = lowest ? gradient : 0.0f;
    gradient = lowest ? 0.0f : gradient;
  }
  return sac_coef(sample) * NN_AT(sample, SAC_LOG_PROB, 0) - least;
}

LEVADA_FUNCTION float sac_coef_loss(const nn_sample *sample) {
  float excess = NN_AT(sample, SAC_LOG_PROB, 0) + sample->numbers[SAC_TARGET_ENTROPY];
  NN_AT(sample, SAC_LOG_COEF_GRADIENT, 0) = -excess * sample->share;
  return -excess * NN_AT(sample, SAC_LOG_COEF, 0);
}

LEVADA_FUNCTION float sac_policy_gradient(const nn_sample *sample) {
  int actions = NN_WIDTH(sample, RL_ACTION);
  float weight = sac_coef(sample) * sample->share; // Of the log probability.
  for (int i = 0; i < actions; i++) {
    float action = NN_AT(sample, RL_ACTION, i), slope = 1.0f - action * action;
    float gradient = SAC_DIVIDE(weight * 2.0f * action, slope + SAC_EPSILON),
          output = NN_AT(sample, SAC_POLICY, actions + i);
    for (int critic = 0; critic < NN_WIDTH(sample, RL_VALUES); critic++)
      gradient += NN_AT(sample, SAC_ACTION_GRADIENTS, critic * actions + i);
    gradient *= slope;
    NN_AT(sample, SAC_POLICY_GRADIENT, i) = gradient;
    NN_AT(sample, SAC_POLICY_GRADIENT, actions + i) =
        rl_log_std(output) == output ? gradient * NN_AT(sample, SAC_NOISE, i) - weight : 0.0f;
  }
  return 0.0f;
}
