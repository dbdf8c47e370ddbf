// A tile's gradient, from the inputs and the outputs' gradient that its phase kept. Eight teams of 32 threads split the
// batch. Each leaves its sums in shared memory: [team][row][40] for the weights, which spreads them over the banks, and
// then [part][row] for the biases.

#define GRADIENT_GROUPS ((BATCH_SIZE + 3) / 4)
#define GRADIENT_BIASES (8 * 16 * 40)
#define GRADIENT_CHUNK 32 // Groups of four samples that are in shared memory at once.
#define GRADIENT_SHARED (GRADIENT_CHUNK * (32 + 16) * 4)
#define GRADIENT_RUN (PHASE_SAMPLES / 4) // Groups that are kept side by side.

LEVADA_FUNCTION int gradient_place(int group, int pitch, int unit) {
  return (group / GRADIENT_RUN * pitch + unit) * GRADIENT_RUN + group % GRADIENT_RUN;
}

// Adds up the teams' sums for one of the tile's runs.
LEVADA_FUNCTION void gradient_gather(int run, step_thread *self, LEVADA_LOCAL const float *shared) {
  int t = LEVADA_THREAD;
  LEVADA_BARRIER();
#pragma unroll
  for (int e = 0; e < 2; e++) {
    float sum = shared[(t / 32 + 8 * e) * 40 + t % 32];
#pragma unroll
    for (int team = 1; team < 8; team++) sum += shared[(team * 16 + t / 32 + 8 * e) * 40 + t % 32];
    self->gradient[2 * run + e] = sum;
  }
}

LEVADA_FUNCTION void gradient_gather_biases(int parts, step_thread *self, LEVADA_LOCAL const float *shared) {
  float sum = 0.0f;
#pragma unroll
  for (int part = 0; part < parts; part++)
    sum += shared[GRADIENT_BIASES + part * 16 * STEP_RUNS + LEVADA_THREAD % (16 * self->runs)];
  self->gradient[STEP_BIAS] = sum;
}

#if defined(LEVADA_CUDA) && __CUDA_ARCH__ >= 800
typedef struct gradient_sums {
  tf32_sums weights[STEP_RUNS][4];
  float biases[STEP_RUNS][2];
} gradient_sums;

// The matrix units take their operands straight from these loads. Those past the layer's edge read what follows it in
// memory, and their sums are dropped. `first` counts groups and `k` eights of units.
LEVADA_FUNCTION float4 gradient_load(const float4 *from, int pitch, int first, int k) {
  bool real = GRADIENT_GROUPS % 32 == 0 || first + LEVADA_THREAD / 32 * 4 + LEVADA_THREAD % 4 < GRADIENT_GROUPS;
  return first < GRADIENT_GROUPS && real ? from[first * pitch + 8 * k * GRADIENT_RUN] : ZERO4;
}

LEVADA_FUNCTION void gradient_multiply(tf32_sums sums[4], float2 upper, float2 lower, const float4 x[4], bool later) {
  tf32_rows rows = tf32_rows_of(upper, lower);
#pragma unroll
  for (int c = 0; c < 4; c++)
    tf32_multiply(sums + c, rows, tf32_split(later ? x[c].z : x[c].x), tf32_split(later ? x[c].w : x[c].y));
}

LEVADA_FUNCTION void gradient_compute(const float *memory, step_layer layer, const step_thread *self,
                                      gradient_sums *found, float *shared) {
  int group = LEVADA_THREAD / 32 * 4 + LEVADA_THREAD % 4, unit = LEVADA_THREAD % 32 / 4;
  const float4 *inputs = GLOBAL_FLOAT4(memory + layer.x) + gradient_place(group, layer.x_pitch, self->column + unit);
  const float4 *outputs =
      GLOBAL_FLOAT4(memory + layer.deltas) + gradient_place(group, layer.deltas_pitch, self->row + unit);
  *found = {};
#pragma unroll 1
  for (int first = 0; first < GRADIENT_GROUPS; first += 64) {
    float4 x[2][4], deltas[2][2 * STEP_RUNS];
#pragma unroll
    for (int turn = 0; turn < 2; turn++) {
#pragma unroll
      for (int k = 0; k < 4; k++) x[turn][k] = gradient_load(inputs, layer.x_pitch, first + 32 * turn, k);
#pragma unroll
      for (int k = 0; k < 2 * STEP_RUNS; k++)
        if (k < 2 * self->runs) deltas[turn][k] = gradient_load(outputs, layer.deltas_pitch, first + 32 * turn, k);
    }
    // Never taken. Without the branch the compiler mixes the loads with the arithmetic, and waits for memory four
    // times.
    if (__syncthreads_or(0)) break;
#pragma unroll
    for (int i = 0; i < 2 * STEP_RUNS; i++) {
      int turn = i / STEP_RUNS, run = i % STEP_RUNS;
      if (32 * turn >= GRADIENT_GROUPS || run >= self->runs) continue;
      float4 upper = deltas[turn][2 * run], lower = deltas[turn][2 * run + 1];
      found->biases[run][0] += sum4(upper), found->biases[run][1] += sum4(lower);
      gradient_multiply(found->weights[run], make_float2(upper.x, upper.y), make_float2(lower.x, lower.y), x[turn],
                        false);
      gradient_multiply(found->weights[run], make_float2(upper.z, upper.w), make_float2(lower.z, lower.w), x[turn],
                        true);
    }
  }
}

LEVADA_FUNCTION void gradient_finish(const gradient_sums *found, step_thread *self, float *shared) {
  int team = LEVADA_THREAD / 32, unit = LEVADA_THREAD % 32 / 4, quarter = LEVADA_THREAD % 4;
#pragma unroll
  for (int i = 0; i < 2 * STEP_RUNS; i++) {
    if (i >= 2 * self->runs) continue;
    float bias = found->biases[i / 2][i % 2];
    bias += __shfl_xor_sync(~0u, bias, 1);
    bias += __shfl_xor_sync(~0u, bias, 2);
    if (quarter == 0) shared[GRADIENT_BIASES + team * 16 * STEP_RUNS + 8 * i + unit] = bias;
  }
  float2 *row = (float2 *)(shared + (team * 16 + unit) * 40) + quarter;
#pragma unroll
  for (int run = 0; run < STEP_RUNS; run++) {
    if (run >= self->runs) continue;
    if (run > 0) LEVADA_BARRIER();
#pragma unroll
    for (int c = 0; c < 4; c++)
      row[4 * c] = found->weights[run][c].upper, row[8 * 20 + 4 * c] = found->weights[run][c].lower;
    gradient_gather(run, self, shared);
  }
  gradient_gather_biases(8, self, shared);
}
#else
typedef int gradient_sums; // They go straight to shared memory.

// Four samples of one of the tile's columns, or rows; zeros past the ends.
LEVADA_FUNCTION float4 gradient_input(LEVADA_GLOBAL const float *memory, step_layer layer, const step_thread *self,
                                      int group, int column) {
  bool real = group < GRADIENT_GROUPS && self->column + column < layer.inputs;
  return real ? GLOBAL_FLOAT4(memory + layer.x)[gradient_place(group, layer.x_pitch, self->column + column)] : ZERO4;
}

LEVADA_FUNCTION float4 gradient_delta(LEVADA_GLOBAL const float *memory, step_layer layer, const step_thread *self,
                                      int group, int row) {
  bool real = group < GRADIENT_GROUPS && self->row + row < layer.outputs;
  return real ? GLOBAL_FLOAT4(memory + layer.deltas)[gradient_place(group, layer.deltas_pitch, self->row + row)]
              : ZERO4;
}

// Each thread sums 4 rows by 4 columns, of a tile's one run.
LEVADA_FUNCTION void gradient_compute(LEVADA_GLOBAL const float *memory, step_layer layer, const step_thread *self,
                                      gradient_sums *found, LEVADA_LOCAL float *shared) {
  int t = LEVADA_THREAD, team = t / 32, column = t % 8, row = t % 32 / 8;
  LEVADA_LOCAL float4 *x = LOCAL_FLOAT4(shared), *deltas = x + GRADIENT_CHUNK * 32;
  float sums[16] = {0.0f}, bias = 0.0f;
#pragma unroll 1
  for (int first = 0; first < GRADIENT_GROUPS; first += GRADIENT_CHUNK) {
#pragma unroll
    for (int i = 0; i < 4; i++)
      x[t + i * STEP_THREADS] = gradient_input(memory, layer, self, first + team + 8 * i, t % 32);
#pragma unroll
    for (int i = 0; i < 2; i++)
      bias += sum4(deltas[t + i * STEP_THREADS] = gradient_delta(memory, layer, self, first + t / 16 + 16 * i, t % 16));
    LEVADA_BARRIER();
    for (int group = team; group < GRADIENT_CHUNK; group += 8) {
#pragma unroll
      for (int i = 0; i < 16; i++)
        sums[i] = add_dot(sums[i], deltas[group * 16 + row + i / 4 * 4], x[group * 32 + column + i % 4 * 8]);
    }
    LEVADA_BARRIER();
  }
#pragma unroll
  for (int i = 0; i < 16; i++) shared[(team * 16 + row + i / 4 * 4) * 40 + column + i % 4 * 8] = sums[i];
  shared[GRADIENT_BIASES + t] = bias;
}

LEVADA_FUNCTION void gradient_finish(const gradient_sums *found, step_thread *self, LEVADA_LOCAL float *shared) {
  gradient_gather(0, self, shared);
  gradient_gather_biases(16, self, shared);
}
#endif
