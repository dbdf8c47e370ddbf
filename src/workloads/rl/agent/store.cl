// Inserts `rows` transitions, of which only the last `capacity` can stay. A launch of one block also advances the
// counters, which a larger one cannot do safely.
LEVADA_KERNEL void store_insert(LEVADA_BUFFER(replay_counters, counters), LEVADA_BUFFER(float, slots),
                                LEVADA_BUFFER(const float, transitions), replay_shape shape, levada_u64 rows,
                                levada_u64 counted_rows, levada_u64 batches) {
  LEVADA_OPEN(replay_counters, counters);
  LEVADA_OPEN(float, slots);
  LEVADA_OPEN(const float, transitions);
  levada_u64 inserted = counters->inserted;
  LEVADA_FOR_EACH (i, rows * WIDTH) {
    if (i / WIDTH + shape.capacity >= rows)
      slots[(inserted + i / WIDTH) % shape.capacity * WIDTH + i % WIDTH] = transitions[i];
  }
  LEVADA_BARRIER();
  if (LEVADA_BLOCKS == 1 && LEVADA_THREAD == 0) replay_advance(counters, counted_rows, batches);
}

// A thread for each float of `count` batches.
LEVADA_KERNEL void store_sample(LEVADA_BUFFER(const replay_counters, counters), LEVADA_BUFFER(const float, slots),
                                LEVADA_BUFFER(float, batches), replay_shape shape, levada_u64 count) {
  LEVADA_OPEN(const replay_counters, counters);
  LEVADA_OPEN(const float, slots);
  LEVADA_OPEN(float, batches);
  replay_counters now = *counters;
  LEVADA_FOR_EACH (i, count * BATCH_SIZE * WIDTH) {
    levada_u64 batch = i / ((levada_u64)BATCH_SIZE * WIDTH), within = i % ((levada_u64)BATCH_SIZE * WIDTH);
    LEVADA_GLOBAL float *token = batches + batch * shape.token_floats;
    token[NN_HEADER_FLOATS + within] = slots[replay_draw(shape, now, batch, within / WIDTH) * WIDTH + within % WIDTH];
    if (within == 0) *(LEVADA_GLOBAL nn_header *)token = replay_header(now, batch);
  }
}

// The same for batches that have importance weights or returns of several steps, or are normalised. `indices` is read
// only for the first, and `scales` for the last.
LEVADA_KERNEL void store_gather(LEVADA_BUFFER(const replay_counters, counters), LEVADA_BUFFER(const float, slots),
                                LEVADA_BUFFER(float, batches), replay_shape shape, levada_u64 count,
                                LEVADA_BUFFER(const levada_u32, indices), LEVADA_BUFFER(const rl_scale, scales)) {
  LEVADA_OPEN(const replay_counters, counters);
  LEVADA_OPEN(const float, slots);
  LEVADA_OPEN(float, batches);
  LEVADA_OPEN(const levada_u32, indices);
  LEVADA_OPEN(const rl_scale, scales);
  if (NORMALIZED) {
    shape.reward_factor = scales[OBSERVATION].factor;
    shape.reward_limit = scales[OBSERVATION].limit;
  }
  replay_counters now = *counters;
  const levada_u64 width = WIDTH + WEIGHTED;
  LEVADA_FOR_EACH (i, count * BATCH_SIZE * width) {
    levada_u64 batch = i / (BATCH_SIZE * width), within = i % (BATCH_SIZE * width), sample = within / width;
    int column = (int)(within % width), after_reward = column - shape.reward;
    LEVADA_GLOBAL float *token = batches + batch * shape.token_floats;
    LEVADA_GLOBAL const levada_u32 *chosen = indices + (WEIGHTED ? batch * indices_words(BATCH_SIZE) : 0);
    levada_u64 slot = WEIGHTED ? replay_chosen(shape, chosen, sample) : replay_draw(shape, now, batch, sample);
    replay_return found = {slot, 0.0f, 0.0f};
    bool follows = shape.n_steps > 1 && after_reward >= 0;
    if (follows) found = replay_follow(shape, slots, now.inserted % shape.capacity, slot);
    float value = slots[found.last * WIDTH + column - (after_reward >= 2 ? WEIGHTED : 0)];
    int observed = after_reward < 0 ? column : after_reward - 2 - WEIGHTED;
    if (NORMALIZED && observed >= 0 && observed < OBSERVATION) value = rl_scale_apply(scales[observed], value);
    if (NORMALIZED && after_reward == 0) value = replay_reward(shape, value);
    if (follows && after_reward < 2) value = after_reward == 0 ? found.reward : found.terminated;
    if (WEIGHTED && after_reward == 2)
      value = ((LEVADA_GLOBAL const float *)chosen)[INDICES_HEADER_WORDS + BATCH_SIZE + sample];
    token[NN_HEADER_FLOATS + within] = value;
    if (within != 0) continue;
    if (WEIGHTED)
      *(LEVADA_GLOBAL nn_header *)token = *(LEVADA_GLOBAL const nn_header *)chosen;
    else
      *(LEVADA_GLOBAL nn_header *)token = replay_header(now, batch);
  }
}
