// SAC's policy under gSDE. SAC_POLICY and its gradient hold the means, the noises and the variances.
enum { SDE_CLIP_MEAN = SAC_TARGET_ENTROPY + 1 };

// SB3 finds the Gaussian's value again as the atanh of the action, which it keeps one float short of 1.
#define SDE_LAST_ACTION 0.99999988f
#define SDE_LAST_VALUE 8.31776619f

typedef struct sde_action {
  float action, variance;
  float offset; // Of the value that is found again, from the mean.
  bool follows; // Whether that value moves with the draw.
} sde_action;

LEVADA_FUNCTION sde_action sde_action_at(const nn_sample *sample, int i) {
  int actions = NN_WIDTH(sample, RL_ACTION);
  float clip = sample->numbers[SDE_CLIP_MEAN], mean = rl_clamp(NN_AT(sample, SAC_POLICY, i), -clip, clip);
  float noise = NN_AT(sample, SAC_POLICY, actions + i), action = tanhf(mean + noise);
  sde_action found = {action, NN_AT(sample, SAC_POLICY, 2 * actions + i) + SAC_EPSILON, noise, true};
  if (fabsf(action) > SDE_LAST_ACTION) {
    found.offset = (action > 0.0f ? SDE_LAST_VALUE : -SDE_LAST_VALUE) - mean;
    found.follows = false;
  }
  return found;
}

LEVADA_FUNCTION float sde_draw(const nn_sample *sample, int to) {
  float log_prob = 0.0f;
  for (int i = 0; i < NN_WIDTH(sample, RL_ACTION); i++) {
    sde_action at = sde_action_at(sample, i);
    float kept = rl_clamp(at.action, -SDE_LAST_ACTION, SDE_LAST_ACTION);
    log_prob -= 0.5f * (at.offset * at.offset / at.variance + logf(6.28318531f * at.variance)) +
                logf(1.0f - kept * kept + SAC_EPSILON);
    NN_AT(sample, to, i) = at.action;
  }
  NN_AT(sample, SAC_LOG_PROB, 0) = log_prob;
  return 0.0f;
}

LEVADA_FUNCTION float sde_draw_next(const nn_sample *sample) { return sde_draw(sample, RL_NEXT_ACTION); }
LEVADA_FUNCTION float sde_draw_now(const nn_sample *sample) { return sde_draw(sample, RL_ACTION); }

LEVADA_FUNCTION float sde_policy_gradient(const nn_sample *sample) {
  int actions = NN_WIDTH(sample, RL_ACTION);
  float weight = sac_coef(sample) * sample->share; // Of the log probability.
  for (int i = 0; i < actions; i++) {
    sde_action at = sde_action_at(sample, i);
    float slope = 1.0f - at.action * at.action, pull = weight * at.offset / at.variance;
    float gradient = at.follows ? weight * 2.0f * at.action / (slope + SAC_EPSILON) : 0.0f;
    for (int critic = 0; critic < NN_WIDTH(sample, RL_VALUES); critic++)
      gradient += NN_AT(sample, SAC_ACTION_GRADIENTS, critic * actions + i);
    gradient *= slope;
    bool clipped = fabsf(NN_AT(sample, SAC_POLICY, i)) >= sample->numbers[SDE_CLIP_MEAN];
    NN_AT(sample, SAC_POLICY_GRADIENT, i) = clipped ? 0.0f : at.follows ? gradient : gradient + pull;
    NN_AT(sample, SAC_POLICY_GRADIENT, actions + i) = at.follows ? gradient - pull : gradient;
    NN_AT(sample, SAC_POLICY_GRADIENT, 2 * actions + i) = 0.5f * (pull * at.offset - weight) / at.variance;
  }
  return 0.0f;
}
