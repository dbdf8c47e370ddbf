// Large networks: one launch for each layer, on matrices with one row for each sample. The wide products go to the
// device's library. These kernels do the rest, which is bound by memory, in as few sweeps as they can.

#define LAYERS_THREADS 256
#define THIN_INPUTS 32
#define THIN_OUTPUTS 8

typedef struct layers_matrix {
  levada_u64 start;
  int stride, width;
} layers_matrix;

LEVADA_FUNCTION levada_u64 layers_at(layers_matrix matrix, levada_u64 row, int column) {
  return matrix.start + row * matrix.stride + column;
}

LEVADA_FUNCTION void layers_load_batch(LEVADA_GLOBAL float *memory, LEVADA_GLOBAL const float *batch,
                                       layers_matrix fields) {
  LEVADA_FOR_EACH (i, (levada_u64)BATCH_SIZE * BATCH_WIDTH) {
    memory[layers_at(fields, i / BATCH_WIDTH, i % BATCH_WIDTH)] = batch[NN_HEADER_FLOATS + i];
  }
}

LEVADA_FUNCTION void layers_draw(LEVADA_GLOBAL float *memory, levada_u64 key, layers_matrix y) {
  LEVADA_FOR_EACH (i, (levada_u64)BATCH_SIZE * y.width)
    memory[layers_at(y, i / y.width, i % y.width)] = random_gaussian(random_bits(key, i));
}

LEVADA_FUNCTION void layers_tanh(LEVADA_GLOBAL float *memory, layers_matrix y) {
  LEVADA_FOR_EACH (i, (levada_u64)BATCH_SIZE * y.stride) memory[y.start + i] = tanhf(memory[y.start + i]);
}

// Sweeps give a block a band of BAND_ROWS samples, and each of its threads one column.
LEVADA_FUNCTION int layers_band(layers_matrix y) {
  return LEVADA_BLOCK / ((y.width + LAYERS_THREADS - 1) / LAYERS_THREADS);
}

LEVADA_FUNCTION int layers_column(layers_matrix y) {
  return LEVADA_BLOCK % ((y.width + LAYERS_THREADS - 1) / LAYERS_THREADS) * LAYERS_THREADS + LEVADA_THREAD;
}

LEVADA_FUNCTION bool layers_real(int sample) { return BATCH_SIZE % BAND_ROWS == 0 || sample < BATCH_SIZE; }

// Copies a band of a thin matrix to shared memory, in rows of `pitch` floats padded with zeros.
LEVADA_FUNCTION void layers_stage(LEVADA_GLOBAL const float *memory, layers_matrix thin, int band,
                                  LEVADA_LOCAL float *shared, int pitch) {
  int padded = (thin.width + 3) / 4 * 4;
#pragma unroll 4
  for (int i = LEVADA_THREAD; i < BAND_ROWS * padded; i += LAYERS_THREADS) {
    int row = i / padded, column = i % padded, sample = band * BAND_ROWS + row;
    shared[row * pitch + column] =
        column < thin.width && layers_real(sample) ? memory[layers_at(thin, sample, column)] : 0.0f;
  }
}

// A layer with at most THIN_INPUTS inputs.
LEVADA_FUNCTION void layers_expand(LEVADA_GLOBAL float *memory, layers_matrix x, layers_matrix weights,
                                   levada_u64 biases, int activation, layers_matrix y, LEVADA_LOCAL float *shared) {
  int band = layers_band(y), column = layers_column(y), own = min(column, y.width - 1);
  float4 w[THIN_INPUTS / 4];
#pragma unroll
  for (int k = 0; k < THIN_INPUTS / 4; k++)
    w[k] = 4 * k < x.width ? GLOBAL_FLOAT4(memory + layers_at(weights, own, 0))[k] : ZERO4;
  float bias = memory[biases + own];
  if (x.width) layers_stage(memory, x, band, shared, THIN_INPUTS);
  LEVADA_BARRIER();
#pragma unroll 8
  for (int row = 0; row < BAND_ROWS; row++) {
    float sum = bias;
#pragma unroll
    for (int k = 0; k < THIN_INPUTS / 4; k++)
      if (4 * k < x.width) sum = add_dot(sum, LOCAL_FLOAT4(shared + row * THIN_INPUTS)[k], w[k]);
    int sample = band * BAND_ROWS + row;
    if (column < y.width && layers_real(sample)) memory[layers_at(y, sample, column)] = activate(sum, activation);
  }
}

// A product with at most THIN_OUTPUTS outputs, and no activation. A block takes 16 samples, and 32 threads share two.
LEVADA_FUNCTION void layers_contract(LEVADA_GLOBAL float *memory, layers_matrix x, layers_matrix weights,
                                     levada_u64 biases, layers_matrix y, LEVADA_LOCAL float *shared) {
  int lane = LEVADA_THREAD % 32, row = LEVADA_THREAD / 32 * 2, first = LEVADA_BLOCK * 16;
  LEVADA_GLOBAL const float4 *a = GLOBAL_FLOAT4(memory + layers_at(x, min(first + row, BATCH_SIZE - 1), 0));
  LEVADA_GLOBAL const float4 *b = GLOBAL_FLOAT4(memory + layers_at(x, min(first + row + 1, BATCH_SIZE - 1), 0));
  float sums[2][THIN_OUTPUTS] = {{0.0f}};
#pragma unroll 4
  for (int k = lane; k < x.stride / 4; k += 32) {
    float4 from_a = a[k], from_b = b[k];
#pragma unroll
    for (int n = 0; n < THIN_OUTPUTS; n++) {
      if (n >= y.width) continue;
      float4 w = GLOBAL_FLOAT4(memory + layers_at(weights, n, 0))[k];
      sums[0][n] = add_dot(sums[0][n], from_a, w), sums[1][n] = add_dot(sums[1][n], from_b, w);
    }
  }
#pragma unroll
  for (int i = 0; i < 2 * THIN_OUTPUTS; i++)
    if (i / 2 < y.width) shared[((row + i % 2) * y.width + i / 2) * 33 + lane] = sums[i % 2][i / 2];
  LEVADA_BARRIER();
  int sample = first + LEVADA_THREAD / y.width, n = LEVADA_THREAD % y.width;
  if (LEVADA_THREAD >= 16 * y.width || sample >= BATCH_SIZE) return;
  float sum = biases != 0 ? memory[biases + n] : 0.0f;
#pragma unroll
  for (int i = 0; i < 32; i++) sum += shared[LEVADA_THREAD * 33 + i];
  memory[layers_at(y, sample, n)] = sum;
}

// One backward sweep over a layer's outputs. A width or a place of 0 turns a part off.
typedef struct layers_sweep {
  layers_matrix values; // The activations, which the gradient from before the activation replaces if `store` is set.
  int activation, store;
  layers_matrix gradient;           // From after the activation; or else it is computed from the thin last layer's...
  layers_matrix next, next_weights; // ...output gradient and weights.
  layers_matrix x;                  // This layer's thin inputs, to take its weight gradient on the way.
  // Sums over each band, for layers_gather: [band][width], [band][next or x][width], and [band][next].
  levada_u64 bias_sums, weight_sums, next_weight_sums, next_bias_sums;
} layers_sweep;

typedef struct layers_sums {
  float bias, weights[THIN_INPUTS], next_weights[THIN_OUTPUTS];
} layers_sums;

LEVADA_FUNCTION void layers_store_sums(LEVADA_GLOBAL float *memory, layers_sweep sweep, const layers_sums *sums) {
  int column = layers_column(sweep.values), width = sweep.values.width;
  levada_u64 band = layers_band(sweep.values);
  if (sweep.bias_sums != 0) memory[sweep.bias_sums + band * width + column] = sums->bias;
#pragma unroll
  for (int k = 0; k < THIN_INPUTS; k++)
    if (k < sweep.x.width) memory[sweep.weight_sums + (band * sweep.x.width + k) * width + column] = sums->weights[k];
#pragma unroll
  for (int n = 0; n < THIN_OUTPUTS; n++)
    if (n < sweep.next.width && sweep.next_weight_sums != 0)
      memory[sweep.next_weight_sums + (band * sweep.next.width + n) * width + column] = sums->next_weights[n];
}

LEVADA_FUNCTION void layers_back(LEVADA_GLOBAL float *memory, layers_sweep sweep, LEVADA_LOCAL float *shared) {
  int band = layers_band(sweep.values), column = layers_column(sweep.values);
  LEVADA_LOCAL float *next = shared, *x = shared + BAND_ROWS * THIN_OUTPUTS;
  if (sweep.next.width) layers_stage(memory, sweep.next, band, next, THIN_OUTPUTS);
  if (sweep.x.width) layers_stage(memory, sweep.x, band, x, THIN_INPUTS);
  LEVADA_BARRIER();
  if (sweep.next_bias_sums != 0 && column < sweep.next.width) {
    float sum = 0.0f;
    for (int row = 0; row < BAND_ROWS; row++) sum += next[row * THIN_OUTPUTS + column];
    memory[sweep.next_bias_sums + band * sweep.next.width + column] = sum;
  }
  if (column >= sweep.values.width) return;
  float w[THIN_OUTPUTS];
#pragma unroll
  for (int n = 0; n < THIN_OUTPUTS; n++)
    w[n] = n < sweep.next.width ? memory[layers_at(sweep.next_weights, n, column)] : 0.0f;
  layers_sums sums = {0.0f};
#pragma unroll 1
  for (int first = 0; first < BAND_ROWS; first += 16) {
    float values[16], gradients[16]; // Loaded together, since the stores below would hold later loads back.
#pragma unroll
    for (int i = 0; i < 16; i++) {
      int sample = band * BAND_ROWS + first + i;
      values[i] = layers_real(sample) ? memory[layers_at(sweep.values, sample, column)] : 0.0f;
      gradients[i] =
          layers_real(sample) && !sweep.next.width ? memory[layers_at(sweep.gradient, sample, column)] : 0.0f;
    }
#pragma unroll
    for (int i = 0; i < 16; i++) {
      int row = first + i, sample = band * BAND_ROWS + row;
      float gradient = gradients[i];
#pragma unroll
      for (int n = 0; n < THIN_OUTPUTS; n++) {
        if (n >= sweep.next.width) continue;
        gradient = fmaf(next[row * THIN_OUTPUTS + n], w[n], gradient);
        sums.next_weights[n] = fmaf(next[row * THIN_OUTPUTS + n], values[i], sums.next_weights[n]);
      }
      gradient = deactivate(gradient, values[i], sweep.activation);
      sums.bias += gradient;
#pragma unroll
      for (int k = 0; k < THIN_INPUTS; k++)
        if (k < sweep.x.width) sums.weights[k] = fmaf(x[row * THIN_INPUTS + k], gradient, sums.weights[k]);
      if (sweep.store && layers_real(sample)) memory[layers_at(sweep.values, sample, column)] = gradient;
    }
  }
  layers_store_sums(memory, sweep, &sums);
}

// Adds up [band][rows][columns] into a gradient, on the blocks from `first_block` on.
LEVADA_FUNCTION void layers_gather(LEVADA_GLOBAL float *memory, int first_block, levada_u64 sums, int bands, int rows,
                                   int columns, levada_u64 to, int row_stride, int column_stride) {
  int i = (LEVADA_BLOCK - first_block) * LAYERS_THREADS + LEVADA_THREAD;
  if (i < 0 || i >= rows * columns) return;
  float sum = 0.0f;
#pragma unroll 32
  for (int band = 0; band < bands; band++) sum += memory[sums + (levada_u64)band * rows * columns + i];
  memory[to + i / columns * row_stride + i % columns * column_stride] = sum;
}
