// What the store actor shares with the one that keeps frames.
#ifndef LEVADA_RL_AGENT_STORE_H
#define LEVADA_RL_AGENT_STORE_H

#include "workloads/rl/agent/agent.h"

#include "workloads/rl/agent/replay.cl"

enum { STORE_TRANSITIONS, STORE_BATCHES, STORE_INDICES };

levada_status rl_store_describe(levada_actor *actor, levada_error *error);

// Of a buffer whose slots are the rows of the transitions.
replay_shape rl_store_shape(const rl_agent *agent);

// A part of a call: insert `rows` transitions, and then draw `batches` batches.
typedef struct rl_turn {
  uint64_t rows, batches;
} rl_turn;

// A call is one turn, unless it spans several rounds, which it can only when a round has one update.
size_t rl_store_turns(const rl_agent *agent, const levada_firing *firing, rl_turn *out_turn);

#endif
