// Normalising in the training graph. Both actors take an rl_agent as their context.
//
// `normalize` stands between env and act. `moments` sends store a statistics token for each round: an rl_scale for each
// float of an observation, and one for the reward. They count the observations apart, since a round's batches need the
// one after its last step, which `normalize` sees only in the next round.
#ifndef LEVADA_RL_NORMALIZE_H
#define LEVADA_RL_NORMALIZE_H

#include "workloads/rl/normalize/moments.h"

#include <levada/actor.h>

extern const levada_actor_type rl_normalize_type, rl_moments_type;

static inline bool rl_normalizes(const rl_config *config) {
  return config->normalize.observations || config->normalize.rewards;
}

static inline levada_shape rl_statistics_shape(const rl_sizes *sizes) {
  return (levada_shape){LEVADA_F32, 2, {sizes->observation + 1, sizeof(rl_scale) / sizeof(float)}};
}

// Adds to a policy's tensors the statistics in the state of a moments actor. Does nothing if that is null.
levada_status rl_moments_export(const void *state, levada_tensors *tensors, levada_error *error);

#endif
