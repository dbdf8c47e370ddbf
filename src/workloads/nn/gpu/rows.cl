// Small networks of any shape. A block carries four samples through every layer of every pass, with their activations
// in shared memory, one float4 for each unit, while the weights stream by from the L2 cache.
//
// In a cluster of two, each block computes half of a wide product. Of twin networks each takes one whole, and they swap
// only at the end.

#define ROWS_AHEAD 8 // Loads that a thread keeps in flight.

// One product, forward or backward: y[column] = sum of x[k] * matrix[k][column].
typedef struct rows_op {
  levada_u64 matrix;
  int stride, depth, columns;
  int splits; // Threads that share a group of four columns, each taking every `splits`th k.
  int skip;   // Leading columns that are computed only to keep the loads aligned.
  int swap;   // Which of its launch's swaps follows, if a pair of blocks shares the product; or else -1.
  int backward, activation;
  levada_u64 extra; // Forward: the biases. Backward: the activations that the forward pass kept.
  levada_u64 keep;  // Where y is also stored, as [block][column][4]; 0 for nowhere.
  int one_copy;     // A pair keeps the activations once, and not once for each block.
} rows_op;

// What a thread loads for a product before the one before it is finished, to hide the latency.
typedef struct rows_ahead {
  float4 weights[ROWS_AHEAD];
  float extras[ROWS_EXTRAS];
} rows_ahead;

// A block computes this many groups of four columns, in this half of them.
LEVADA_FUNCTION int rows_groups(rows_op op) { return op.swap < 0 ? (op.columns + 3) / 4 : (op.columns + 7) / 8; }
LEVADA_FUNCTION int rows_half(rows_op op) { return op.swap < 0 ? 0 : LEVADA_BLOCK % 2; }

// Where this block's activations start. The optimiser step reads those of a pair's first block.
LEVADA_FUNCTION int rows_kept(rows_op op) { return (op.one_copy ? LEVADA_BLOCK & ~1 : LEVADA_BLOCK) * 4 * op.columns; }

// Whether the thread finishes an `e`th value of y.
LEVADA_FUNCTION bool rows_finishes(rows_op op, int e) {
  int share = 16 * rows_groups(op), own = LEVADA_THREAD + e * PHASE_THREADS;
  return e * PHASE_THREADS < share && own < share &&
         (op.columns % 8 == 0 || rows_half(op) * share + own < 4 * op.columns);
}

LEVADA_FUNCTION float4 rows_weights(LEVADA_GLOBAL const float *memory, rows_op op, int k) {
  int group = min(rows_half(op) * rows_groups(op) + LEVADA_THREAD % rows_groups(op), (op.columns - 1) / 4);
  return READ_FRESH(GLOBAL_FLOAT4(memory + op.matrix)[k * (op.stride / 4) + group]);
}

LEVADA_FUNCTION bool rows_active(rows_op op) {
  return op.splits * rows_groups(op) == PHASE_THREADS || LEVADA_THREAD < op.splits * rows_groups(op);
}

// Whether an active thread has work at its step `step`. Mostly known when compiling.
LEVADA_FUNCTION bool rows_has(rows_op op, int step) {
  if (step < op.depth / op.splits) return true;
  return op.depth % op.splits != 0 && step == op.depth / op.splits &&
         LEVADA_THREAD / rows_groups(op) < op.depth % op.splits;
}

LEVADA_FUNCTION void rows_fetch(LEVADA_GLOBAL const float *memory, rows_op op, rows_ahead *ahead) {
  int split = LEVADA_THREAD / rows_groups(op);
  if (rows_active(op)) {
#pragma unroll
    for (int u = 0; u < ROWS_AHEAD; u++)
      ahead->weights[u] = rows_has(op, u) ? rows_weights(memory, op, split + u * op.splits) : ZERO4;
  }
#pragma unroll
  for (int e = 0; e < ROWS_EXTRAS; e++) {
    int i = rows_half(op) * 16 * rows_groups(op) + LEVADA_THREAD + e * PHASE_THREADS;
    bool wanted = rows_finishes(op, e) && op.extra != 0;
    ahead->extras[e] = wanted ? READ_FRESH(memory[op.extra + (op.backward ? rows_kept(op) + i : i / 4)]) : 0.0f;
  }
}

LEVADA_FUNCTION float4 rows_add(float4 sum, float4 x, float weight) {
  return LEVADA_FLOAT4(fmaf(x.x, weight, sum.x), fmaf(x.y, weight, sum.y), fmaf(x.z, weight, sum.z),
                       fmaf(x.w, weight, sum.w));
}

// Leaves each split's sums in `partial`, as [split][column % 4][column / 4], padded against bank conflicts.
LEVADA_FUNCTION void rows_multiply(LEVADA_GLOBAL const float *memory, rows_op op, rows_ahead *ahead,
                                   LEVADA_LOCAL const float *x, LEVADA_LOCAL float *partial) {
  if (!rows_active(op)) return;
  int groups = rows_groups(op), split = LEVADA_THREAD / groups, steps = (op.depth + op.splits - 1) / op.splits;
  float4 a = ZERO4, b = ZERO4, c = ZERO4, d = ZERO4;
#pragma unroll 1
  for (int first = 0; first < steps; first += ROWS_AHEAD) {
#pragma unroll
    for (int u = 0; u < ROWS_AHEAD; u++) {
      if (u >= steps) continue;
      int k = split + (first + u) * op.splits, later = k + ROWS_AHEAD * op.splits;
      float4 weights = ahead->weights[u];
      if (steps > ROWS_AHEAD && rows_has(op, first + u + ROWS_AHEAD)) {
        ahead->weights[u] = rows_weights(memory, op, later);
      }
      float4 value = rows_has(op, first + u) ? LOCAL_FLOAT4(x)[k] : ZERO4;
      a = rows_add(a, value, weights.x), b = rows_add(b, value, weights.y);
      c = rows_add(c, value, weights.z), d = rows_add(d, value, weights.w);
    }
  }
  int pitch = groups + 2;
  LEVADA_LOCAL float4 *to = LOCAL_FLOAT4(partial) + split * 4 * pitch + LEVADA_THREAD % groups;
  to[0] = a, to[pitch] = b, to[2 * pitch] = c, to[3 * pitch] = d;
}

LEVADA_FUNCTION void rows_finish(LEVADA_GLOBAL float *memory, rows_op op, const rows_ahead *ahead,
                                 LEVADA_LOCAL const float *partial, LEVADA_LOCAL float *y,
                                 LEVADA_LOCAL levada_u64 *mailboxes) {
  int pitch = rows_groups(op) + 2, share = 16 * rows_groups(op), first = rows_half(op) * share;
  LEVADA_GLOBAL float *kept = memory + op.keep + rows_kept(op);
  LEVADA_BARRIER();
#pragma unroll
  for (int e = 0; e < ROWS_EXTRAS; e++) {
    int own = LEVADA_THREAD + e * PHASE_THREADS, i = first + own;
    if (!rows_finishes(op, e) || i < 4 * op.skip) continue;
    LEVADA_LOCAL const float *from = partial + (own / 4 % 4 * pitch + own / 16) * 4 + own % 4;
    float sums[4] = {0.0f, 0.0f, 0.0f, 0.0f};
#pragma unroll
    for (int split = 0; split < 32; split++)
      if (split < op.splits) sums[split % 4] += from[split * 16 * pitch];
    float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]), extra = ahead->extras[e];
    sum = op.backward ? deactivate(sum, extra, op.activation) : activate(sum + extra, op.activation);
    if (op.swap >= 0) cluster_send(mailboxes, op.swap, 1 - CLUSTER_RANK, y + i, sum);
    y[i - 4 * op.skip] = sum;
    if (op.keep != 0) kept[i] = sum;
  }
  if (op.swap >= 0) {
    int other = share - first, floats = op.columns % 8 == 0 || first != 0 ? share : 4 * op.columns - share;
    cluster_receive(mailboxes, op.swap, floats);
    for (int i = LEVADA_THREAD; op.keep != 0 && !op.one_copy && i < floats; i += PHASE_THREADS)
      kept[other + i] = y[other + i];
  }
  LEVADA_BARRIER();
}

// After two networks side by side, each block gets the other's results. They come through `buffer`, which is free.
LEVADA_FUNCTION void rows_trade(LEVADA_LOCAL const float *own, LEVADA_LOCAL float *other, int floats,
                                LEVADA_LOCAL float *buffer, LEVADA_LOCAL levada_u64 *mailboxes, int swap) {
  for (int i = LEVADA_THREAD; i < floats; i += PHASE_THREADS)
    cluster_send(mailboxes, swap, 1 - CLUSTER_RANK, buffer + i, own[i]);
  cluster_receive(mailboxes, swap, floats);
  for (int i = LEVADA_THREAD; i < floats; i += PHASE_THREADS) other[i] = buffer[i];
  LEVADA_BARRIER();
}

// The outputs of a pass that rode with one of an earlier launch.
LEVADA_FUNCTION void rows_load_outputs(LEVADA_GLOBAL const float *kept, int width, LEVADA_LOCAL float *y) {
  for (int i = LEVADA_THREAD; i < 4 * width; i += PHASE_THREADS)
    y[i] = READ_FRESH(kept[(LEVADA_BLOCK & ~1) * 4 * width + i]);
  LEVADA_BARRIER();
}
