// The optimiser step. A block takes a tile of one layer, so one launch covers all the layers. A tile has 32 inputs, and
// one or more runs of 16 outputs. A thread has two weights of each run and, in the first tile of its rows, a bias.

#define STEP_THREADS 256
#ifndef STEP_RUNS
#define STEP_RUNS 1 // The most in any tile.
#endif
#define STEP_BIAS (2 * STEP_RUNS) // Its place among a thread's parameters.

typedef struct step_model {
  levada_u64 weights, targets, means, squares, gradients;
  levada_u64 mirror, target_mirror; // The same transposed; 0 for none.
  int number, moves_target;
  float tau;
} step_model;

typedef struct step_layer {
  int first_tile, inputs, outputs, stride;
  levada_u32 weights, biases, mirror; // Within the model's blocks.
  levada_u32 x, deltas;               // As a phase keeps them: [cluster][unit][sample], with `pitch` units.
  int x_pitch, deltas_pitch;
} step_layer;

typedef struct step_thread {
  int row, column, runs; // Of the tile's corner, and its height.
  bool has[STEP_BIAS + 1];
  levada_u32 index[STEP_BIAS + 1];
  float gradient[STEP_BIAS + 1], weight[STEP_BIAS + 1], target[STEP_BIAS + 1], mean[STEP_BIAS + 1],
      square[STEP_BIAS + 1];
  float step, root;
  bool halted;
} step_thread;

LEVADA_FUNCTION void step_locate(step_layer layer, int tile, int runs, step_thread *self) {
  int across = max((layer.inputs + 31) / 32, 1);
  tile -= layer.first_tile;
  self->runs = runs;
  self->row = tile / across * 16 * runs;
  self->column = tile % across * 32;
#pragma unroll
  for (int e = 0; e < STEP_BIAS; e++) {
    int row = self->row + LEVADA_THREAD / 32 + 8 * e, column = self->column + LEVADA_THREAD % 32;
    self->gradient[e] = 0.0f;
    self->has[e] = e < 2 * runs && row < layer.outputs && column < layer.inputs;
    self->index[e] = layer.weights + (levada_u32)row * layer.stride + column;
  }
  self->has[STEP_BIAS] = self->column == 0 && LEVADA_THREAD < 16 * runs && self->row + LEVADA_THREAD < layer.outputs;
  self->index[STEP_BIAS] = layer.biases + self->row + LEVADA_THREAD;
  SETTLE("+r", self->row);
  SETTLE("+r", self->column);
}

// A parameter in one of its model's blocks. A small learner's places fit 32 bits, which saves instructions.
#ifdef PHASE_SAMPLES
#define STEP_AT(block, e) memory[(levada_u32)model.block + self->index[e]]
#else
#define STEP_AT(block, e) memory[model.block + self->index[e]]
#endif

LEVADA_FUNCTION void step_load_state(LEVADA_GLOBAL const float *memory, step_model model, step_thread *self) {
#pragma unroll
  for (int e = 0; e <= STEP_BIAS; e++) {
    self->weight[e] = self->has[e] ? READ_FRESH(STEP_AT(weights, e)) : 0.0f;
    self->mean[e] = self->has[e] ? READ_FRESH(STEP_AT(means, e)) : 0.0f;
    self->square[e] = self->has[e] ? READ_FRESH(STEP_AT(squares, e)) : 0.0f;
    self->target[e] = self->has[e] && model.moves_target ? READ_FRESH(STEP_AT(targets, e)) : 0.0f;
  }
}

LEVADA_FUNCTION void step_load_status(LEVADA_GLOBAL const float *memory, nn_schedule schedule, levada_u64 period,
                                      step_thread *self) {
  nn_update update = period == 1 ? STATUS->current : nn_update_at_period(STATUS->current, schedule, period);
  self->step = update.step, self->root = update.root, self->halted = STATUS->failure != 0 || !DUE(period);
}

LEVADA_FUNCTION void step_load_gradient(LEVADA_GLOBAL const float *memory, step_model model, step_thread *self) {
#pragma unroll
  for (int e = 0; e <= STEP_BIAS; e++) self->gradient[e] = self->has[e] ? STEP_AT(gradients, e) : 0.0f;
}

LEVADA_FUNCTION void step_store_gradient(LEVADA_GLOBAL float *memory, step_model model, const step_thread *self) {
#pragma unroll
  for (int e = 0; e <= STEP_BIAS; e++)
    if (self->has[e]) STEP_AT(gradients, e) = self->gradient[e];
}

// The sum over the block, for every thread. `shared` has STEP_THREADS + 32 floats.
LEVADA_FUNCTION float step_block_sum(float value, LEVADA_LOCAL float *shared) {
  shared[LEVADA_THREAD] = value;
  LEVADA_BARRIER();
  if (LEVADA_THREAD < 32) {
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < STEP_THREADS; i += 32) sum += shared[i + LEVADA_THREAD];
    shared[STEP_THREADS + LEVADA_THREAD] = sum;
  }
  LEVADA_BARRIER();
  float total = 0.0f;
#pragma unroll
  for (int i = 0; i < 8; i++) total += sum4(LOCAL_FLOAT4(shared + STEP_THREADS)[i]);
  return total;
}

LEVADA_FUNCTION float step_list_sum(LEVADA_GLOBAL const float *values, int count, LEVADA_LOCAL float *shared) {
  float sum = 0.0f;
#pragma unroll 8
  for (int i = LEVADA_THREAD; i < count; i += STEP_THREADS) sum += values[i];
  return step_block_sum(sum, shared);
}

LEVADA_FUNCTION void step_store_squares(LEVADA_GLOBAL float *squares, const step_thread *self,
                                        LEVADA_LOCAL float *shared) {
  float sum = 0.0f;
#pragma unroll
  for (int e = 0; e <= STEP_BIAS; e++) sum += self->has[e] ? self->gradient[e] * self->gradient[e] : 0.0f;
  sum = step_block_sum(sum, shared);
  if (LEVADA_THREAD == 0) squares[LEVADA_BLOCK] = sum;
}

// Not finite, so that step_apply refuses every parameter, when the norm is not.
LEVADA_FUNCTION float step_clip_scale(float squares, float max_norm) {
  return isfinite(squares) ? nn_clip_scale(squares, max_norm) : squares;
}

LEVADA_FUNCTION void step_apply(LEVADA_GLOBAL float *memory, step_model model, step_thread *self, float scale) {
  bool refused = false, moves[STEP_BIAS + 1];
#pragma unroll
  for (int e = 0; e <= STEP_BIAS; e++) {
    float g = self->gradient[e] * scale;
    bool wanted = self->has[e] && !self->halted, finite = isfinite(g * g);
    refused |= wanted && !finite;
    moves[e] = wanted && finite;
    self->mean[e] = fmaf(self->mean[e], NN_KEEP_MEAN, g * NN_TAKE_MEAN);
    self->square[e] = fmaf(self->square[e], NN_KEEP_SQUARE, g * NN_TAKE_SQUARE * g);
    float move = quick_divide(self->mean[e], fmaf(quick_sqrt(self->square[e]), self->root, NN_EPSILON));
    float weight = fmaf(move, -self->step, self->weight[e]);
    float target = fmaf(weight, model.tau, self->target[e] * (1.0f - model.tau));
    if (e == STEP_BIAS || STEP_RUNS == 1 || e < 2 * self->runs)
      SETTLE("+f", weight); // Or each parameter would wait for the one before it, in a branch of its own.
    self->weight[e] = moves[e] ? weight : self->weight[e];
    self->target[e] = moves[e] ? target : self->target[e];
  }
#pragma unroll
  for (int e = 0; e <= STEP_BIAS; e++) {
    if (!moves[e]) continue;
    STEP_AT(means, e) = self->mean[e];
    STEP_AT(squares, e) = self->square[e];
    STEP_AT(weights, e) = self->weight[e];
    if (model.moves_target) STEP_AT(targets, e) = self->target[e];
  }
  if (refused)
    nn_record_failure(STATUS, NN_GRADIENT_FAILED + model.number, STATUS->current.number, STATUS->current.clock);
}

// Turns the tile in shared memory, so that the mirrors are written in whole sectors.
#define STEP_PITCH (16 * STEP_RUNS + 1)
#define STEP_TURNED (2 * 32 * STEP_PITCH)
LEVADA_FUNCTION void step_mirror(LEVADA_GLOBAL float *memory, step_model model, step_layer layer,
                                 const step_thread *self, LEVADA_LOCAL float *turned) {
  bool both = model.moves_target && model.target_mirror != 0;
#pragma unroll
  for (int e = 0; e < STEP_BIAS; e++) {
    int place = LEVADA_THREAD % 32 * STEP_PITCH + LEVADA_THREAD / 32 + 8 * e;
    if (e < 2 * self->runs) turned[place] = self->weight[e];
    if (e < 2 * self->runs && both) turned[STEP_TURNED / 2 + place] = self->target[e];
  }
  LEVADA_BARRIER();
#pragma unroll
  for (int e = 0; e < STEP_BIAS; e++) {
    int row = LEVADA_THREAD % 16 + e / 2 * 16, column = LEVADA_THREAD / 16 + e % 2 * 16;
    if (e >= 2 * self->runs || self->row + row >= layer.outputs || self->column + column >= layer.inputs) continue;
    levada_u32 index = layer.mirror + (self->column + column) * ((layer.outputs + 3) / 4 * 4) + self->row + row;
    memory[model.mirror + index] = turned[column * STEP_PITCH + row];
    if (both) memory[model.target_mirror + index] = turned[STEP_TURNED / 2 + column * STEP_PITCH + row];
  }
}

LEVADA_FUNCTION void step_add_loss(LEVADA_GLOBAL float *memory, levada_u64 losses, int loss, levada_u64 period) {
  float sum = 0.0f, before = STATUS->loss_sums[loss][LEVADA_THREAD];
#pragma unroll 16
  for (int i = 0; i < BATCH_SIZE; i += NN_LOSS_LANES)
    sum += i + LEVADA_THREAD < BATCH_SIZE ? memory[losses + i + LEVADA_THREAD] : 0.0f;
  if (STATUS->failure == 0 && DUE(period)) STATUS->loss_sums[loss][LEVADA_THREAD] = before + sum / BATCH_SIZE;
}

LEVADA_FUNCTION void step_follow(LEVADA_GLOBAL float *targets, LEVADA_GLOBAL const float *weights, levada_u64 count,
                                 float share) {
  LEVADA_FOR_EACH (i, count) targets[i] = targets[i] * (1.0f - share) + weights[i] * share;
}
