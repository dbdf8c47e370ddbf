// The optimiser step. A block takes a tile of STEP_ROWS outputs by 32 inputs of one layer, so one launch covers all the
// layers. A thread has three parameters at most: two weights and, in the first tile of its rows, a bias.

#define STEP_ROWS 16
#define STEP_THREADS (16 * STEP_ROWS)

typedef struct step_model {
  levada_u64 weights, targets, means, squares, gradients;
  levada_u64 mirror, target_mirror; // The same transposed; 0 for none.
  int number, moves_target;
  float tau;
} step_model;

typedef struct step_layer {
  int first_tile, inputs, outputs, stride;
  levada_u32 weights, biases, mirror; // Within the model's blocks.
  levada_u32 x, deltas;               // As rows.cl keeps them: [group][unit][4], with `pitch` units in a group.
  int x_pitch, deltas_pitch;
} step_layer;

typedef struct step_thread {
  int row, column; // Of the tile's corner.
  bool has[3];
  levada_u32 index[3];
  float gradient[3], weight[3], target[3], mean[3], square[3];
  float step, root;
  bool halted;
} step_thread;

LEVADA_FUNCTION void step_locate(step_layer layer, int tile, step_thread *self) {
  int across = max((layer.inputs + 31) / 32, 1);
  tile -= layer.first_tile;
  self->row = tile / across * STEP_ROWS;
  self->column = tile % across * 32;
#pragma unroll
  for (int e = 0; e < 2; e++) {
    int row = self->row + LEVADA_THREAD / 32 + e * (STEP_ROWS / 2), column = self->column + LEVADA_THREAD % 32;
    self->has[e] = row < layer.outputs && column < layer.inputs;
    self->index[e] = layer.weights + (levada_u32)row * layer.stride + column;
  }
  self->has[2] = self->column == 0 && LEVADA_THREAD < STEP_ROWS && self->row + LEVADA_THREAD < layer.outputs;
  self->index[2] = layer.biases + self->row + LEVADA_THREAD;
}

LEVADA_FUNCTION void step_load_state(LEVADA_GLOBAL const float *memory, step_model model, step_thread *self) {
#pragma unroll
  for (int e = 0; e < 3; e++) {
    self->weight[e] = self->has[e] ? READ_FRESH(memory[model.weights + self->index[e]]) : 0.0f;
    self->mean[e] = self->has[e] ? READ_FRESH(memory[model.means + self->index[e]]) : 0.0f;
    self->square[e] = self->has[e] ? READ_FRESH(memory[model.squares + self->index[e]]) : 0.0f;
    self->target[e] = self->has[e] && model.moves_target ? READ_FRESH(memory[model.targets + self->index[e]]) : 0.0f;
  }
}

LEVADA_FUNCTION void step_load_status(LEVADA_GLOBAL const float *memory, nn_schedule schedule, levada_u64 period,
                                      step_thread *self) {
  nn_update update = period == 1 ? STATUS->current : nn_update_at_period(STATUS->current, schedule, period);
  self->step = update.step, self->root = update.root, self->halted = STATUS->failure != 0 || !DUE(period);
}

LEVADA_FUNCTION void step_load_gradient(LEVADA_GLOBAL const float *memory, step_model model, step_thread *self) {
#pragma unroll
  for (int e = 0; e < 3; e++) self->gradient[e] = self->has[e] ? memory[model.gradients + self->index[e]] : 0.0f;
}

LEVADA_FUNCTION void step_store_gradient(LEVADA_GLOBAL float *memory, step_model model, const step_thread *self) {
#pragma unroll
  for (int e = 0; e < 3; e++)
    if (self->has[e]) memory[model.gradients + self->index[e]] = self->gradient[e];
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
  for (int e = 0; e < 3; e++) sum += self->has[e] ? self->gradient[e] * self->gradient[e] : 0.0f;
  sum = step_block_sum(sum, shared);
  if (LEVADA_THREAD == 0) squares[LEVADA_BLOCK] = sum;
}

// Not finite, so that step_apply refuses every parameter, when the norm is not.
LEVADA_FUNCTION float step_clip_scale(float squares, float max_norm) {
  return isfinite(squares) ? nn_clip_scale(squares, max_norm) : squares;
}

LEVADA_FUNCTION void step_apply(LEVADA_GLOBAL float *memory, step_model model, step_thread *self, float scale) {
  bool refused = false;
#pragma unroll
  for (int e = 0; e < 3; e++) {
    float g = self->gradient[e] * scale;
    bool wanted = self->has[e] && !self->halted, finite = isfinite(g * g);
    refused |= wanted && !finite;
    if (!wanted || !finite) continue;
    float mean = fmaf(self->mean[e], NN_KEEP_MEAN, g * NN_TAKE_MEAN);
    float square = fmaf(self->square[e], NN_KEEP_SQUARE, g * NN_TAKE_SQUARE * g);
    float move = quick_divide(mean, fmaf(quick_sqrt(square), self->root, NN_EPSILON));
    self->weight[e] = fmaf(move, -self->step, self->weight[e]);
    self->target[e] = fmaf(self->weight[e], model.tau, self->target[e] * (1.0f - model.tau));
    memory[model.means + self->index[e]] = mean;
    memory[model.squares + self->index[e]] = square;
    memory[model.weights + self->index[e]] = self->weight[e];
    if (model.moves_target) memory[model.targets + self->index[e]] = self->target[e];
  }
  if (refused)
    nn_record_failure(STATUS, NN_GRADIENT_FAILED + model.number, STATUS->current.number, STATUS->current.clock);
}

// Turns the tile in shared memory, so that the mirrors are written in whole sectors.
#define STEP_TURNED (2 * 32 * (STEP_ROWS + 1))
LEVADA_FUNCTION void step_mirror(LEVADA_GLOBAL float *memory, step_model model, step_layer layer,
                                 const step_thread *self, LEVADA_LOCAL float *turned) {
  bool both = model.moves_target && model.target_mirror != 0;
#pragma unroll
  for (int e = 0; e < 2; e++) {
    int place = LEVADA_THREAD % 32 * (STEP_ROWS + 1) + LEVADA_THREAD / 32 + e * (STEP_ROWS / 2);
    turned[place] = self->weight[e];
    if (both) turned[STEP_TURNED / 2 + place] = self->target[e];
  }
  LEVADA_BARRIER();
#pragma unroll
  for (int e = 0; e < 2; e++) {
    int row = LEVADA_THREAD % STEP_ROWS, column = LEVADA_THREAD / STEP_ROWS + 16 * e,
        place = column * (STEP_ROWS + 1) + row;
    if (self->row + row >= layer.outputs || self->column + column >= layer.inputs) continue;
    levada_u32 index = layer.mirror + (self->column + column) * ((layer.outputs + 3) / 4 * 4) + self->row + row;
    memory[model.mirror + index] = turned[place];
    if (both) memory[model.target_mirror + index] = turned[STEP_TURNED / 2 + place];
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
