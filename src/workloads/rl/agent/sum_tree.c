// The priorities actor's work on the CPU. A batch goes through the tree level by level, so that its samples wait for
// memory together.
#include "workloads/rl/agent/sum_tree.h"

#include "engine/base/error.h"
#include "engine/device/cpu/cpu.h"

#include <string.h>

tree_shape tree_shape_of(const rl_agent *agent) {
  const rl_config *config = &agent->config;
  uint64_t rising =
      config->prioritized_replay_beta_iters ? config->prioritized_replay_beta_iters : rl_schedule_steps(config);
  tree_shape shape = {
      .key = levada_random_start(config->seed, STREAM_STORE).key,
      .stratum = UINT64_MAX / config->batch_size,
      .capacity = (uint32_t)agent->capacity,
      .batch_size = (int)config->batch_size,
      .pending = (int)config->priority_lag + 1,
      .alpha = (float)config->prioritized_replay_alpha,
      .epsilon = (float)config->prioritized_replay_eps,
      .first_beta = (float)config->prioritized_replay_beta0,
      .beta_rise = (float)((1 - config->prioritized_replay_beta0) / (double)rising),
  };
  for (uint64_t entries = TREE_WIDTH; shape.depth == 0 || entries < agent->capacity; entries *= TREE_WIDTH) {
    shape.first_leaf += (uint32_t)entries;
    shape.depth++;
  }
  return shape;
}

// `change` wraps when it is negative, and so do the sums that take it.
static inline void add_above(const tree_shape *shape, uint64_t *sums, uint32_t slot, uint64_t change) {
  size_t entry = (size_t)shape->first_leaf + slot;
  for (int level = shape->depth; level > 0; level--) {
    entry = entry / TREE_WIDTH - 1;
    sums[entry] += change;
  }
}

void sum_tree_add_up(const tree_shape *shape, const uint32_t *leaves, size_t filled, uint64_t *sums) {
  for (uint32_t slot = 0; slot < filled; slot++) add_above(shape, sums, slot, leaves[slot]);
}

static inline void update(const sum_tree *tree, const uint32_t *drawn, const float *errors, tree_run overwritten) {
  const tree_shape shape = tree->shape;
  uint32_t *restrict priorities = tree->priorities, *leaves = tree->leaves;
  uint64_t largest = tree->counters->largest;
  for (int i = 0; i < shape.batch_size; i++) priorities[i] = tree_priority(shape, errors[i]);
  for (int i = 0; i < shape.batch_size; i++) {
    if (priorities[i] == 0 || !tree_counts(shape, drawn, i, overwritten)) continue;
    add_above(&shape, tree->sums, drawn[i], (uint64_t)priorities[i] - leaves[drawn[i]]);
    leaves[drawn[i]] = priorities[i];
    largest = priorities[i] > largest ? priorities[i] : largest;
  }
  tree->counters->largest = largest;
}

static inline void insert(const sum_tree *tree, tree_run fresh) {
  uint32_t largest = (uint32_t)tree->counters->largest;
  while (fresh.count > 0) {
    uint32_t siblings = TREE_WIDTH - fresh.first % TREE_WIDTH;
    uint32_t count = (uint32_t)size_min(size_min(siblings, fresh.count), tree->shape.capacity - fresh.first);
    uint64_t change = 0;
    for (uint32_t slot = fresh.first; slot < fresh.first + count; slot++) {
      change += (uint64_t)largest - tree->leaves[slot];
      tree->leaves[slot] = largest;
    }
    add_above(&tree->shape, tree->sums, fresh.first, change);
    fresh = (tree_run){tree_wrap(tree->shape, fresh.first + count), fresh.count - count};
  }
}

// Moves `child` and `aim` past the next `count` of `children` if the aim lies beyond them. It must not branch.
#define SKIP(children, count)                                                                                          \
  do {                                                                                                                 \
    uint64_t sum = 0;                                                                                                  \
    for (size_t k = 0; k < (count); k++) sum += (children)[child + k];                                                 \
    uint64_t beyond = -(uint64_t)(aim >= sum);                                                                         \
    child += beyond & (count);                                                                                         \
    aim -= beyond & sum;                                                                                               \
  } while (0)

// Turns each aim into a slot. `places` starts at 0, and holds the first child that each sample looks at next.
static inline void descend(const sum_tree *tree, uint32_t *restrict places) {
  const tree_shape shape = tree->shape;
  uint64_t *restrict aims = tree->aims;
  const uint64_t *sums = tree->sums;
  const uint32_t *leaves = tree->leaves;
  for (int level = 1; level <= shape.depth; level++)
    for (int i = 0; i < shape.batch_size; i++) {
      uint64_t child = places[i], aim = aims[i];
      SKIP(sums, 8);
      SKIP(sums, 4);
      SKIP(sums, 2);
      SKIP(sums, 1);
      child = TREE_WIDTH * (child + 1);
      if (level < shape.depth) {
        __builtin_prefetch(sums + child);
        __builtin_prefetch(sums + child + TREE_WIDTH / 2);
      } else {
        child -= shape.first_leaf;
        __builtin_prefetch(leaves + child);
      }
      places[i] = (uint32_t)child, aims[i] = aim;
    }
  for (int i = 0; i < shape.batch_size; i++) {
    uint64_t child = places[i], aim = aims[i];
    SKIP(leaves, 8);
    SKIP(leaves, 4);
    SKIP(leaves, 2);
    SKIP(leaves, 1);
    places[i] = (uint32_t)child;
  }
}

static inline void draw(const sum_tree *tree, uint32_t *drawn) {
  const tree_shape shape = tree->shape;
  uint64_t total = 0, batch = tree->counters->replay.first_batch;
  for (size_t i = 0; i < TREE_WIDTH; i++) total += tree->sums[i];
  memset(drawn, 0, (size_t)shape.batch_size * sizeof *drawn);
  if (total == 0) return;
  for (int i = 0; i < shape.batch_size; i++) tree->aims[i] = tree_aim(shape, batch, i, total);
  descend(tree, drawn);
}

static inline void weigh(const sum_tree *tree, const uint32_t *drawn, uint32_t *restrict out_weights) {
  const tree_shape shape = tree->shape;
  uint32_t *restrict priorities = tree->priorities, least = UINT32_MAX;
  for (int i = 0; i < shape.batch_size; i++) {
    priorities[i] = tree->leaves[drawn[i]];
    least = priorities[i] < least ? priorities[i] : least;
  }
  float beta = tree_beta(shape, tree->counters->replay.clock);
  for (int i = 0; i < shape.batch_size; i++) out_weights[i] = power_bits(tree_weight(priorities[i], least, beta));
}

static void turn_plain(const sum_tree *tree, const float *errors, uint64_t rows, uint32_t *out_indices) {
  tree_counters *counters = tree->counters;
  size_t batch_size = (size_t)tree->shape.batch_size, turn = counters->replay.batches % (size_t)tree->shape.pending;
  uint32_t *drawn = tree->pending + turn * batch_size;
  if (counters->clocks[turn] != 0)
    update(tree, drawn, errors, tree_written(tree->shape, counters->clocks[turn], counters->replay.clock));
  replay_advance(&counters->replay, rows, 1);
  nn_header header = replay_header(counters->replay, 0);
  counters->clocks[turn] = header.clock;
  insert(tree, tree_written(tree->shape, header.clock_before, header.clock));
  draw(tree, drawn);
  memcpy(out_indices, &header, sizeof header);
  memcpy(out_indices + INDICES_HEADER_WORDS, drawn, batch_size * sizeof *drawn);
  weigh(tree, drawn, out_indices + INDICES_HEADER_WORDS + batch_size);
}

#if defined(__x86_64__)
// The same code, where fmaf is an instruction and its loops become vectors.
__attribute__((target("avx2,fma"), flatten)) static void turn_avx2(const sum_tree *tree, const float *errors,
                                                                   uint64_t rows, uint32_t *out_indices) {
  turn_plain(tree, errors, rows, out_indices);
}
#endif

levada_status sum_tree_choose(sum_tree_turn **out_turn, levada_error *error) {
  cpu_isa isa = ISA_SCALAR;
  TRY(cpu_isa_choose(&isa, error));
  *out_turn = turn_plain;
#if defined(__x86_64__)
  if (isa != ISA_SCALAR) *out_turn = turn_avx2;
#endif
  return LEVADA_OK;
}
