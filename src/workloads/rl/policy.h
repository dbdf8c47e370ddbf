// A trained policy's greedy actions, on the calling thread.
#ifndef LEVADA_RL_POLICY_H
#define LEVADA_RL_POLICY_H

#include "workloads/nn/network.h"
#include "workloads/rl/normalize/moments.h"

#include <levada/tensors.h>

typedef struct rl_policy rl_policy;

// Copies the weights out of `tensors`, named as in SB3's `policy.state_dict()`; refuses absent or misshapen ones.
// The same goes for the statistics of a run that normalises, which rl_policy_act applies to a raw observation.
levada_status rl_policy_create(const rl_config *config, const rl_sizes *sizes, const levada_tensors *tensors,
                               rl_policy **out_policy, levada_error *error);
void rl_policy_destroy(rl_policy *policy);

// Writes one row of an actions token (tokens.h). False when the network's output is not finite. With pictures,
// `observation` is a whole row of an observations token, and the policy keeps the frames before it.
bool rl_policy_act(rl_policy *policy, const float *observation, float *out_action);

// What a policy computes with, for as long as it lives. The network's first outputs are the values of the choices, or
// the action before its tanh.
typedef struct rl_policy_view {
  const rl_scale *scales; // Null if it takes observations raw.
  const nn_network *network;
  const float *block;
  float limit; // Of an action before its tanh, on either side; may be infinite.
} rl_policy_view;

rl_policy_view rl_policy_view_of(const rl_policy *policy);

#endif
