// The graph of a driven agent. In MODE_COLLECT an iteration acts once, and in MODE_LEARN it makes a burst of updates.
//
//   observe --observations--> act --actions--> take        feed --batches--> learn --weights--> act
#ifndef LEVADA_RL_DRIVEN_GRAPH_H
#define LEVADA_RL_DRIVEN_GRAPH_H

#include "workloads/rl/agent/agent.h"

// The context of observe, feed and take: what the caller hands in and out. It must not move once it has a graph.
typedef struct rl_desk {
  rl_agent agent;
  levada_graph *graph;
  const float *observations;
  float *actions;
  const float *rows; // Of the next batch,
  size_t advance;    // and the floats from there to the one after.
  nn_header header;  // Of the next batch.
  float *made_up;    // What all those point into, in a rehearsal.
} rl_desk;

// Call rl_desk_deinit also after a failure.
levada_status rl_desk_init(rl_desk *desk, const rl_config *config, const rl_sizes *sizes, size_t burst,
                           levada_error *error);
void rl_desk_deinit(rl_desk *desk);

// For a rehearsal: every firing gets the same random tokens.
levada_status rl_desk_make_up(rl_desk *desk, levada_error *error);

#define RL_DESK_MOST_RATE 1000.0
#define RL_DESK_MOST_MOVES UINT32_MAX

// Sets what the next batches are learned with, as in levada_driven_update.
void rl_desk_dictate(rl_desk *desk, double learning_rate, bool begins_round, uint64_t target_moves);

#endif
