// The replay buffer's bookkeeping, on every device. Transition number n lies in slot n % capacity.

typedef struct replay_shape {
  levada_u64 key, capacity, token_floats;
  int width, batch_size;
} replay_shape;

typedef struct replay_counters {
  levada_u64 inserted, batches;
  // Of the batches now being drawn: the first one's number, and the transitions inserted at the batch before it.
  levada_u64 first_batch, clock_before;
  levada_u64 clock; // Transitions inserted at the latest batch.
} replay_counters;

// Accounts for `rows` new transitions, and for the `batches` batches that are drawn next.
LEVADA_FUNCTION void replay_advance(LEVADA_GLOBAL replay_counters *counters, levada_u64 rows, levada_u64 batches) {
  counters->inserted += rows;
  if (batches == 0) return;
  counters->first_batch = counters->batches;
  counters->batches += batches;
  counters->clock_before = counters->clock;
  counters->clock = counters->inserted;
}

// Uniform, with replacement, over the slots that are filled.
LEVADA_FUNCTION levada_u64 replay_draw(replay_shape shape, replay_counters counters, levada_u64 batch,
                                       levada_u64 sample) {
  levada_u64 filled = counters.inserted < shape.capacity ? counters.inserted : shape.capacity;
  return random_below(random_bits(shape.key, (counters.first_batch + batch) * shape.batch_size + sample), filled);
}

LEVADA_FUNCTION nn_header replay_header(replay_counters counters, levada_u64 batch) {
  nn_header header = {counters.clock, batch == 0 ? counters.clock_before : counters.clock};
  return header;
}
