// The act, store and learn actors. Each takes an rl_agent as its context.
#ifndef LEVADA_RL_AGENT_AGENT_H
#define LEVADA_RL_AGENT_AGENT_H

#include "workloads/nn/learner.h"
#include "workloads/rl/tokens.h"
#include "workloads/rl/trainer.h"

typedef struct rl_agent {
  rl_config config;
  rl_sizes sizes;
  nn_recipe recipe;
  // One iteration of MODE_LEARN: steps of the vector environment (0 when rounds go by episodes), and updates.
  size_t round_steps, round_updates;
} rl_agent;

void rl_agent_init(rl_agent *agent, const rl_config *config, const rl_sizes *sizes);

// `agent` and the context of `env` must outlive the graph. Destroy `*out_graph` also after a failure.
levada_status rl_graph_create(rl_agent *agent, rl_env_actor env, levada_graph **out_graph, levada_error *error);

// The context of an actor that is joining a graph; refused when there is none.
levada_status rl_agent_of(const levada_actor *actor, const rl_agent **out_agent, levada_error *error);

// The chance of a random action after `env_steps` steps.
double rl_exploration_rate(const rl_agent *agent, uint64_t env_steps);

// The learner inside the state of a learn actor.
nn_learner *rl_learn_learner(void *state);

// Refuses a store actor whose full buffer would not fit its device, beside `learner` (which may be null) if that is
// there too.
levada_status rl_store_check_room(const void *state, const nn_learner *learner, levada_error *error);

static inline levada_memory floats_after(levada_memory memory, size_t floats) {
  return (levada_memory){memory.buffer, memory.offset_bytes + floats * sizeof(float)};
}

// Actor state that lies in a device's buffer moves as it is, as one tensor.
levada_status rl_save_memory(levada_memory memory, const char *name, levada_shape shape, levada_tensors *tensors,
                             levada_error *error);
levada_status rl_load_memory(levada_memory memory, const char *name, levada_shape shape, const levada_tensors *tensors,
                             levada_error *error);

#endif
