// The replay buffer's bookkeeping, on every device. Transition number n lies in slot n % capacity.

// An indices token is an nn_header, a batch's slots in rising order, and then their importance weights.
#define INDICES_HEADER_WORDS 4

LEVADA_FUNCTION levada_u64 indices_words(levada_u64 batch_size) {
  return INDICES_HEADER_WORDS + (2 * batch_size + 3) / 4 * 4;
}

typedef struct replay_shape {
  levada_u64 key, capacity, token_floats;
  int width, batch_size;
  int reward; // Its column.
  int envs, n_steps;
  float gamma;
  float reward_factor, reward_limit; // By which each reward is normalised; a limit of 0 for not at all.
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

// The slot that an indices token names. A token from anywhere else still reads nothing outside the buffer.
LEVADA_FUNCTION levada_u64 replay_chosen(replay_shape shape, LEVADA_GLOBAL const levada_u32 *indices,
                                         levada_u64 sample) {
  levada_u64 slot = indices[INDICES_HEADER_WORDS + sample];
  return slot < shape.capacity ? slot : 0;
}

LEVADA_FUNCTION nn_header replay_header(replay_counters counters, levada_u64 batch) {
  nn_header header = {counters.clock, batch == 0 ? counters.clock_before : counters.clock};
  return header;
}

LEVADA_FUNCTION float replay_reward(replay_shape shape, float reward) {
  float limit = shape.reward_limit, scaled = reward * shape.reward_factor;
  return limit == 0.0f ? reward : scaled < -limit ? -limit : scaled > limit ? limit : scaled;
}

// A transition's slot, with the rewards of the steps after it.
typedef struct replay_return {
  levada_u64 last; // The slot of the last step taken.
  float reward;
  // The share of one step's discount that the value of the last observation loses: 1 - gamma^(steps - 1), or all of it.
  float terminated;
} replay_return;

// Follows the transition's own environment for `n_steps`, or up to the end of its episode or to the newest step.
// `head` is the slot that is written next.
LEVADA_FUNCTION replay_return replay_follow(replay_shape shape, LEVADA_GLOBAL const float *slots, levada_u64 head,
                                            levada_u64 slot) {
  replay_return found = {slot, 0.0f, 0.0f};
  float discount = 1.0f;
  for (int step = 1;; step++) {
    LEVADA_GLOBAL const float *outcome = slots + found.last * shape.width + shape.reward;
    found.reward = fmaf(discount, replay_reward(shape, outcome[0]), found.reward);
    found.terminated = outcome[1] > 0.0f ? 1.0f : 1.0f - discount;
    levada_u64 next = found.last + shape.envs;
    next -= next < shape.capacity ? 0 : shape.capacity;
    if (step >= shape.n_steps || outcome[1] != 0.0f || next - head < (levada_u64)shape.envs) return found;
    found.last = next;
    discount = fmaf(discount, shape.gamma, 0.0f); // A plain product might be fused with the difference above.
  }
}
