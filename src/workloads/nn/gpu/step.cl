// The optimiser step. A block takes a tile of STEP_ROWS outputs by 32 inputs of one layer, so one launch covers all the
// layers. A thread has three parameters at most: two weights and, in the first tile of its rows, a bias.

#define STEP_THREADS (16 * STEP_ROWS)
#define STEP_CHUNK 32 // Groups of four samples that are in shared memory at once.
#define STEP_SHARED                                                                                                    \
  (8 * STEP_ROWS * 40 + STEP_THREADS > STEP_CHUNK * (32 + STEP_ROWS) * 4 ? 8 * STEP_ROWS * 40 + STEP_THREADS           \
                                                                         : STEP_CHUNK * (32 + STEP_ROWS) * 4)

typedef struct step_model {
  levada_u64 weights, targets, means, squares, gradients;
  levada_u64 mirror, target_mirror; // Transposed weights, which rows.cl reads going forward; 0 when there are none.
  int number, moves_target;
} step_model;

typedef struct step_layer {
  int first_tile, inputs, outputs, stride;
  levada_u64 weights, biases, mirror; // Within the model's blocks.
  levada_u64 x, deltas;               // As rows.cl keeps them: [group][unit][4], with `pitch` units in a group.
  int x_pitch, deltas_pitch;
} step_layer;

typedef struct step_thread {
  int row, column; // Of the tile's corner.
  bool has[3];
  levada_u64 index[3];
  float gradient[3], weight[3], target[3], mean[3], square[3];
  float step, root;
  bool failed;
} step_thread;

LEVADA_FUNCTION void step_locate(step_layer layer, step_thread *self) {
  int tile = LEVADA_BLOCK - layer.first_tile, across = (layer.inputs + 31) / 32;
  self->row = tile / across * STEP_ROWS;
  self->column = tile % across * 32;
#pragma unroll
  for (int e = 0; e < 2; e++) {
    int row = self->row + LEVADA_THREAD / 32 + e * (STEP_ROWS / 2), column = self->column + LEVADA_THREAD % 32;
    self->has[e] = row < layer.outputs && column < layer.inputs;
    self->index[e] = layer.weights + (levada_u64)row * layer.stride + column;
  }
  self->has[2] = self->column == 0 && LEVADA_THREAD < STEP_ROWS && self->row + LEVADA_THREAD < layer.outputs;
  self->index[2] = layer.biases + self->row + LEVADA_THREAD;
}

LEVADA_FUNCTION void step_load_state(LEVADA_GLOBAL const float *memory, step_model model, step_thread *self) {
#pragma unroll
  for (int e = 0; e < 3; e++) {
    self->weight[e] = self->has[e] ? memory[model.weights + self->index[e]] : 0.0f;
    self->mean[e] = self->has[e] ? memory[model.means + self->index[e]] : 0.0f;
    self->square[e] = self->has[e] ? memory[model.squares + self->index[e]] : 0.0f;
    self->target[e] = self->has[e] && model.moves_target ? memory[model.targets + self->index[e]] : 0.0f;
  }
  self->step = STATUS->step, self->root = STATUS->root, self->failed = STATUS->failure != 0;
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

#define STEP_X_LOADS (STEP_CHUNK * 32 / STEP_THREADS)
#define STEP_GROUPS ((BATCH_SIZE + 3) / 4)

LEVADA_FUNCTION void step_fetch(LEVADA_GLOBAL const float *memory, step_layer layer, const step_thread *self, int first,
                                float4 *x, float4 *deltas) {
  int column = self->column + LEVADA_THREAD % 32, row = self->row + LEVADA_THREAD % STEP_ROWS;
#pragma unroll
  for (int i = 0; i < STEP_X_LOADS; i++) {
    int group = first + LEVADA_THREAD / 32 + i * (STEP_THREADS / 32);
    bool real = group < STEP_GROUPS && column < layer.inputs;
    x[i] = real ? GLOBAL_FLOAT4(memory + layer.x)[group * layer.x_pitch + column] : ZERO4;
  }
#pragma unroll
  for (int i = 0; i < 2; i++) {
    int group = first + LEVADA_THREAD / STEP_ROWS + i * 16;
    bool real = group < STEP_GROUPS && row < layer.outputs;
    deltas[i] = real ? GLOBAL_FLOAT4(memory + layer.deltas)[group * layer.deltas_pitch + row] : ZERO4;
  }
}

// The tile's gradient from what rows.cl kept. Eight teams split the batch, and each of their threads sums 4 by 4.
LEVADA_FUNCTION void step_compute_gradient(LEVADA_GLOBAL const float *memory, step_layer layer, step_thread *self,
                                           LEVADA_LOCAL float *shared) {
  int t = LEVADA_THREAD, team = t / (2 * STEP_ROWS), column = t % 8, row = t % (2 * STEP_ROWS) / 8;
  LEVADA_LOCAL float4 *shared_x = LOCAL_FLOAT4(shared), *shared_deltas = shared_x + STEP_CHUNK * 32;
  float sums[4][4] = {{0.0f}}, bias = 0.0f;
  float4 x[STEP_X_LOADS], deltas[2];
  step_fetch(memory, layer, self, 0, x, deltas);
#pragma unroll 1
  for (int first = 0; first < STEP_GROUPS; first += STEP_CHUNK) {
#pragma unroll
    for (int i = 0; i < STEP_X_LOADS; i++) shared_x[t + i * STEP_THREADS] = x[i];
    shared_deltas[t] = deltas[0], shared_deltas[t + STEP_THREADS] = deltas[1];
    bias += sum4(deltas[0]) + sum4(deltas[1]);
    step_fetch(memory, layer, self, first + STEP_CHUNK, x, deltas);
    LEVADA_BARRIER();
#pragma unroll
    for (int g = 0; g < STEP_CHUNK && g < STEP_GROUPS; g += 8) {
      float4 b[4];
#pragma unroll
      for (int c = 0; c < 4; c++) b[c] = shared_x[(g + team) * 32 + column + 8 * c];
#pragma unroll
      for (int r = 0; r < 4; r++) {
        float4 a = shared_deltas[(g + team) * STEP_ROWS + row + r * (STEP_ROWS / 4)];
#pragma unroll
        for (int c = 0; c < 4; c++) sums[r][c] = add_dot(sums[r][c], a, b[c]);
      }
    }
    LEVADA_BARRIER();
  }
  // Rows of 40 floats keep these stores on different banks.
  LEVADA_LOCAL float *biases = shared + 8 * STEP_ROWS * 40;
#pragma unroll
  for (int i = 0; i < 16; i++)
    shared[(team * STEP_ROWS + row + i / 4 * (STEP_ROWS / 4)) * 40 + column + 8 * (i % 4)] = sums[i / 4][i % 4];
  biases[t] = bias;
  LEVADA_BARRIER();
  self->gradient[0] = self->gradient[1] = self->gradient[2] = 0.0f;
#pragma unroll
  for (int i = 0; i < 16; i++) {
    self->gradient[i / 8] += shared[(i % 8 * STEP_ROWS + t / 32 + i / 8 * (STEP_ROWS / 2)) * 40 + t % 32];
    if (self->has[2]) self->gradient[2] += biases[i * STEP_ROWS + t];
  }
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

LEVADA_FUNCTION void step_apply(LEVADA_GLOBAL float *memory, step_model model, step_layer layer,
                                const step_thread *self, float scale, float tau) {
#pragma unroll
  for (int e = 0; e < 3; e++) {
    if (!self->has[e] || self->failed) continue;
    float g = self->gradient[e] * scale;
    if (!isfinite(g * g)) {
      nn_record_failure(STATUS, NN_GRADIENT_FAILED + model.number, STATUS->current, STATUS->clock);
      continue;
    }
    float mean = fmaf(self->mean[e], NN_KEEP_MEAN, g * NN_TAKE_MEAN);
    float square = fmaf(self->square[e], NN_KEEP_SQUARE, g * NN_TAKE_SQUARE * g);
    float weight =
        fmaf(quick_divide(mean, fmaf(quick_sqrt(square), self->root, NN_EPSILON)), -self->step, self->weight[e]);
    float target = fmaf(weight, tau, self->target[e] * (1.0f - tau));
    memory[model.means + self->index[e]] = mean;
    memory[model.squares + self->index[e]] = square;
    memory[model.weights + self->index[e]] = weight;
    if (model.moves_target) memory[model.targets + self->index[e]] = target;
    if (e == 2 || model.mirror == 0) continue;
    int row = self->row + LEVADA_THREAD / 32 + e * (STEP_ROWS / 2), column = self->column + LEVADA_THREAD % 32;
    levada_u64 mirrored = layer.mirror + column * ((layer.outputs + 3) / 4 * 4) + row;
    memory[model.mirror + mirrored] = weight;
    if (model.moves_target) memory[model.target_mirror + mirrored] = target;
  }
}

LEVADA_FUNCTION void step_add_loss(LEVADA_GLOBAL float *memory, levada_u64 losses, int loss) {
  float sum = 0.0f, before = STATUS->loss_sums[loss][LEVADA_THREAD];
#pragma unroll 16
  for (int i = 0; i < BATCH_SIZE; i += NN_LOSS_LANES)
    sum += i + LEVADA_THREAD < BATCH_SIZE ? memory[losses + i + LEVADA_THREAD] : 0.0f;
  if (STATUS->failure == 0) STATUS->loss_sums[loss][LEVADA_THREAD] = before + sum / BATCH_SIZE;
}

LEVADA_FUNCTION void step_follow(LEVADA_GLOBAL float *targets, LEVADA_GLOBAL const float *weights, levada_u64 count,
                                 float share) {
  LEVADA_FOR_EACH (i, count) targets[i] = targets[i] * (1.0f - share) + weights[i] * share;
}
