// The kernels around the network's passes. The host defines PLACES (a cnn_places), BLOCKS (a step_model), FLOATS in a
// block, FUNCTION, and where the LOSSES and the SQUARE_COUNT sums of SQUARES lie.

LEVADA_KERNEL void cnn_follow(PARAMETERS) {
  OPEN_PARAMETERS;
  const step_model model = {BLOCKS};
  float share = nn_follow_share(constants.schedule, HEADER);
  if (share != 0.0f && STATUS->failure == 0) step_follow(memory + model.targets, memory + model.weights, FLOATS, share);
}

LEVADA_KERNEL void cnn_call(PARAMETERS) {
  OPEN_PARAMETERS;
  JOIN();
  const cnn_places places = {PLACES};
  float values[SAMPLE_FLOATS];
  nn_sample sample = make_sample(values, 1, constants);
  LEVADA_FOR_EACH (index, BATCH_SIZE) {
    cnn_load_sample(places, memory, batch, (int)index, &sample);
    keep_loss(memory, batch, LOSSES + index, 0, true, 1, FUNCTION(&sample));
    cnn_store_gradient(places, memory, (int)index, &sample);
#ifdef HAS_RESULTS
    LEVADA_OPEN(float, results);
    results[index] = NN_AT(&sample, HAS_RESULTS, 0);
#endif
  }
}

// The first block also begins the step, and adds up the losses.
LEVADA_KERNEL_OF(STEP_THREADS) void cnn_squares(PARAMETERS) {
  OPEN_PARAMETERS;
  JOIN();
  LEVADA_SHARED float sums[STEP_THREADS + 32];
  const step_model model = {BLOCKS};
  if (LEVADA_BLOCK == 0 && LEVADA_THREAD < NN_LOSS_LANES) step_add_loss(memory, LOSSES, 0, 1);
  if (LEVADA_BLOCK == 0 && LEVADA_THREAD == NN_LOSS_LANES) {
    STATUS->current = next_update(memory, batch, constants);
    STATUS->updates = STATUS->opened = STATUS->current.number;
  }
  float sum = 0.0f;
#pragma unroll 4
  for (levada_u32 i = LEVADA_BLOCK * STEP_THREADS + LEVADA_THREAD; i < FLOATS / 4; i += SQUARE_COUNT * STEP_THREADS) {
    float4 four = GLOBAL_FLOAT4(memory + model.gradients)[i];
    sum = add_dot(sum, four, four);
  }
  sum = step_block_sum(sum, sums);
  if (LEVADA_THREAD == 0) memory[SQUARES + LEVADA_BLOCK] = sum;
}

// A thread takes three parameters.
LEVADA_KERNEL_OF(STEP_THREADS) void cnn_step(PARAMETERS) {
  OPEN_PARAMETERS;
  JOIN();
  LEVADA_SHARED float sums[STEP_THREADS + 32];
  const step_model model = {BLOCKS};
  step_thread self;
#pragma unroll
  for (int e = 0; e < 3; e++) {
    self.index[e] = (LEVADA_BLOCK * 3u + e) * STEP_THREADS + LEVADA_THREAD;
    self.has[e] = self.index[e] < FLOATS;
  }
  step_load_state(memory, model, &self);
  step_load_gradient(memory, model, &self);
  step_load_status(memory, constants.schedule, 1, &self);
  float squares = step_list_sum(memory + SQUARES, SQUARE_COUNT, sums);
  step_apply(memory, model, &self, step_clip_scale(squares, constants.max_norm[0]));
}
