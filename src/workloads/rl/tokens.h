// The float32 tokens that the env actor exchanges. Each has one row for each environment.
//
//   observations   the observation, then 1 if it is the first of its episode and 0 if not
//   actions        a choice counted from 0, or values in [-1, 1] that the env actor maps to the bounds
//   transitions    observation, action (as received), reward, terminated (at a time limit 0, or -1 with `n_steps` above
//                  1), next observation (the episode's true last one, never the next episode's first)
//
// A picture's observation is one frame: its bytes, channels first, and zeros up to a whole word. Those words are only
// ever copied, never read as floats. With pictures a time limit is always -1.
#ifndef LEVADA_RL_TOKENS_H
#define LEVADA_RL_TOKENS_H

#include "workloads/rl/config.h"

static inline size_t observation_floats(const rl_sizes *sizes) { return sizes->observation + 1; }
static inline size_t transition_floats(const rl_sizes *sizes) { return 2 * sizes->observation + sizes->action + 2; }

// The modes of the training graph.
enum {
  MODE_COLLECT, // One step of every environment.
  MODE_LEARN,   // A round: `train_freq` steps and their updates. With `train_freq_in_episodes`, one update alone.
  MODE_COUNT
};

#endif
