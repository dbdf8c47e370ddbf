// The acting network on the calling thread, for any number of observations.
#ifndef LEVADA_RL_DRIVEN_HOST_POLICY_H
#define LEVADA_RL_DRIVEN_HOST_POLICY_H

#include "workloads/rl/agent/agent.h"

typedef struct rl_host_policy rl_host_policy;

// Destroy `*out_policy` also after a failure.
levada_status rl_host_policy_create(const rl_agent *agent, rl_host_policy **out_policy, levada_error *error);
void rl_host_policy_destroy(rl_host_policy *policy);

// As levada_driven_predict, with the network's block at `weights`.
levada_status rl_host_policy_act(rl_host_policy *policy, const float *weights, const float *observations, size_t rows,
                                 uint64_t key, float *out_actions, levada_error *error);

#endif
