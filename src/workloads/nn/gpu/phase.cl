// Small networks: one launch takes a whole phase. A cluster carries PHASE_SAMPLES samples, whose fields each of its
// blocks has in shared memory as [field][PHASE_PITCH]. They are kept as [copy][field][PHASE_SAMPLES], with
// PHASE_COPIES copies for each cluster.

// The thread that works out the update's schedule.
#define PHASE_CLERK (LEVADA_BLOCK == 0 && LEVADA_THREAD == PHASE_THREADS - 1)

#define PHASE_FLOATS (PHASE_SAMPLES * SAMPLE_FLOATS)
#define PHASE_KEEPERS (CLUSTER_BLOCKS / PHASE_COPIES) // Blocks that share a copy.

LEVADA_FUNCTION int phase_place(int i) { return i / PHASE_SAMPLES * PHASE_PITCH + i % PHASE_SAMPLES; }
LEVADA_FUNCTION int phase_sample(int i) { return CLUSTER_NUMBER * PHASE_SAMPLES + i % PHASE_SAMPLES; }

LEVADA_FUNCTION void phase_draw(levada_u64 key, int width, LEVADA_LOCAL float *y) {
  for (int i = LEVADA_THREAD; i < PHASE_SAMPLES * width; i += PHASE_THREADS)
    y[phase_place(i)] = random_gaussian(random_bits(key, (levada_u64)phase_sample(i) * width + i / PHASE_SAMPLES));
  LEVADA_BARRIER();
}

// Samples past the batch's end are zeros and never reach a function, so their gradients stay zero.
LEVADA_FUNCTION void phase_load_batch(LEVADA_GLOBAL const float *batch, LEVADA_LOCAL float *fields) {
  int before = CLUSTER_NUMBER * PHASE_SAMPLES * BATCH_WIDTH;
#pragma unroll 4
  for (int first = 0; first < PHASE_SAMPLES * BATCH_WIDTH; first += PHASE_THREADS) {
    int i = first + LEVADA_THREAD;
    bool wanted = i < PHASE_SAMPLES * BATCH_WIDTH, real = wanted && before + i < BATCH_SIZE * BATCH_WIDTH;
    float value = real ? READ_FRESH(batch[NN_HEADER_FLOATS + before + i]) : 0.0f;
    if (wanted) fields[i % BATCH_WIDTH * PHASE_PITCH + i / BATCH_WIDTH] = value;
  }
  for (int i = BATCH_WIDTH * PHASE_PITCH + LEVADA_THREAD; i < SAMPLE_FLOATS * PHASE_PITCH; i += PHASE_THREADS)
    fields[i] = 0.0f;
  LEVADA_BARRIER();
}

LEVADA_FUNCTION void phase_load_fields(LEVADA_GLOBAL float *kept, LEVADA_LOCAL float *fields) {
  kept += LEVADA_BLOCK / PHASE_KEEPERS * PHASE_FLOATS;
  for (int i = 4 * LEVADA_THREAD; i < PHASE_FLOATS; i += 4 * PHASE_THREADS)
    *LOCAL_FLOAT4(fields + phase_place(i)) = READ_FRESH(*GLOBAL_FLOAT4(kept + i));
  LEVADA_BARRIER();
}

LEVADA_FUNCTION void phase_keep_fields(LEVADA_GLOBAL float *kept, LEVADA_LOCAL const float *fields) {
  kept += LEVADA_BLOCK / PHASE_KEEPERS * PHASE_FLOATS;
  int first = LEVADA_BLOCK % PHASE_KEEPERS * PHASE_THREADS + LEVADA_THREAD;
  for (int i = first; i < PHASE_FLOATS; i += PHASE_KEEPERS * PHASE_THREADS) kept[i] = fields[phase_place(i)];
}
