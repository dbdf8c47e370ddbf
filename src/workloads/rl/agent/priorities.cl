// The priorities actor on an accelerator. A firing is one launch of one block, so barriers are all the order it needs.

// The children of one entry, aligned so that they load as vectors.
typedef struct __attribute__((aligned(16))) tree_sums {
  levada_u64 of[TREE_WIDTH];
} tree_sums;

typedef struct __attribute__((aligned(16))) tree_leaves {
  levada_u32 of[TREE_WIDTH];
} tree_leaves;

// The children numbered from TREE_WIDTH * group.
LEVADA_FUNCTION tree_sums load_group(tree_shape shape, LEVADA_GLOBAL const levada_u64 *sums,
                                     LEVADA_GLOBAL const levada_u32 *leaves, levada_u32 group, bool bottom) {
  if (!bottom) return ((LEVADA_GLOBAL const tree_sums *)sums)[group];
  tree_leaves narrow = ((LEVADA_GLOBAL const tree_leaves *)leaves)[group - shape.first_leaf / TREE_WIDTH];
  tree_sums wide;
#pragma unroll
  for (int i = 0; i < TREE_WIDTH; i++) wide.of[i] = narrow.of[i];
  return wide;
}

LEVADA_FUNCTION levada_u64 add_up(tree_sums children) {
  levada_u64 sum = 0;
#pragma unroll
  for (int i = 0; i < TREE_WIDTH; i++) sum += children.of[i];
  return sum;
}

// The largest over the block, for every thread. `shared` has THREADS + 32 words.
LEVADA_FUNCTION levada_u32 block_max(levada_u32 value, LEVADA_LOCAL levada_u32 *shared) {
  shared[LEVADA_THREAD] = value;
  LEVADA_BARRIER();
  if (LEVADA_THREAD < 32) {
    for (int i = LEVADA_THREAD; i < THREADS; i += 32) value = max(value, shared[i]);
    shared[THREADS + LEVADA_THREAD] = value;
  }
  LEVADA_BARRIER();
  for (int i = 0; i < 32; i++) value = max(value, shared[THREADS + i]);
  return value;
}

// Adds up afresh one level's sums above the `updated` first of `drawn`, and above the `fresh` slots. Two threads that
// meet at a sum write the same value.
LEVADA_FUNCTION void mend_level(tree_shape shape, LEVADA_GLOBAL levada_u64 *sums,
                                LEVADA_GLOBAL const levada_u32 *leaves, LEVADA_GLOBAL const levada_u32 *drawn,
                                levada_u32 updated, tree_run fresh, int height) {
  levada_u32 first = shape.first_leaf, shift = 4 * height, end = fresh.first + fresh.count;
  for (int i = 0; i < height; i++) first = first / TREE_WIDTH - 1;
  levada_u32 head = fresh.count ? ((min(end, shape.capacity) - 1) >> shift) - (fresh.first >> shift) + 1 : 0;
  levada_u32 wrapped = end > shape.capacity ? ((end - shape.capacity - 1) >> shift) + 1 : 0;
  for (levada_u32 i = LEVADA_THREAD; i < updated + head + wrapped; i += THREADS) {
    levada_u32 place = i < updated          ? drawn[i] >> shift
                       : i < updated + head ? (fresh.first >> shift) + (i - updated)
                                            : i - updated - head;
    if (i + 1 < updated && drawn[i + 1] >> shift == place) continue;
    sums[first + place] = add_up(load_group(shape, sums, leaves, first + place + 1, height == 1));
  }
}

// The slot whose share of the running sum holds `aim`, which is below the total.
LEVADA_FUNCTION levada_u32 descend(tree_shape shape, LEVADA_GLOBAL const levada_u64 *sums,
                                   LEVADA_GLOBAL const levada_u32 *leaves, levada_u64 aim) {
  levada_u32 group = 0;
  for (int level = 0; level <= shape.depth; level++) {
    tree_sums children = load_group(shape, sums, leaves, group, level == shape.depth);
    levada_u64 sum = 0, before = 0;
    group = TREE_WIDTH * group + 1;
#pragma unroll
    for (int i = 0; i < TREE_WIDTH - 1; i++) {
      sum += children.of[i];
      before = sum <= aim ? sum : before;
      group += sum <= aim;
    }
    aim -= before;
  }
  return group - 1 - shape.first_leaf;
}

LEVADA_KERNEL void priorities_count(LEVADA_BUFFER(tree_counters, counters), levada_u64 rows) {
  LEVADA_OPEN(tree_counters, counters);
  replay_advance(&counters->replay, rows, 0);
}

// Takes the oldest pending batch's errors, gives the new transitions their priority, and draws a batch.
LEVADA_KERNEL_OF(THREADS)
void priorities_turn(LEVADA_BUFFER(tree_counters, counters), LEVADA_BUFFER(levada_u32, pending),
                     LEVADA_BUFFER(levada_u64, sums), LEVADA_BUFFER(levada_u32, leaves),
                     LEVADA_BUFFER(const float, errors), LEVADA_BUFFER(levada_u32, indices), tree_shape shape,
                     levada_u64 rows) {
  LEVADA_OPEN(tree_counters, counters);
  LEVADA_OPEN(levada_u32, pending);
  LEVADA_OPEN(levada_u64, sums);
  LEVADA_OPEN(levada_u32, leaves);
  LEVADA_OPEN(const float, errors);
  LEVADA_OPEN(levada_u32, indices);
  LEVADA_SHARED levada_u32 shared[THREADS + 32];
  levada_u64 batch = counters->replay.batches, before = counters->replay.clock;
  levada_u64 clock = counters->replay.inserted + rows, turn = batch % shape.pending, then = counters->clocks[turn];
  LEVADA_GLOBAL levada_u32 *drawn = pending + turn * shape.batch_size;

  int updated = then != 0 ? shape.batch_size : 0;
  tree_run overwritten = tree_written(shape, then, before), fresh = tree_written(shape, before, clock);
  levada_u32 largest = (levada_u32)counters->largest;
  for (int i = LEVADA_THREAD; i < updated; i += THREADS) {
    levada_u32 priority = tree_priority(shape, errors[i]);
    if (priority == 0 || !tree_counts(shape, drawn, i, overwritten)) continue;
    leaves[drawn[i]] = priority;
    largest = max(largest, priority);
  }
  largest = block_max(largest, shared);
  for (levada_u32 i = LEVADA_THREAD; i < fresh.count; i += THREADS) leaves[tree_wrap(shape, fresh.first + i)] = largest;
  LEVADA_BARRIER();
  for (int height = 1; height <= shape.depth; height++) {
    mend_level(shape, sums, leaves, drawn, updated, fresh, height);
    LEVADA_BARRIER();
  }

  levada_u64 total = add_up(load_group(shape, sums, leaves, 0, false));
  levada_u32 least = 0xFFFFFFFFU;
  for (int i = LEVADA_THREAD; i < shape.batch_size; i += THREADS) {
    drawn[i] = total != 0 ? descend(shape, sums, leaves, tree_aim(shape, batch, i, total)) : 0;
    least = min(least, leaves[drawn[i]]);
  }
  least = ~block_max(~least, shared);
  for (int i = LEVADA_THREAD; i < shape.batch_size; i += THREADS) {
    indices[INDICES_HEADER_WORDS + i] = drawn[i];
    indices[INDICES_HEADER_WORDS + shape.batch_size + i] =
        power_bits(tree_weight(leaves[drawn[i]], least, tree_beta(shape, clock)));
  }
  if (LEVADA_THREAD == 0) {
    replay_advance(&counters->replay, rows, 1);
    counters->largest = largest;
    counters->clocks[turn] = clock;
    *(LEVADA_GLOBAL nn_header *)indices = replay_header(counters->replay, 0);
  }
}
