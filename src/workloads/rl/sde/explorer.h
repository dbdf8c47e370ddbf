// Acting under gSDE. For the act actor this takes the place of a predictor: it gives each environment's action before
// its tanh, with the noise of that environment's exploration matrix.
#ifndef LEVADA_RL_SDE_EXPLORER_H
#define LEVADA_RL_SDE_EXPLORER_H

#include "workloads/rl/agent/agent.h"

typedef struct rl_explorer rl_explorer;

// `agent` must outlive it. Destroy `*out_explorer` also after a failure.
levada_status rl_explorer_create(const rl_agent *agent, levada_device *device, rl_explorer **out_explorer,
                                 levada_error *error);
void rl_explorer_destroy(rl_explorer *explorer);

// One of these is due at every step, also while warming up, since it counts them. `observations` is a token, and the
// outputs are [n_envs][action]. The first is for the CPU.
void rl_explorer_step(rl_explorer *explorer, const float *weights, const float *observations, float *outputs);
levada_status rl_explorer_queue(rl_explorer *explorer, levada_memory weights, levada_memory observations,
                                levada_memory *out_outputs, levada_error *error);

// These do nothing with null.
levada_status rl_explorer_save(const rl_explorer *explorer, levada_tensors *tensors, levada_error *error);
levada_status rl_explorer_load(const rl_explorer *explorer, const levada_tensors *tensors, levada_error *error);

#endif
