// The act, store, priorities and learn actors. Each takes an rl_agent as its context.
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
  size_t capacity;         // Of the replay buffer, in transitions.
  const rl_layout *layout; // The environment's, once the agent is in a graph.
  bool driven;             // By a caller, whose batches' clocks count no steps (driven/graph.h).
} rl_agent;

void rl_agent_init(rl_agent *agent, const rl_config *config, const rl_sizes *sizes);

// `agent` and the context of `env` must outlive the graph. Destroy `*out_graph` also after a failure.
levada_status rl_graph_create(rl_agent *agent, rl_env_actor env, levada_graph **out_graph, levada_error *error);

// The context of an actor that is joining a graph; refused when there is none.
levada_status rl_agent_of(const levada_actor *actor, const rl_agent **out_agent, levada_error *error);

// For `describe`: the input that takes the environments' transitions, and a port that moves a token of `elements` for
// each update.
void rl_describe_transitions(levada_actor *actor, size_t port, const rl_agent *agent);
void rl_describe_each_update(levada_actor *actor, size_t port, levada_dtype dtype, size_t elements);

// The chance of a random action after `env_steps` steps.
double rl_exploration_rate(const rl_agent *agent, uint64_t env_steps);

// The learner inside the state of a learn actor.
nn_learner *rl_learn_learner(void *state);

// The memory that the state of a priorities actor, which may be null, holds on the device named `device_id`.
size_t rl_priorities_bytes(const void *state, const char *device_id);

// Refuses a store actor whose full buffer would not fit its device, beside `learner` and the state of the priorities
// actor (either may be null) if those are there too.
levada_status rl_store_check_room(const void *state, const nn_learner *learner, const void *priorities,
                                  levada_error *error);

// A kernel's argument.
#define RL_VALUE(variable)                                                                                             \
  { .value = &(variable), .value_bytes = sizeof(variable) }

static inline levada_memory floats_after(levada_memory memory, size_t floats) {
  return (levada_memory){memory.buffer, memory.offset_bytes + floats * sizeof(float)};
}

// Actor state that lies in a device's buffer moves as it is, as one tensor.
levada_status rl_save_memory(levada_memory memory, const char *name, levada_shape shape, levada_tensors *tensors,
                             levada_error *error);
levada_status rl_load_memory(levada_memory memory, const char *name, levada_shape shape, const levada_tensors *tensors,
                             levada_error *error);

#endif
