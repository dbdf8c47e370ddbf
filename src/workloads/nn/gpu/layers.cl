// Large networks: one launch for each layer, on matrices with one row for each sample. The wide products go to the
// device's library. These kernels do the rest, which is bound by memory, in as few sweeps as they can.

#define LAYERS_THREADS 256
#define THIN_INPUTS 32
#define THIN_OUTPUTS 8

// A word is 32 bits: one float, or two columns of bf16 (bf16.cl). `start` counts words, and `stride` columns.
// Rows of bf16 start at multiples of 16 bytes.
typedef struct layers_matrix {
  levada_u64 start;
  int stride, width, bf16;
} layers_matrix;

#define LAYERS_WORDS ((LEVADA_GLOBAL levada_u32 *)memory)

// The columns in a word.
LEVADA_FUNCTION int layers_span(layers_matrix matrix) { return matrix.bf16 ? 2 : 1; }

// The word that holds an element.
LEVADA_FUNCTION levada_u64 layers_at(layers_matrix matrix, levada_u64 row, int column) {
  return matrix.start + row * (matrix.stride / layers_span(matrix)) + (column >> matrix.bf16);
}

// Whether the word that starts with `column`, which the matrix has, holds a column `part` further on.
LEVADA_FUNCTION bool layers_holds(layers_matrix matrix, int column, int part) {
  return part == 0 || (matrix.bf16 && (matrix.width % 2 == 0 || column + 1 < matrix.width));
}

LEVADA_FUNCTION float layers_unpack(layers_matrix matrix, levada_u32 word, int part) {
  if (!matrix.bf16) return bf16_bits_float(word);
  return part == 0 ? bf16_first(word) : bf16_second(word);
}

// Padding stays zero, since layers_contract reads it.
LEVADA_FUNCTION void layers_store(LEVADA_GLOBAL float *memory, layers_matrix matrix, int row, int column, float first,
                                  float second) {
  LAYERS_WORDS[layers_at(matrix, row, column)] =
      matrix.bf16 ? bf16_pack(first, layers_holds(matrix, column, 1) ? second : 0.0f) : bf16_float_bits(first);
}

// The four columns from 4 * `k` on, of a row that starts at a multiple of 16 bytes.
LEVADA_FUNCTION float4 layers_load4(LEVADA_GLOBAL const float *row, int bf16, int k) {
  if (!bf16) return GLOBAL_FLOAT4(row)[k];
  uint2 words = ((LEVADA_GLOBAL const uint2 *)row)[k];
  return LEVADA_FLOAT4(bf16_first(words.x), bf16_second(words.x), bf16_first(words.y), bf16_second(words.y));
}

// The same of any float32 matrix, with zeros past its width.
LEVADA_FUNCTION float4 layers_load4_padded(LEVADA_GLOBAL const float *memory, layers_matrix from, int row, int k) {
  LEVADA_GLOBAL const float *at = memory + layers_at(from, row, 4 * k);
  int left = from.width - 4 * k;
  if (from.start % 4 == 0 && from.stride % 4 == 0 && (from.width % 8 == 0 || left >= 4)) return *GLOBAL_FLOAT4(at);
  return LEVADA_FLOAT4(left > 0 ? at[0] : 0.0f, left > 1 ? at[1] : 0.0f, left > 2 ? at[2] : 0.0f,
                       left > 3 ? at[3] : 0.0f);
}

// Makes a product's bf16 operand, on the blocks from `first_block` on. A thread takes 8 columns.
LEVADA_FUNCTION void layers_round(LEVADA_GLOBAL float *memory, int first_block, int rows, layers_matrix from,
                                  layers_matrix to) {
  int across = to.stride / 8;
  levada_i64 i = (levada_i64)(LEVADA_BLOCK - first_block) * LAYERS_THREADS + LEVADA_THREAD;
  if (i < 0 || i >= (levada_i64)rows * across) return;
  int row = (int)(i / across), k = (int)(i % across) * 2;
  float4 a = layers_load4_padded(memory, from, row, k), b = layers_load4_padded(memory, from, row, k + 1);
  uint4 words;
  words.x = bf16_pack(a.x, a.y), words.y = bf16_pack(a.z, a.w);
  words.z = bf16_pack(b.x, b.y), words.w = bf16_pack(b.z, b.w);
  ((LEVADA_GLOBAL uint4 *)(memory + to.start))[i] = words;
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
  LEVADA_FOR_EACH (i, (levada_u64)BATCH_SIZE * y.stride / layers_span(y)) {
    levada_u32 word = LAYERS_WORDS[y.start + i];
    float first = tanhf(layers_unpack(y, word, 0));
    LAYERS_WORDS[y.start + i] = y.bf16 ? bf16_pack(first, tanhf(bf16_second(word))) : bf16_float_bits(first);
  }
}

// Sweeps give a block a band of BAND_ROWS samples, and each of its threads one word of their rows.
LEVADA_FUNCTION int layers_blocks_across(layers_matrix y) {
  return (y.width + LAYERS_THREADS * layers_span(y) - 1) / (LAYERS_THREADS * layers_span(y));
}

LEVADA_FUNCTION int layers_band(layers_matrix y) { return LEVADA_BLOCK / layers_blocks_across(y); }

LEVADA_FUNCTION int layers_word(layers_matrix y) {
  return LEVADA_BLOCK % layers_blocks_across(y) * LAYERS_THREADS + LEVADA_THREAD;
}

LEVADA_FUNCTION int layers_column(layers_matrix y) { return layers_word(y) * layers_span(y); }

LEVADA_FUNCTION bool layers_real(int sample) { return BATCH_SIZE % BAND_ROWS == 0 || sample < BATCH_SIZE; }

// Copies a band of a thin matrix to shared memory, in rows of `pitch` floats padded with zeros.
LEVADA_FUNCTION void layers_stage(LEVADA_GLOBAL const float *memory, layers_matrix thin, int band,
                                  LEVADA_LOCAL float *shared, int pitch) {
  int padded = (thin.width + 3) / 4 * 4;
#pragma unroll 4
  for (int i = LEVADA_THREAD; i < BAND_ROWS * padded; i += LAYERS_THREADS) {
    int row = i / padded, column = i % padded, sample = band * BAND_ROWS + row;
    levada_u32 word = column < thin.width && layers_real(sample) ? LAYERS_WORDS[layers_at(thin, sample, column)] : 0;
    shared[row * pitch + column] = layers_unpack(thin, word, column % 2);
  }
}

// A layer with at most THIN_INPUTS inputs.
LEVADA_FUNCTION void layers_expand(LEVADA_GLOBAL float *memory, layers_matrix x, layers_matrix weights,
                                   levada_u64 biases, int activation, layers_matrix y, LEVADA_LOCAL float *shared) {
  int band = layers_band(y), column = layers_column(y);
  float4 w[2][THIN_INPUTS / 4];
  float bias[2] = {0.0f};
#pragma unroll
  for (int part = 0; part < 2; part++) {
    if (part >= layers_span(y)) continue;
    int own = min(column + part, y.width - 1);
#pragma unroll
    for (int k = 0; k < THIN_INPUTS / 4; k++)
      w[part][k] = 4 * k < x.width ? GLOBAL_FLOAT4(memory + layers_at(weights, own, 0))[k] : ZERO4;
    bias[part] = memory[biases + own];
  }
  if (x.width) layers_stage(memory, x, band, shared, THIN_INPUTS);
  LEVADA_BARRIER();
#pragma unroll 8
  for (int row = 0; row < BAND_ROWS; row++) {
    float first = bias[0], second = bias[1];
#pragma unroll
    for (int k = 0; k < THIN_INPUTS / 4; k++) {
      if (4 * k >= x.width) continue;
      float4 inputs = LOCAL_FLOAT4(shared + row * THIN_INPUTS)[k];
      first = add_dot(first, inputs, w[0][k]);
      if (y.bf16) second = add_dot(second, inputs, w[1][k]);
    }
    int sample = band * BAND_ROWS + row;
    if (column < y.width && layers_real(sample))
      layers_store(memory, y, sample, column, activate(first, activation), activate(second, activation));
  }
}

// A product with at most THIN_OUTPUTS outputs, and no activation. A block takes 16 samples, and 32 threads share two.
LEVADA_FUNCTION void layers_contract(LEVADA_GLOBAL float *memory, layers_matrix x, layers_matrix weights,
                                     levada_u64 biases, layers_matrix y, LEVADA_LOCAL float *shared) {
  int lane = LEVADA_THREAD % 32, row = LEVADA_THREAD / 32 * 2, first = LEVADA_BLOCK * 16;
  LEVADA_GLOBAL const float *a = memory + layers_at(x, min(first + row, BATCH_SIZE - 1), 0);
  LEVADA_GLOBAL const float *b = memory + layers_at(x, min(first + row + 1, BATCH_SIZE - 1), 0);
  float sums[2][THIN_OUTPUTS] = {{0.0f}};
#pragma unroll 4
  for (int k = lane; k < (x.width + 3) / 4; k += 32) {
    float4 from_a = layers_load4(a, x.bf16, k), from_b = layers_load4(b, x.bf16, k);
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

// Of one column.
typedef struct layers_sums {
  float bias, weights[THIN_INPUTS], next_weights[THIN_OUTPUTS];
} layers_sums;

// Stores the sums of a thread's columns in one row of [][values.width].
LEVADA_FUNCTION void layers_store_sum(LEVADA_GLOBAL float *sums, layers_matrix values, levada_u64 row, float first,
                                      float second) {
  int column = layers_column(values);
  LEVADA_GLOBAL float *to = sums + row * values.width + column;
  if (values.bf16 && values.width % 2 == 0) {
    float2 both;
    both.x = first, both.y = second;
    *(LEVADA_GLOBAL float2 *)to = both;
    return;
  }
  to[0] = first;
  if (layers_holds(values, column, 1)) to[1] = second;
}

LEVADA_FUNCTION void layers_store_sums(LEVADA_GLOBAL float *memory, layers_sweep sweep, const layers_sums *sums) {
  levada_u64 band = layers_band(sweep.values);
  if (sweep.bias_sums != 0) layers_store_sum(memory + sweep.bias_sums, sweep.values, band, sums[0].bias, sums[1].bias);
#pragma unroll
  for (int k = 0; k < THIN_INPUTS; k++)
    if (k < sweep.x.width)
      layers_store_sum(memory + sweep.weight_sums, sweep.values, band * sweep.x.width + k, sums[0].weights[k],
                       sums[1].weights[k]);
#pragma unroll
  for (int n = 0; n < THIN_OUTPUTS; n++)
    if (n < sweep.next.width && sweep.next_weight_sums != 0)
      layers_store_sum(memory + sweep.next_weight_sums, sweep.values, band * sweep.next.width + n,
                       sums[0].next_weights[n], sums[1].next_weights[n]);
}

// Returns one element's gradient from before the activation, and adds to its column's sums. `next` and `x` are its
// sample's rows of those, and `w` is its column of the next weights.
LEVADA_FUNCTION float layers_back_element(layers_sweep sweep, float value, float gradient,
                                          LEVADA_LOCAL const float *next, LEVADA_LOCAL const float *x, const float *w,
                                          layers_sums *sums) {
#pragma unroll
  for (int n = 0; n < THIN_OUTPUTS; n++) {
    if (n >= sweep.next.width) continue;
    gradient = fmaf(next[n], w[n], gradient);
    sums->next_weights[n] = fmaf(next[n], value, sums->next_weights[n]);
  }
  gradient = deactivate(gradient, value, sweep.activation);
  sums->bias += gradient;
#pragma unroll
  for (int k = 0; k < THIN_INPUTS; k++)
    if (k < sweep.x.width) sums->weights[k] = fmaf(x[k], gradient, sums->weights[k]);
  return gradient;
}

LEVADA_FUNCTION void layers_back(LEVADA_GLOBAL float *memory, layers_sweep sweep, LEVADA_LOCAL float *shared) {
  int band = layers_band(sweep.values), word = layers_word(sweep.values), column = layers_column(sweep.values);
  LEVADA_LOCAL float *next = shared, *x = shared + BAND_ROWS * THIN_OUTPUTS;
  if (sweep.next.width) layers_stage(memory, sweep.next, band, next, THIN_OUTPUTS);
  if (sweep.x.width) layers_stage(memory, sweep.x, band, x, THIN_INPUTS);
  LEVADA_BARRIER();
  if (sweep.next_bias_sums != 0 && word < sweep.next.width) {
    float sum = 0.0f;
    for (int row = 0; row < BAND_ROWS; row++) sum += next[row * THIN_OUTPUTS + word];
    memory[sweep.next_bias_sums + band * sweep.next.width + word] = sum;
  }
  if (column >= sweep.values.width) return;
  float w[2][THIN_OUTPUTS];
#pragma unroll
  for (int i = 0; i < 2 * THIN_OUTPUTS; i++) {
    int part = i % 2, n = i / 2;
    bool exists = n < sweep.next.width && layers_holds(sweep.values, column, part);
    w[part][n] = exists ? memory[layers_at(sweep.next_weights, n, column + part)] : 0.0f;
  }
  layers_sums sums[2] = {{0.0f}, {0.0f}};
#pragma unroll 1
  for (int first = 0; first < BAND_ROWS; first += 16) {
    levada_u32 values[16], gradients[16]; // Loaded together, since the stores below would hold later loads back.
#pragma unroll
    for (int i = 0; i < 16; i++) {
      int sample = band * BAND_ROWS + first + i;
      values[i] = layers_real(sample) ? LAYERS_WORDS[layers_at(sweep.values, sample, column)] : 0;
      gradients[i] =
          layers_real(sample) && !sweep.next.width ? LAYERS_WORDS[layers_at(sweep.gradient, sample, column)] : 0;
    }
#pragma unroll
    for (int i = 0; i < 16; i++) {
      int row = first + i, sample = band * BAND_ROWS + row;
      float before[2] = {0.0f};
#pragma unroll
      for (int part = 0; part < 2; part++)
        if (part < layers_span(sweep.values))
          before[part] = layers_back_element(sweep, layers_unpack(sweep.values, values[i], part),
                                             layers_unpack(sweep.gradient, gradients[i], part),
                                             next + row * THIN_OUTPUTS, x + row * THIN_INPUTS, w[part], &sums[part]);
      if (sweep.store && layers_real(sample)) layers_store(memory, sweep.values, sample, column, before[0], before[1]);
    }
  }
  layers_store_sums(memory, sweep, sums);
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
