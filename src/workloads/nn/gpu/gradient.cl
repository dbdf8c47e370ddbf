// A tile's gradient, from the inputs and the outputs' gradient that rows.cl kept. Eight teams of 32 threads split the
// batch. Each leaves its sums in shared memory: [team][row][40] for the weights, which spreads them over the banks, and
// then [16][row] for the biases.

#define GRADIENT_GROUPS ((BATCH_SIZE + 3) / 4)
#define GRADIENT_BIASES (8 * STEP_ROWS * 40)
#define GRADIENT_CHUNK 32 // Groups of four samples that are in shared memory at once.
#define GRADIENT_SHARED (GRADIENT_CHUNK * (32 + STEP_ROWS) * 4)

// Four samples of one of the tile's columns, or rows; zeros past the ends.
LEVADA_FUNCTION float4 gradient_input(LEVADA_GLOBAL const float *memory, step_layer layer, const step_thread *self,
                                      int group, int column) {
  bool real = group < GRADIENT_GROUPS && self->column + column < layer.inputs;
  return real ? GLOBAL_FLOAT4(memory + layer.x)[group * layer.x_pitch + self->column + column] : ZERO4;
}

LEVADA_FUNCTION float4 gradient_delta(LEVADA_GLOBAL const float *memory, step_layer layer, const step_thread *self,
                                      int group, int row) {
  bool real = group < GRADIENT_GROUPS && self->row + row < layer.outputs;
  return real ? GLOBAL_FLOAT4(memory + layer.deltas)[group * layer.deltas_pitch + self->row + row] : ZERO4;
}

#if defined(LEVADA_CUDA) && __CUDA_ARCH__ >= 800
// The matrix units take their operands straight from these loads, with no trip through shared memory. They multiply
// TF32, so each float is split into two such parts and three products are summed, which keeps float32's precision.
typedef struct gradient_parts {
  unsigned high, low;
} gradient_parts;

LEVADA_FUNCTION gradient_parts gradient_split(float value) {
  unsigned high = (__float_as_uint(value) + 0x1000) & 0xFFFFE000;
  gradient_parts parts = {high, __float_as_uint(value - __uint_as_float(high))};
  return parts;
}

#define GRADIENT_MMA(sums, a, a_part, b, b_part)                                                                       \
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"       \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                                     \
      : "r"(a[0].a_part), "r"(a[1].a_part), "r"(a[2].a_part), "r"(a[3].a_part), "r"(b[0].b_part), "r"(b[1].b_part))

// Two samples of rows `i` and `i + 8`, by the same two of column `i`, where `i` is the thread's lane / 4.
LEVADA_FUNCTION void gradient_multiply(float sums[4], float2 upper, float2 lower, float2 x) {
  const gradient_parts a[4] = {gradient_split(upper.x), gradient_split(lower.x), gradient_split(upper.y),
                               gradient_split(lower.y)};
  const gradient_parts b[2] = {gradient_split(x.x), gradient_split(x.y)};
  GRADIENT_MMA(sums, a, low, b, high);
  GRADIENT_MMA(sums, a, high, b, low);
  GRADIENT_MMA(sums, a, high, b, high);
}

LEVADA_FUNCTION void gradient_by_team(const float *memory, step_layer layer, const step_thread *self, float *shared) {
  int team = LEVADA_THREAD / 32, unit = LEVADA_THREAD % 32 / 4, quarter = LEVADA_THREAD % 4;
  float sums[4][4] = {{0.0f}}, biases[2] = {0.0f, 0.0f};
#pragma unroll 1
  for (int first = 0; first < GRADIENT_GROUPS; first += 64) {
    float4 deltas[2][2], x[2][4];
#pragma unroll
    for (int i = 0; i < 12; i++) {
      int turn = i / 6, group = first + 32 * turn + 4 * team + quarter, k = i % 6;
      if (k < 2)
        deltas[turn][k] = gradient_delta(memory, layer, self, group, unit + 8 * k);
      else
        x[turn][k - 2] = gradient_input(memory, layer, self, group, unit + 8 * (k - 2));
    }
    // Never taken. Without the branch the compiler mixes the loads with the arithmetic, and waits for memory four
    // times.
    if (__syncthreads_or(0)) break;
#pragma unroll
    for (int i = 0; i < 8; i++) {
      float4 upper = deltas[i / 4][0], lower = deltas[i / 4][1], b = x[i / 4][i % 4];
      if (32 * (i / 4) >= GRADIENT_GROUPS) continue;
      if (i % 4 == 0) biases[0] += sum4(upper), biases[1] += sum4(lower);
      gradient_multiply(sums[i % 4], make_float2(upper.x, upper.y), make_float2(lower.x, lower.y),
                        make_float2(b.x, b.y));
      gradient_multiply(sums[i % 4], make_float2(upper.z, upper.w), make_float2(lower.z, lower.w),
                        make_float2(b.z, b.w));
    }
  }
#pragma unroll
  for (int half = 0; half < 2; half++) {
    float *row = shared + (team * STEP_ROWS + unit + 8 * half) * 40 + 2 * quarter;
#pragma unroll
    for (int c = 0; c < 4; c++) *(float2 *)(row + 8 * c) = make_float2(sums[c][2 * half], sums[c][2 * half + 1]);
    float bias = biases[half] + __shfl_xor_sync(0xFFFFFFFF, biases[half], 1);
    if (quarter % 2 == 0) shared[GRADIENT_BIASES + (2 * team + quarter / 2) * STEP_ROWS + unit + 8 * half] = bias;
  }
}
#else
// Each thread sums 4 rows by 4 columns.
LEVADA_FUNCTION void gradient_by_team(LEVADA_GLOBAL const float *memory, step_layer layer, const step_thread *self,
                                      LEVADA_LOCAL float *shared) {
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
      bias += sum4(deltas[t + i * STEP_THREADS] =
                       gradient_delta(memory, layer, self, first + t / STEP_ROWS + 16 * i, t % STEP_ROWS));
    LEVADA_BARRIER();
    for (int group = team; group < GRADIENT_CHUNK; group += 8) {
#pragma unroll
      for (int i = 0; i < 16; i++)
        sums[i] = add_dot(sums[i], deltas[group * STEP_ROWS + row + i / 4 * 4], x[group * 32 + column + i % 4 * 8]);
    }
    LEVADA_BARRIER();
  }
#pragma unroll
  for (int i = 0; i < 16; i++) shared[(team * STEP_ROWS + row + i / 4 * 4) * 40 + column + i % 4 * 8] = sums[i];
  shared[GRADIENT_BIASES + t] = bias;
}
#endif

LEVADA_FUNCTION void gradient_compute(LEVADA_GLOBAL const float *memory, step_layer layer, step_thread *self,
                                      LEVADA_LOCAL float *shared) {
  int t = LEVADA_THREAD;
  gradient_by_team(memory, layer, self, shared);
  LEVADA_BARRIER();
  self->gradient[0] = self->gradient[1] = self->gradient[2] = 0.0f;
#pragma unroll
  for (int i = 0; i < 16; i++) {
    self->gradient[i / 8] += shared[(i % 8 * STEP_ROWS + t / 32 + i / 8 * (STEP_ROWS / 2)) * 40 + t % 32];
    if (self->has[2]) self->gradient[2] += shared[GRADIENT_BIASES + i * STEP_ROWS + t];
  }
}
