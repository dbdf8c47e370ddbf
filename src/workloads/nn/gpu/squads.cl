// Small ReLU networks with two hidden layers, on clusters and matrix units. Forward or backward, a pass through one is
// a thin product, a wide one and a thin one. A cluster takes it for 16 samples, with a single swap:
//
// 1. Every block computes all of the first product. A warp's 32 units stay in its registers.
// 2. A block computes its own tiles of the wide product: each warp sums over its 32 units, and then one adds up a tile.
// 3. That warp sums the last product over its tile. The block adds those up and sends them to all, who add the blocks'.
//
// Twin networks each take half of the cluster, so that the first product and the swap are paid once for both.
//
// The rows of tf32.cl are the samples, of which a thread has two that lie side by side. A tile is 8 units.

#define SQUAD_WARP (op.thread / 32)
#define SQUAD_LANE (op.thread % 32)
#define SQUAD_EIGHTH (op.thread % 32 / 4) // The thread's column of weights, and its pair of samples.
#define SQUAD_QUARTER (op.thread % 4)     // Its part of the depth, and its pair of the sums' columns.
#define SQUAD_MASKS 40                    // No fewer than the tiles of a cluster.

// y[column] = sum of x[k] * matrix[column][k].
typedef struct squad_layer {
  levada_u64 matrix;
  int stride, depth, columns;
  levada_u64 keep; // Where y is also stored, as [cluster][column][16]; 0 for nowhere.
} squad_layer;

typedef struct squad_op {
  squad_layer first, wide, last; // All zeros for none. The last has no columns if only the weights' gradient is wanted.
  int blocks, tiles;             // The blocks that share the wide product, and the tiles of each.
  int backward;
  int masks;           // Which of them this pass writes, or reads going back; or else -1.
  int inputs, outputs; // Their places in the fields.
  int turn, swap;      // How many passes of the launch come before it, and how many swaps.
  int thread;          // Read afresh for each pass, or the compiler would spill all that it has worked out from it.
} squad_op;

typedef struct squad_shared {
  float wide[8 * SQUAD_TILES * 256], first[SQUAD_FIRST]; // Weights, which are copied while the pass before ends.
  float4 partial[SQUAD_TILES][8][32];
  float ends[8][SQUAD_ENDS][16];
  float inbox[2][CLUSTER_BLOCKS][SQUAD_ENDS][16];
  uint4 masks[SQUAD_MODELS][2][SQUAD_MASKS]; // For each hidden layer and tile, a bit for each sum that was positive.
} squad_shared;
static_assert(sizeof(squad_shared) == SQUAD_SHARED_BYTES);

// Two tiles interleave their units, so that the four sums of a thread meet four weights that lie side by side.
LEVADA_FUNCTION int squad_unit(int tile, int column) {
  return tile / 2 * 16 + column / 2 * 4 + tile % 2 * 2 + column % 2;
}

LEVADA_FUNCTION int squad_own_tile(squad_op op, int slot) { return CLUSTER_RANK % op.blocks * op.tiles + slot; }

// So many of a block's tiles are finished by each of its first warps.
LEVADA_FUNCTION int squad_each(squad_op op) { return (op.tiles + 7) / 8; }

// Past a row's end these read other weights, which are finite, and meet zeros. Sums past the last column are dropped.
LEVADA_FUNCTION int squad_place(squad_layer layer, int column, int k, int count) {
  return column * layer.stride + min(k, layer.stride - count);
}

// After the weights, as network.c has it.
LEVADA_FUNCTION int squad_bias_place(squad_layer layer) { return (layer.columns * layer.stride + 15) / 16 * 16; }

LEVADA_FUNCTION float2 squad_biases(const float *memory, squad_layer layer, int column) {
  int place = squad_bias_place(layer) + min(column, (layer.columns - 1) / 2 * 2);
  return READ_FRESH(*(const float2 *)(memory + layer.matrix + place));
}

#define SQUAD_FETCHES (LEVADA_THREAD == PHASE_THREADS - 64)

// Starts to copy a pass's weights: the first layer's with their biases, and this block's of the wide one. All
// blocks must be past their latest first product.
LEVADA_FUNCTION void squad_fetch(const float *memory, squad_op op, squad_shared *shared, levada_u64 *mailboxes) {
  if (op.first.columns == 0 || !SQUAD_FETCHES) return;
  int floats = op.first.columns * op.first.stride;
  if (!op.backward) floats = squad_bias_place(op.first) + (op.first.columns + 3) / 4 * 4;
  cluster_copy_together(mailboxes + 2, shared->first, memory + op.first.matrix, floats, op.blocks);
  int column = 8 * squad_own_tile(op, 0), columns = max(min(op.wide.columns - column, 8 * op.tiles), 0);
  cluster_copy(mailboxes + 3, shared->wide, memory + op.wide.matrix + column * op.wide.stride,
               columns * op.wide.stride);
}

LEVADA_FUNCTION void squad_multiply(tf32_sums *sums, tf32_rows rows, float first, float second) {
  tf32_multiply(sums, rows, tf32_split_finite(first), tf32_split_finite(second));
}

LEVADA_FUNCTION float squad_gate(float sum, bool real, squad_op op, unsigned mask) {
  if (op.backward) return real && (mask & 1u << SQUAD_LANE) ? sum : 0.0f;
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(sum));
  return real ? sum : 0.0f;
}

// The ReLU of hidden layer `hidden`, or its gradient.
LEVADA_FUNCTION tf32_sums squad_rectify(tf32_sums sums, squad_op op, squad_layer layer, int hidden, int tile,
                                        const squad_shared *shared) {
  uint4 mask = op.backward ? shared->masks[op.masks][hidden][tile] : uint4{};
  int unit = squad_unit(tile, 2 * SQUAD_QUARTER);
  bool even = unit < layer.columns, odd = layer.columns % 2 ? unit + 1 < layer.columns : even;
  return {{squad_gate(sums.upper.x, even, op, mask.x), squad_gate(sums.upper.y, odd, op, mask.y)},
          {squad_gate(sums.lower.x, even, op, mask.z), squad_gate(sums.lower.y, odd, op, mask.w)}};
}

LEVADA_FUNCTION uint4 squad_mask_of(tf32_sums y) {
  return {__ballot_sync(~0u, y.upper.x > 0.0f), __ballot_sync(~0u, y.upper.y > 0.0f),
          __ballot_sync(~0u, y.lower.x > 0.0f), __ballot_sync(~0u, y.lower.y > 0.0f)};
}

// Stores the thread's two columns, from `column` on, in a [columns][16].
LEVADA_FUNCTION void squad_store(squad_op op, float *to, int column, int columns, tf32_sums y) {
  float2 *place = (float2 *)(to + 16 * column) + SQUAD_EIGHTH;
  if (column < columns) place[0] = make_float2(y.upper.x, y.lower.x);
  if (column + 1 < columns) place[8] = make_float2(y.upper.y, y.lower.y);
}

LEVADA_FUNCTION void squad_keep(float *memory, squad_op op, squad_layer layer, int tile, tf32_sums y) {
  if (layer.keep == 0) return;
  squad_store(op, memory + layer.keep + CLUSTER_NUMBER * 16 * layer.columns, squad_unit(tile, 2 * SQUAD_QUARTER),
              layer.columns, y);
}

LEVADA_FUNCTION tf32_rows squad_inputs(squad_op op, const float *fields, int k) {
  const float *from = fields + (op.inputs + 2 * SQUAD_QUARTER) * PHASE_PITCH + 2 * SQUAD_EIGHTH;
  float2 x[2];
#pragma unroll
  for (int e = 0; e < 2; e++)
    x[e] = k + 2 * SQUAD_QUARTER + e < op.first.depth ? *(const float2 *)(from + (k + e) * PHASE_PITCH) : float2{};
  return tf32_rows_of(make_float2(x[0].x, x[1].x), make_float2(x[0].y, x[1].y));
}

// Rows are found from the thread's first one, so that the rest of each address is a constant.
LEVADA_FUNCTION void squad_first(squad_op op, const float *fields, const squad_shared *shared, tf32_rows hidden[4]) {
  const float *biases = shared->first + squad_bias_place(op.first) + squad_unit(4 * SQUAD_WARP, 2 * SQUAD_QUARTER);
  const float *row = shared->first + squad_unit(4 * SQUAD_WARP, SQUAD_EIGHTH) * op.first.stride + 2 * SQUAD_QUARTER;
  tf32_sums sums[4] = {};
#pragma unroll
  for (int i = 0; i < 4 && !op.backward; i++)
    sums[i].upper = sums[i].lower = *(const float2 *)(biases + squad_unit(i, 0));
#pragma unroll
  for (int k = 0; k < op.first.depth; k += 8) {
    tf32_rows x = squad_inputs(op, fields, k);
    const float *from = row + (k + 8 <= op.first.stride || SQUAD_QUARTER < 2 ? k : k - 4);
#pragma unroll
    for (int i = 0; i < 4; i++) {
      float2 w = *(const float2 *)(from + squad_unit(i, 0) * op.first.stride);
      squad_multiply(sums + i, x, w.x, w.y);
    }
  }
#pragma unroll
  for (int i = 0; i < 4; i++) {
    tf32_sums y = squad_rectify(sums[i], op, op.first, op.backward, 4 * SQUAD_WARP + i, shared);
    hidden[i] = tf32_rows_of(y.upper, y.lower);
  }
}

// Neighbouring columns would read the same banks, unless they start with different halves of the depth. Putting those
// back in order costs an instruction for each weight, which pays only while each makes a single product.
#ifdef ROUNDS
#define SQUAD_SKEW (SQUAD_EIGHTH % 2)
LEVADA_FUNCTION float squad_pick(int skew, float skewed, float plain) {
  float result;
  asm("lop3.b32 %0, %1, %2, %3, 0xCA;" : "=f"(result) : "r"(-skew), "f"(skewed), "f"(plain));
  return result;
}
#else
#define SQUAD_SKEW 0
#define squad_pick(skew, skewed, plain) (plain)
#endif

#define SQUAD_RUN 3 // Tiles whose sums are in registers at once.

LEVADA_FUNCTION void squad_wide(squad_op op, squad_shared *shared, const tf32_rows hidden[4]) {
  int skew = SQUAD_SKEW, k = 32 * SQUAD_WARP + 4 * SQUAD_QUARTER;
  const float *row = shared->wide + squad_place(op.wide, squad_unit(0, SQUAD_EIGHTH), k + 16 * skew, 4);
  const float *other = shared->wide + squad_place(op.wide, squad_unit(0, SQUAD_EIGHTH), k + 16 - 16 * skew, 4);
  float4 *to = &shared->partial[0][SQUAD_WARP][SQUAD_LANE];
#pragma unroll
  for (int first = 0; first < op.tiles; first += SQUAD_RUN) {
    tf32_sums sums[SQUAD_RUN] = {};
#pragma unroll
    for (int i = 0; i < SQUAD_RUN && first + i < op.tiles; i++) {
      int offset = squad_unit(first + i, 0) * op.wide.stride;
      float4 a = *LOCAL_FLOAT4(row + offset), b = *LOCAL_FLOAT4(other + offset);
      squad_multiply(sums + i, hidden[0], squad_pick(skew, b.x, a.x), squad_pick(skew, b.y, a.y));
      squad_multiply(sums + i, hidden[1], squad_pick(skew, b.z, a.z), squad_pick(skew, b.w, a.w));
      squad_multiply(sums + i, hidden[2], squad_pick(skew, a.x, b.x), squad_pick(skew, a.y, b.y));
      squad_multiply(sums + i, hidden[3], squad_pick(skew, a.z, b.z), squad_pick(skew, a.w, b.w));
    }
#pragma unroll
    for (int i = 0; i < SQUAD_RUN && first + i < op.tiles; i++)
      to[(first + i) * PHASE_THREADS] = make_float4(sums[i].upper.x, sums[i].upper.y, sums[i].lower.x, sums[i].lower.y);
    __syncwarp(); // Or the compiler would start the next run's too, and spill.
  }
}

// The little that a warp needs to finish its tiles. The first tile's sums start from the last layer's biases.
typedef struct squad_ending {
  float2 biases[2], last[2][(SQUAD_ENDS + 7) / 8], last_biases[(SQUAD_ENDS + 7) / 8];
} squad_ending;

LEVADA_FUNCTION squad_ending squad_fetch_ending(const float *memory, squad_op op) {
  squad_ending ending = {};
#pragma unroll
  for (int e = 0; e < squad_each(op); e++) {
    int tile = squad_own_tile(op, SQUAD_WARP * squad_each(op) + e), unit = squad_unit(tile, 2 * SQUAD_QUARTER);
    if (!op.backward) ending.biases[e] = squad_biases(memory, op.wide, unit);
#pragma unroll
    for (int i = 0; 8 * i < op.last.columns; i++) {
      int column = min(8 * i + SQUAD_EIGHTH, op.last.columns - 1);
      ending.last[e][i] =
          READ_FRESH(*(const float2 *)(memory + op.last.matrix + squad_place(op.last, column, unit, 2)));
      if (e == 0 && tile == 0 && !op.backward)
        ending.last_biases[i] = squad_biases(memory, op.last, 8 * i + 2 * SQUAD_QUARTER);
    }
  }
  return ending;
}

LEVADA_FUNCTION float4 squad_add(float4 a, float4 b) { return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w); }

LEVADA_FUNCTION void squad_finish(squad_op op, squad_ending ending, squad_shared *shared, tf32_sums y[2]) {
  int slot = SQUAD_WARP * squad_each(op), tile = squad_own_tile(op, slot);
#pragma unroll
  for (int e = 0; e < squad_each(op); e++) {
    float4 sum = make_float4(ending.biases[e].x, ending.biases[e].y, ending.biases[e].x, ending.biases[e].y);
#pragma unroll
    for (int warp = 0; 32 * warp < op.wide.depth; warp++)
      sum = squad_add(sum, shared->partial[slot + e][warp][SQUAD_LANE]);
    y[e] = squad_rectify({{sum.x, sum.y}, {sum.z, sum.w}}, op, op.wide, !op.backward, tile + e, shared);
  }
#pragma unroll
  for (int i = 0; 8 * i < op.last.columns; i++) {
    tf32_sums sums = {ending.last_biases[i], ending.last_biases[i]};
#pragma unroll
    for (int e = 0; e < squad_each(op); e++)
      squad_multiply(&sums, tf32_rows_of(y[e].upper, y[e].lower), ending.last[e][i].x, ending.last[e][i].y);
    squad_store(op, shared->ends[SQUAD_WARP][0], 8 * i + 2 * SQUAD_QUARTER, op.last.columns, sums);
  }
}

// The masks and values that the backward pass and the step need.
LEVADA_FUNCTION void squad_remember_first(float *memory, squad_op op, const tf32_rows hidden[4], squad_shared *shared) {
#pragma unroll
  for (int pair = 0; pair < 4; pair += 2) {
    if (op.masks < 0 || (unsigned)(4 * SQUAD_WARP + pair - squad_own_tile(op, 0)) >= op.tiles) continue;
#pragma unroll
    for (int i = pair; i < pair + 2; i++) {
      const tf32_parts *parts = hidden[i].parts;
      tf32_sums y = {{tf32_value(parts[0]), tf32_value(parts[2])}, {tf32_value(parts[1]), tf32_value(parts[3])}};
      if (!op.backward) {
        uint4 mask = squad_mask_of(y);
        if (SQUAD_LANE == 0) shared->masks[op.masks][0][4 * SQUAD_WARP + i] = mask;
      }
      squad_keep(memory, op, op.first, 4 * SQUAD_WARP + i, y);
    }
  }
}

LEVADA_FUNCTION void squad_remember_wide(float *memory, squad_op op, const tf32_sums y[2], squad_shared *shared,
                                         levada_u64 *mailboxes) {
#pragma unroll
  for (int e = 0; e < squad_each(op); e++) {
    int tile = squad_own_tile(op, SQUAD_WARP * squad_each(op) + e);
    if (op.masks >= 0 && !op.backward) {
      uint4 mask = squad_mask_of(y[e]);
      int rank = CLUSTER_RANK / op.blocks * op.blocks + SQUAD_LANE;
      if (SQUAD_LANE < op.blocks) cluster_send4(mailboxes, op.swap, rank, &shared->masks[op.masks][1][tile], mask);
    }
    squad_keep(memory, op, op.wide, tile, y[e]);
  }
}

LEVADA_FUNCTION void squad_send(squad_op op, squad_shared *shared, levada_u64 *mailboxes) {
  int count = 4 * op.last.columns;
#pragma unroll
  for (int first = 0; first < count * CLUSTER_BLOCKS; first += PHASE_THREADS) {
    unsigned own = first + PHASE_THREADS - 1 - op.thread, i = own % count, rank = own / count;
    if (rank >= CLUSTER_BLOCKS) continue;
    float4 sum = LOCAL_FLOAT4(shared->ends[0])[i];
#pragma unroll
    for (int warp = 1; warp < op.tiles / squad_each(op); warp++)
      sum = squad_add(sum, LOCAL_FLOAT4(shared->ends[warp])[i]);
    cluster_send4(mailboxes, op.swap, rank, LOCAL_FLOAT4(shared->inbox[op.swap % 2][CLUSTER_RANK]) + i,
                  {__float_as_uint(sum.x), __float_as_uint(sum.y), __float_as_uint(sum.z), __float_as_uint(sum.w)});
  }
}

// Twins' results follow each other in the fields.
LEVADA_FUNCTION void squad_receive(squad_op op, float *fields, squad_shared *shared, levada_u64 *mailboxes) {
  int count = 16 * op.last.columns, all = CLUSTER_BLOCKS / op.blocks * count;
  int masks = op.masks >= 0 && !op.backward ? op.blocks * op.tiles : 0;
  cluster_receive(mailboxes, op.swap, CLUSTER_BLOCKS * count + 4 * masks);
#pragma unroll
  for (int first = 0; first < all; first += PHASE_THREADS) {
    int i = first + op.thread;
    if (i >= all) continue;
    const float *from = shared->inbox[op.swap % 2][i / count * op.blocks][0] + i % count;
    float sum = from[0];
#pragma unroll
    for (int rank = 1; rank < op.blocks; rank++) sum += from[rank * SQUAD_ENDS * 16];
    fields[op.outputs * PHASE_PITCH + phase_place(i)] = sum;
  }
}

// Runs `op`, whose weights are on their way, and fetches those of `next`. If the launch `joins` between the two, only
// the thread that fetches waits for that here.
LEVADA_FUNCTION void squad_run(float *memory, squad_op op, squad_op next, bool joins, float *fields,
                               squad_shared *shared, levada_u64 *mailboxes) {
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(op.thread));
  ASSUME((unsigned)op.thread < PHASE_THREADS);
  squad_ending ending = squad_fetch_ending(memory, op);
  bool swaps = op.last.columns != 0, finishes = SQUAD_WARP < op.tiles / squad_each(op);
  tf32_rows hidden[4];
  tf32_sums y[2];
  cluster_await(mailboxes + 2, op.turn);
  squad_first(op, fields, shared, hidden);
  if (next.first.columns != 0) cluster_arrive();
  cluster_await(mailboxes + 3, op.turn);
  squad_wide(op, shared, hidden);
  LEVADA_BARRIER();
  if (next.first.columns != 0) cluster_meet();
  if (joins && SQUAD_FETCHES) AWAIT_LAST();
  squad_fetch(memory, next, shared, mailboxes);
  if (finishes) squad_finish(op, ending, shared, y);
  if (swaps) LEVADA_BARRIER();
  if (swaps) squad_send(op, shared, mailboxes);
  if (finishes) squad_remember_wide(memory, op, y, shared, mailboxes);
  squad_remember_first(memory, op, hidden, shared);
  if (swaps) squad_receive(op, fields, shared, mailboxes);
  LEVADA_BARRIER();
}

// The forward pass of plain parameters.
LEVADA_FUNCTION void squad_copy(const float *parameters, int count, float *y) {
  for (int i = LEVADA_THREAD; i < 16 * count; i += PHASE_THREADS) y[phase_place(i)] = READ_FRESH(parameters[i / 16]);
  LEVADA_BARRIER();
}
