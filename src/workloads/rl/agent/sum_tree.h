// The tree of sum_tree.cl as the host sees it.
#ifndef LEVADA_RL_AGENT_SUM_TREE_H
#define LEVADA_RL_AGENT_SUM_TREE_H

#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "workloads/rl/agent/agent.h"

#include "workloads/rl/agent/power.cl"
#include "workloads/rl/agent/replay.cl"

#include "workloads/rl/agent/sum_tree.cl"

// With more, an entry's number would not fit 32 bits.
#define TREE_MOST_SLOTS ((uint64_t)1 << 31)

// The agent's capacity must be within TREE_MOST_SLOTS.
tree_shape tree_shape_of(const rl_agent *agent);

// Both arrays end with a whole group of children.
static inline size_t tree_leaf_count(const tree_shape *shape) { return round_up(shape->capacity, TREE_WIDTH); }
static inline size_t tree_sum_count(const tree_shape *shape) {
  return round_up((shape->first_leaf + tree_leaf_count(shape)) / TREE_WIDTH - 1, TREE_WIDTH);
}

// A tree in host memory.
typedef struct sum_tree {
  tree_shape shape;
  tree_counters *counters;
  uint32_t *pending; // The slots of each batch whose errors are still to come.
  uint64_t *sums;
  uint32_t *leaves;
  uint64_t *aims; // These two are scratch, for one batch.
  uint32_t *priorities;
} sum_tree;

// Takes the oldest pending batch's errors, counts `rows` more transitions, gives the new ones their priority, and draws
// a batch into an indices token.
typedef void sum_tree_turn(const sum_tree *tree, const float *errors, uint64_t rows, uint32_t *out_indices);

// The fastest that this machine and LEVADA_ISA allow. All give the same bits.
levada_status sum_tree_choose(sum_tree_turn **out_turn, levada_error *error);

// Fills the zeroed `sums` from the first `filled` leaves.
void sum_tree_add_up(const tree_shape *shape, const uint32_t *leaves, size_t filled, uint64_t *sums);

// Reads the sums of a priorities actor, wherever it runs.
levada_status rl_priorities_read_sums(const void *state, uint64_t *out_sums, levada_error *error);

#endif
